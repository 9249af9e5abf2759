import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { assertNoAlarm } from "./checks.ts";
import { crowdCpu } from "./cpu_limits.ts";
import {
  BUILDS,
  CLRLENS,
  ON_WINDOWS,
  RUNTIMES,
  clrlens,
  launch,
  published,
  scratch,
  sleep,
  stacksOf,
  startScenario,
  startTarget,
  succeed,
  until,
} from "./harness.ts";
import { allBlocked, diagnose, isOwnTrouble, kinds, stalled, startOn } from "./hangs.ts";
import { assertNear, readCapture, record, sum, tidOf } from "./samples.ts";

const SHORT_GCS = { DOTNET_GCHeapHardLimit: "4000000" }; // 64 MB
const GCS = { workstation: {}, Server: { DOTNET_gcServer: "1" } };

async function startHung(t, runtime, args, options = {}) {
  const target = await startOn(t, runtime, args, options);
  await allBlocked(target.pid);
  return target;
}

function testHangs(runtime) {
  test(`.NET ${runtime}: a deadlock through every kind of lock`, async (t) => {
    const links = [
      "monitor",
      "rwlock",
      "join",
      ...(parseInt(runtime) >= 9 ? ["lock"] : []),
      "monitor",
    ];
    const { pid } = await startHung(t, runtime, ["Deadlock", ...links]);
    const [finding, ...others] = await diagnose(pid);
    assert.deepEqual([finding.kind, others], ["deadlock", []]);
    // A cycle is told from its lowest id, and Windows gives ids in no order.
    const first = ON_WINDOWS ? Number(finding.threads[0].at(-1)) : 0;
    assert.deepEqual(
      finding.threads,
      links.map((_, i) => `cycle-${(first + i) % links.length}`),
    );
    assert.match(finding.method, first ? /^Scenarios\.Deadlock\./ : /^Scenarios\.Deadlock\.Read$/);
    assert.match(
      finding.evidence,
      /"cycle-0".* waits for the System.Threading.ReaderWriterLockSlim .* held by .*"cycle-1"/,
    );
    assert.match(finding.evidence, /"cycle-1".* waits for the end of thread/);
    assert.match(
      finding.evidence,
      /Transfer \(Hangs.cs:\d+\), waits for the Monitor of the Scenarios.Account .* held by .*"cycle-0"/,
    );
    assert.equal(/System.Threading.Lock at/.test(finding.evidence), parseInt(runtime) >= 9);
    assert.match(finding.evidence, /1 more thread is stuck behind them/);
  });

  test(`.NET ${runtime}: cycles through Monitor.Wait and of Joins; readers; a Join of itself`, async (t) => {
    const { pid } = await startHung(t, runtime, ["Knots"]);
    const findings = await diagnose(pid);
    assert.deepEqual(findings.map(({ kind, threads }) => `${kind} ${threads.sort()}`).sort(), [
      "deadlock join-0,join-1",
      "deadlock pulsed,pulser",
      "lock-contention writer",
    ]);
    assert.match(findings[2].summary, /ReaderWriterLockSlim at \w+, held by 2 readers/);
  });

  test(`.NET ${runtime}: contention names the lock, its owner's stack and the waiters`, async (t) => {
    const { pid } = await startHung(t, runtime, ["Contention", 5]);
    const [finding, ...others] = await diagnose(pid);
    assert.deepEqual([finding.kind, others], ["lock-contention", []]);
    assert.deepEqual(finding.threads, ["owner", ...Array(5).fill("waiter")]);
    assert.match(finding.summary, /^5 threads wait for the Monitor of the Scenarios.Account/);
    assert.match(finding.evidence, /blocked in a sleep[^]*at Scenarios.Contention.SlowQuery/);
    assert.equal(finding.method, "Scenarios.Contention.SlowQuery");
  });

  for (const [gc, env] of Object.entries(GCS)) {
    test(`.NET ${runtime}, ${gc} GC: a stall names the thread that holds it up`, async (t) => {
      const { pid } = await startOn(t, runtime, ["GcStall"], { env });
      await stalled(pid);
      const findings = await diagnose(pid);
      assert.deepEqual(kinds(findings), ["gc-stall"], JSON.stringify(findings));
      assert.equal(findings[0].threads[0], "culprit");
      assert.ok(findings[0].threads.includes("victim"), "the victim is named");
      assert.match(findings[0].evidence, /^it is \w+ in cooperative mode, in [^+\n]+$/m);
      assert.equal(findings[0].method, "Scenarios.GcStall.CallWithoutTransition");
    });
  }

  test(`.NET ${runtime}: a starved pool, with the call that blocks it`, async (t) => {
    const target = await startOn(t, runtime, ["Starvation", 500]);
    const [finding] = await diagnose(target.pid);
    assert.equal(finding.kind, "pool-starvation");
    assert.match(
      finding.summary,
      new RegExp(`while ${await target.ask("")} work items are queued.* by \\.Result`),
    );
    assert.equal(finding.method, "Scenarios.Starvation.FetchPrice");
    assert.deepEqual([...new Set(finding.threads)], [".NET TP Worker"]);
  });

  test(`.NET ${runtime}: each blocked thread says what it waits for`, async (t) => {
    const { pid } = await startHung(t, runtime, ["Waits"]);
    const { threads, runtime: found } = await stacksOf(pid);
    assert.ok(found.startsWith(runtime), found);
    const waitOf = (name) => threads.find((thread) => thread.name === name).wait;
    for (const name of [
      "lock",
      "sleep",
      "task",
      "io",
      "thread",
      "signal",
      "signal event",
      "signal pulse",
      "work",
    ]) {
      assert.equal(waitOf(name), name.split(" ")[0], name);
    }
    // The thread that compiles hot methods again may be at work, or wait in the middle of it.
    const own = threads.filter(
      ({ name, state }) => /^\.NET (?!Tiered)/.test(name) && state === "blocked",
    );
    assert.ok(own.length > 2);
    for (const { name, wait } of own) assert.equal(wait, "work", name);
    const text = await clrlens("stacks", pid, "--full");
    assert.ok(text.includes(String.raw`"\x1b[31m\x07\x0a</b>"`), text);
    assert.ok(![..."\x1b\x07"].some((control) => text.includes(control)), "controls are escaped");
  });
}

describe("hangs on every build", { concurrency: 2 }, () =>
  [...RUNTIMES, ...BUILDS].forEach(testHangs),
);

for (const runtime of [...RUNTIMES, BUILDS.at(-1)]) {
  for (const [gc, env] of Object.entries(GCS)) {
    test(`.NET ${runtime}, ${gc} GC: the share of time paused is the runtime's own`, async (t) => {
      const target = await startOn(t, runtime, ["Allocate", "heavy"], {
        env: { ...env, DOTNET_gcConcurrent: "0", ...SHORT_GCS },
      });
      const paused = async () => ({ ms: Number(await target.ask("")), at: Date.now() });
      const file = join(scratch(t), "gc.lens");
      const before = await paused();
      await clrlens(
        "record",
        target.pid,
        "--interval",
        "1ms",
        "--duration",
        "1s",
        "--no-report",
        "-o",
        file,
      );
      const after = await paused();
      const capture = await readCapture(file);
      // The runtime's total also covers the moments before and after the recording.
      const ours = sum(capture.of("gc").map((pause) => pause.duration_ns)) / 1e6;
      const outside = after.at - before.at - 1000;
      assertNear(ours, after.ms - before.ms - outside / 2, outside / 2 + 125, "ms paused");
      const heavy = capture.of("finding").find((finding) => finding.kind === "gc-heavy");
      const [, stated] = /paused for the GC (\d+)% of the time.* generation \d/.exec(heavy.summary);
      const [start, end] = [heavy.time_ns, heavy.time_ns + heavy.duration_ns];
      const overlap = ({ time_ns: from, duration_ns: length }) =>
        Math.max(0, Math.min(end, from + length) - Math.max(start, from));
      const held = (100 * sum(capture.of("gc").map(overlap))) / heavy.duration_ns;
      assertNear(Number(stated), held, 30, "percent paused in the finding's range");
      // On a slow host, one or two GCs fill the recording, and those name only their threads.
      if (/long GC/.test(heavy.summary)) assert.ok(heavy.threads.length > 0);
      else assert.match(heavy.method, /^Scenarios\.(Allocate|Work)/);
    });
  }

  test(`.NET ${runtime}: stacks waits for the next GC of a thread that allocates`, async (t) => {
    const { pid } = await startOn(t, runtime, ["Allocate", "heavy"], { env: SHORT_GCS });
    for (let i = 0; i < 3; i++) {
      assert.deepEqual(kinds(await diagnose(pid)), ["gc-heavy"]);
    }
  });

  test(`.NET ${runtime}: a thread that spins, and where`, async (t) => {
    const { pid } = await startOn(t, runtime, ["Crowd", 1]);
    const [finding, ...others] = await diagnose(pid);
    assert.deepEqual([finding.kind, finding.threads, others], ["busy-thread", ["spinner"], []]);
    assert.equal(finding.method, "Scenarios.Work.Spin");
  });
}

test("stacks sees heavy GC though a suspension is slow at times", async (t) => {
  const { pid, child } = await startScenario(t, 10, ["GcStorm"]);
  child.stdin.write("go\n");
  await until("the storm", () => tidOf(pid, "collector"));
  for (let i = 0; i < 5; i++) assert.equal((await diagnose(pid))[0].kind, "gc-heavy");
});

test("a thread that GC after GC holds in one method does not spin", async (t) => {
  const { pid, child } = await startScenario(t, 10, ["GcStorm"]);
  child.stdin.write("go\n");
  await until("the storm", () => tidOf(pid, "collector"));
  const capture = await record(t, [pid, "--interval", "3ms", "--duration", "1s"]);
  const findings = capture.of("finding");
  assert.ok(kinds(findings).includes("gc-heavy"));
  const spinning = findings.filter(({ kind }) => kind === "busy-thread");
  assert.ok(!spinning.some(({ threads }) => threads.includes(tidOf(pid, "bystander"))));
});

test("a cycle of fifty, printed first", async (t) => {
  const { pid } = await startHung(t, 10, ["Deadlock", ...Array(50).fill("monitor")]);
  assert.equal((await diagnose(pid))[0].threads.length, 50);
  assert.match(await clrlens("stacks", pid), /^.*\n\ndeadlock: 50 threads wait for each other/);
});

test("near misses: a wait with a timeout, an abandoned lock, a pool with nothing queued", async (t) => {
  const timed = await startHung(t, 10, ["Deadlock", "monitor", "timed"]);
  assert.deepEqual(kinds(await diagnose(timed.pid)), ["lock-contention", "lock-contention"]);
  const abandoned = await startHung(t, 10, ["Abandoned"]);
  assert.match(
    (await diagnose(abandoned.pid))[0].summary,
    /whose owner ended without releasing it/,
  );
  const pool = await startScenario(t, 10, ["Starvation", 4]);
  assert.deepEqual(await diagnose(pool.pid), []);
});

test("hundreds of waiters are all read, also on one CPU and with few descriptors", async (t) => {
  const { pid } = await startHung(t, 10, ["Contention", 400]);
  const cpu = await crowdCpu(t, pid, 0);
  for (const prefix of [[], ["taskset", "-c", cpu], ["prlimit", "--nofile=100:100"]]) {
    const text = await succeed([...prefix, CLRLENS, "stacks", pid]);
    assert.match(text, /^lock-contention: 400 threads wait .* held by thread \d+ "owner"/m);
    assert.match(text, /^400 threads: .* and 396 more: blocked on a lock$/m);
  }
});

test("record follows owners that start and end while it runs", async (t) => {
  const target = await startHung(t, 10, ["ChangingOwners"]);
  const file = join(scratch(t), "owners.lens");
  const options = ["--duration", "1m", "--no-report", "-o", file];
  const recorder = launch([CLRLENS, "record", target.pid, ...options]);
  const told = (pattern) =>
    until(`a finding with ${pattern}`, async () => {
      const findings = existsSync(file) ? (await readCapture(file)).of("finding") : [];
      return findings.some(({ summary }) => pattern.test(summary));
    });
  await told(/held by thread \d+ "careless"/);
  await target.ask("");
  await told(/held by thread \d+ "latecomer"/);
  await told(/whose owner ended without releasing it/);
  recorder.child.kill("SIGINT");
  await recorder.done;
});

test("the shortest recording shows a deadlock", async (t) => {
  const deadlocked = await startHung(t, 10, ["Deadlock"]);
  const brief = await record(t, [deadlocked.pid, "--samples", 1]);
  assert.deepEqual(kinds(brief.of("finding")), ["deadlock"]);
});

test("record keeps findings, with the time for which each held", async (t) => {
  const deadlocked = await startHung(t, 10, ["Deadlock"]);
  const capture = await record(t, [deadlocked.pid, "--duration", "1500ms"]);
  assert.match(capture.summary, /deadlock/);
  const [deadlock, ...others] = capture.of("finding");
  assert.deepEqual([deadlock.kind, others], ["deadlock", []]);
  assertNear(deadlock.duration_ns / 1e6, 1400, 200, "ms of deadlock");

  const target = await startScenario(t, 10, ["Episode"]);
  const file = join(scratch(t), "episode.lens");
  const recorder = launch([
    CLRLENS,
    "record",
    target.pid,
    "--duration",
    "1m",
    "--no-report",
    "-o",
    file,
  ]);
  await until("the first chunk", () => existsSync(file));
  await target.ask("1000");
  await sleep(700);
  recorder.child.kill("SIGINT");
  await recorder.done;
  const episode = await readCapture(file);
  const [busy] = episode.of("finding").filter(isOwnTrouble);
  assert.equal(busy.kind, "busy-thread");
  assertNear(busy.time_ns / 1e6, episode.samplesOf("episode")[0].time_ns / 1e6, 50, "start");
  assertNear(busy.duration_ns / 1e6, 950, 200, "ms of spinning");
});

for (const scenario of [["Idle", 10], ["Allocate", "light"], ["OrderedLocks"]]) {
  test(`no false alarm in 200 looks at ${scenario.join(" ")}`, async (t) => {
    await assertNoAlarm((await startScenario(t, 10, scenario)).pid);
  });
}

test("no false alarm in 200 looks at Kestrel, serving up to 100 requests a second", async (t) => {
  const shop = await startTarget(t, ["dotnet", published("shop/Shop.dll")], { env: GCS.Server });
  const request = async () => {
    const response = await fetch(`${shop.ready.split(" ")[1]}/cart`);
    assert.match(await response.text(), /item-10/);
  };
  await request();
  let served = 0;
  let looking = true;
  async function drive() {
    for (; looking; served++) await Promise.all([request(), sleep(10)]);
  }
  await Promise.all([drive(), assertNoAlarm(shop.pid).finally(() => (looking = false))]);
  assert.ok(served >= 10, `${served} requests`);
});
