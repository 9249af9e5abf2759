// The margins are wide, since a test's recording is short. bench/truth.ts measures the errors.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { crowdCpu, limitCpu, outerCpus } from "./cpu_limits.ts";
import { CLRLENS, launch, scratch, sleep, until } from "./harness.ts";
import { assertNear, readCapture, threadFile } from "./samples.ts";
import { WAYS, countOf, recordShares, startShares } from "./shares.ts";

function assertShares(found, tolerance) {
  for (const { name, shown, real } of found.methods) assertNear(shown, real, tolerance, name);
  assertNear(found.total, 100, 15, "the total");
}

for (const [way, prefix] of Object.entries(WAYS)) {
  test(`${way}: brief threads get their time, and no other thread's method does`, async (t) => {
    const options = { workloads: ["brief"], seconds: 4, intervalMs: 4 };
    const found = await recordShares(t, await startShares(t), prefix, options);
    const [brief, light] = ["Brief", "Light"].map((name) =>
      found.methods.find((method) => method.name === name),
    );
    assertNear(found.total, 100, 15, "the total");
    assert.ok(light.shown < light.real + 15, JSON.stringify(light));
    assert.ok(brief.shown > 10 && brief.shown < brief.real + 20, JSON.stringify(brief));
    const capture = await readCapture(found.file);
    assert.notDeepEqual(capture.samplesOf("[short-lived threads]"), []);
    assert.doesNotMatch(JSON.stringify(capture.of("finding")), /not seen to wait/);
  });

  test(`${way}: on one CPU, a thread whose waits escape every look is not busy`, async (t) => {
    const target = await startShares(t);
    await crowdCpu(t, target.pid, 0);
    const options = { workloads: ["brief"], seconds: 3, intervalMs: 4 };
    const capture = await readCapture((await recordShares(t, target, prefix, options)).file);
    assert.notDeepEqual(capture.samplesOf("brief"), []);
    assert.doesNotMatch(JSON.stringify(capture.of("finding")), /not seen to wait/);
  });

  test(`${way}: bursts of microseconds keep their shares`, async (t) => {
    const options = { workloads: ["handoffs"], seconds: 4, intervalMs: 1 };
    assertShares(await recordShares(t, await startShares(t), prefix, options), 18);
  });

  test(`${way}: time in system calls goes to the method that makes them`, async (t) => {
    const options = { workloads: ["long-calls"], seconds: 2, intervalMs: 1 };
    const found = await recordShares(t, await startShares(t), prefix, options);
    assertShares(found, 18);
    const inKernel = countOf(found.stacks, /LongCalls;.*;read;.*vfs_read/);
    assert.equal(inKernel > countOf(found.stacks) / 5, way === "perf as root");
  });
}

test("beside restless threads that show nothing new, clrlens wakes every 80 ms", async (t) => {
  const target = await startShares(t);
  target.child.stdin.write("60 handoffs\n");
  const file = join(scratch(t), "calm.lens");
  const options = ["--event", "none", "--duration", "1m", "--no-report", "-o", file];
  const { child, done } = launch([CLRLENS, "record", target.pid, ...options]);
  t.after(() => child.kill("SIGINT") && done);
  await until("the recording to start", () => existsSync(file));
  const sleeps = () =>
    Number(
      /^voluntary_ctxt_switches:\s*(\d+)/m.exec(threadFile(child.pid, child.pid, "status"))[1],
    );
  // The step of 40 ms that comes first gives 25 in a second, and one of 10 ms gives 100.
  await until("a second with about 12 sleeps", async () => {
    const before = sleeps();
    await sleep(1000);
    const count = sleeps() - before;
    return count > 8 && count < 18;
  });
});

test("ptrace: bursts on a CPU that clrlens may not use still get stacks", async (t) => {
  const target = await startShares(t);
  const [, other] = outerCpus();
  assert.notEqual(await crowdCpu(t, target.pid, 0), other, "this test needs two CPUs");
  const options = { workloads: ["handoffs"], seconds: 4, intervalMs: 2 };
  const found = await recordShares(t, target, ["taskset", "-c", other, ...WAYS.ptrace], options);
  assert.ok(
    countOf(found.stacks, /Methods\./) > countOf(found.stacks) / 4,
    JSON.stringify(found.methods),
  );
});

test("ptrace: a quota does not move the shares", async (t) => {
  const target = await startShares(t);
  limitCpu(t, target.pid, 50);
  const options = { workloads: ["plain"], seconds: 3, intervalMs: 1 };
  assertShares(await recordShares(t, target, WAYS.ptrace, options), 18);
});
