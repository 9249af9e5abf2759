// The flight recorder's commands, options and ring, and what it does with bad input.
import assert from "node:assert/strict";
import { appendFileSync, readFileSync, readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { describe, test } from "node:test";
import {
  assertPrivate,
  CLRLENS,
  clrlens,
  endProcess,
  launch,
  ON_WINDOWS,
  refuses,
  scenarioCommand,
  scratch,
  sleep,
  startScenario,
  startTarget,
  succeed,
  UNDER_WINE,
  until,
} from "./harness.ts";
import { assertNear, names, readCapture, threadFiles, threadIds } from "./samples.ts";
import {
  AT_ONCE,
  capturesIn,
  isRunning,
  launchWatch,
  on,
  readEvents,
  startService,
  startWatch,
  statusOf,
  uniqueName,
} from "./watching.ts";

const reportOf = (capture) => capture.replace(/lens$/, "html");

/** `clrlens start`, from a shell that then hangs up on all its process group. */
async function start(t, name, ...args) {
  const shell = ["sh", "-c", '"$@" && kill -HUP 0', "-", CLRLENS, "start", "--name", name];
  const command = [...(ON_WINDOWS ? shell.slice(shell.indexOf(CLRLENS)) : shell), ...args];
  const { child, output, done } = launch(command, { detached: true });
  // Wine leaves the recorder a copy of our pipes, so they would not end.
  if (UNDER_WINE) {
    await until("its answer", () => child.exitCode || /runs as.*\n/.test(output.stdout), 60_000);
    await until("its end", () => child.exitCode !== null);
    child.stdout.destroy();
    child.stderr.destroy();
  }
  const { stdout, stderr, signal } = await done;
  assert.equal(signal, ON_WINDOWS ? null : "SIGHUP", stderr);
  const pid = Number(/runs as process (\d+)/.exec(stdout)[1]);
  t.after(() => isRunning(pid) && endProcess(pid));
  return pid;
}

/** A recorder whose trigger a test can pull at will. */
async function startWithCord(t, args, options = {}) {
  const { pid } = await startScenario(t, 10, ["Idle", 1]);
  const log = join(scratch(t), "log");
  const trigger = `file:${log}~.`;
  appendFileSync(log, "");
  const watch = await startWatch(t, [pid, ...AT_ONCE, ...on(trigger), ...args], options);
  return { pid, trigger, watch, pull: (text = "now") => appendFileSync(log, `${text}\n`) };
}

describe("the recorder", { concurrency: 5 }, () => {
  test("says what saves the ring, if no trigger does", async (t) => {
    const { pid, watch } = await startWithCord(t, []);
    assert.doesNotMatch(watch.output.stderr, /no trigger/);
    const { output } = await startWatch(t, [pid]);
    assert.match(output.stderr, /no trigger is set .* saved on Ctrl-C, and when the target ends/);
  });

  test("start, status, mark, save and stop", async (t) => {
    const { pid, get } = await startService(t);
    const [name, folder, other] = [uniqueName(), scratch(t), scratch(t)];
    const recorder = await start(t, name, pid, "--event", "requests", "-o", folder);
    await get("/cart");
    await clrlens("mark", "deploy\x1b[2J begins", "--name", name);
    const status = await statusOf(name);
    assert.deepEqual([status.state, status.pid], ["armed", recorder]);
    assert.equal(status.buffer.capacity_bytes, 250 << 20);
    assert.equal(status.processes[0].pid, pid);
    assert.match(
      await clrlens("status", "--name", name),
      /Incidents \(pid \d+\)[^]*requests.*live/,
    );

    const [first] = capturesIn(await clrlens("save", "--name", name, "-o", other));
    await get("/status/204");
    const [last] = capturesIn(await clrlens("stop", "--name", name));
    assert.ok(first.startsWith(other) && last.startsWith(folder));
    for (const [file, paths] of [
      [first, ["/cart"]],
      [last, ["/cart", "/status/204"]],
    ]) {
      const { of } = await readEvents(file);
      assert.deepEqual(
        of("request").map((request) => request.path),
        paths,
      );
      assert.equal(of("mark")[0].text, "deploy\x1b[2J begins");
      for (const path of [file, reportOf(file)]) assertPrivate(path);
    }
    await refuses(["status", "--name", name], 1, /no recorder named/);
    await until("the recorder's end", () => !isRunning(recorder));
    assert.doesNotMatch(readFileSync(status.log, "utf8"), /Sanitizer|runtime error/);
  });

  test("names keep recorders apart; a killed one leaves no session and frees its name", async (t) => {
    const { pid } = await startScenario(t, 10, ["Idle", 1]);
    const [one, two, folder] = [uniqueName(), uniqueName(), scratch(t)];
    const threads = threadIds(pid);
    const streams = () => threadIds(pid).filter((tid) => !threads.includes(tid));
    const killed = await start(t, one, pid, "-o", folder);
    // The runtime answers the request before it starts and names the session's thread.
    const sessionThreads = () =>
      threadFiles(pid, "comm")
        .filter(({ tid, text }) => !threads.includes(tid) && /EventPipe/.test(text))
        .map(({ tid }) => tid);
    await until("the session's thread", () => sessionThreads().length);
    const ofKilled = sessionThreads();
    await refuses(["start", pid, "--name", one], 1, /already running, as process \d+; .*--name/);
    const second = await start(t, two, pid, "-o", folder);
    await refuses(["save", "--name", uniqueName()], 1, new RegExp(`--name one of: .*${two}`));

    process.kill(killed, "SIGKILL");
    await until("its session to end", () => !streams().some((tid) => ofKilled.includes(tid)));
    await start(t, one, pid, "-o", folder);
    await clrlens("stop", "--discard", "--name", one);
    assert.equal((await statusOf(two)).pid, second);
    await clrlens("stop", "--discard", "--name", two);
    assert.ok(readdirSync(folder).every((file) => file.endsWith(".log")));
  });

  test("--after records what follows a trigger", async (t) => {
    const seconds = UNDER_WINE ? 6 : 2;
    const { watch, pull } = await startWithCord(t, ["--after", `${seconds}s`]);
    pull();
    await watch.says(/fired/);
    await clrlens("mark", "later", "--name", watch.name);
    const { header, of } = await readEvents((await watch.ended())[0]);
    const [firing] = of("trigger");
    assertNear(
      header.duration_ns - firing.time_ns,
      (seconds + 0.25) * 1e9,
      0.25e9,
      "the time after",
    );
    assert.ok(of("mark")[0].time_ns > firing.time_ns);
  });

  test("--cooldown ignores triggers for a while, and --count ends it", async (t) => {
    const { watch, pull } = await startWithCord(t, ["--count", "2", "--cooldown", "1500ms"]);
    pull("first");
    await watch.nextCapture();
    pull("too soon");
    await watch.assertFired(1, 1600);
    pull("second");
    const captures = await Promise.all((await watch.ended()).map(readEvents));
    assert.deepEqual(
      captures.map(({ of }) => of("trigger").map((firing) => firing.detail)),
      [["first"], ["second"]],
    );
  });

  test("--exec learns of a capture from its environment, and from no text of the target's", async (t) => {
    const { pid, get } = await startService(t);
    const cwd = scratch(t);
    const exec = ["--exec", 'test -s "$CLRLENS_REPORT" && sleep 0.3 && env > environment'];
    const watch = await startWatch(t, [pid, ...AT_ONCE, ...on("exception"), ...exec], { cwd });
    await get("/cart");
    await watch.assertFired(0);
    await get(`/throw?type=io&text=${encodeURIComponent("../$(touch sly)\x1b[2J")}`);
    const [capture] = await watch.ended();
    const environment = readFileSync(join(cwd, "environment"), "utf8");
    const isNew = (setting) => !(setting.split("=")[0] in process.env);
    assert.deepEqual(
      environment
        .match(/^CLRLENS_.*/gm)
        .filter(isNew)
        .sort(),
      [
        `CLRLENS_CAPTURE=${capture}`,
        `CLRLENS_PID=${pid}`,
        `CLRLENS_REPORT=${reportOf(capture)}`,
        "CLRLENS_TRIGGER=exception",
      ],
    );
    assert.deepEqual(readdirSync(cwd), ["environment"]);
    assert.match(basename(capture), /^Incidents-[\d-]+\.lens$/);
    assert.match(watch.output.stderr, /touch sly/);
    assert.ok(!environment.includes("touch sly") && !watch.output.stderr.includes("\x1b"));
  });

  test("a failing --exec is reported, and watching goes on", async (t) => {
    const args = ["--count", "2", "--cooldown", "0s", "--exec", "exit 7"];
    const { watch, pull } = await startWithCord(t, args);
    pull();
    await watch.says(/--exec failed: the command exited with status 7/);
    assert.match((await watch.status()).warnings[0].text, /status 7/);
    pull();
    assert.equal((await watch.ended()).length, 2);
  });

  test("a full disk is reported, the ring is kept, and watching goes on", async (t) => {
    const disk = scratch(t);
    const script = `mount -t tmpfs -o size=1m none "$0" && fallocate -l 1m "$0/filler" && exec "$@"`;
    const prefix = ["unshare", "--mount", "sh", "-c", script, disk];
    const { watch, pull } = await startWithCord(t, ["--count", "2", "-o", disk], { prefix });
    const inside = (path) => `/proc/${watch.child.pid}/root${path}`;
    await clrlens("mark", "before", "--name", watch.name);
    pull();
    await watch.says(/the disk is full.*The ring is kept, and watching goes on/);
    await refuses(["stop", "--name", watch.name], 1, /disk is full.*keeps its ring/);
    assert.deepEqual(readdirSync(inside(disk)), ["filler"]);

    await succeed(["rm", inside(`${disk}/filler`)]);
    await sleep(1000);
    pull();
    const { of } = await readEvents(inside(await watch.nextCapture()));
    assert.equal(of("mark")[0].text, "before");
  });

  test("--all waits for a service, and follows its workers across restarts", async (t) => {
    const name = uniqueName();
    const startWorker = () => startScenario(t, 9, ["Endings"], { argv0: name });
    const triggers = [...on("exception:Timeout"), "--cooldown", "0s", "--count", "0"];
    const watch = launchWatch(t, [name.toLowerCase(), "--all", ...AT_ONCE, ...triggers]);
    const follows = (...workers) =>
      until("the workers to be followed", async () => {
        const { state, processes } = await watch.status();
        const pids = processes.map((one) => one.pid).sort();
        const expected = workers.map((one) => one.pid).sort();
        return state === (workers.length ? "armed" : "waiting") && `${pids}` === `${expected}`;
      });
    await watch.says(/waiting for a \.NET process/);
    const old = [await startWorker(), await startWorker()];
    await follows(...old);
    for (const { child } of old) child.kill("SIGTERM");
    await follows();
    const fresh = await startWorker();
    await follows(fresh);
    fresh.child.stdin.write("live on\n");
    const { of, samples } = await readCapture(await watch.nextCapture());
    assert.equal(of("trigger")[0].pid, fresh.pid);
    for (const { pid } of [...old, fresh]) {
      const own = samples.filter((sample) => sample.pid === pid);
      assert.ok(own.some((sample) => names(sample.frames).includes("Scenarios.Program.Main")));
    }
    watch.child.kill("SIGTERM");
    assert.equal((await watch.ended()).length, 2);
  });

  test("a launched command is watched, and its crash saved", async (t) => {
    const command = scenarioCommand(10, "Endings");
    const watch = await startWatch(t, [...on("crash"), "--", ...command]);
    watch.child.stdin.write("fail-fast\n");
    const { of } = await readEvents((await watch.ended())[0]);
    const cause = ON_WINDOWS
      ? /stands for FailFast/
      : /ended by FailFast in Scenarios\.Endings\.End/;
    assert.match(of("trigger")[0].detail, cause);
  });

  test("Ctrl-C saves the ring", async (t) => {
    const { watch } = await startWithCord(t, []);
    await sleep(200);
    watch.child.kill("SIGINT");
    const { of, samples } = await readCapture((await watch.ended())[0]);
    assert.equal(of("end")[0].text, "interrupted");
    assert.ok(samples.some((sample) => names(sample.frames).includes("Scenarios.Shapes.Park")));
  });

  test("a provider or counter that never reports is warned of, and shown", async (t) => {
    const { pid } = await startScenario(t, 10, ["Idle", 1]);
    const triggers = on(
      "counter:System.Runtime/nonesuch>1",
      "counter:System.Runtime/gc-heap-size<0",
    );
    const watch = await startWatch(t, [pid, ...AT_ONCE, "--event", "No-Such", ...triggers]);
    await watch.says(/'No-Such' has never reported/);
    await watch.says(/'System.Runtime\/nonesuch' has never reported/);
    const { triggers: shown, processes } = await watch.status();
    assert.deepEqual(
      shown.map((trigger) => trigger.state),
      ["silent", "live"],
    );
    assert.equal(processes[0].sources.find((one) => one.name === "No-Such").state, "silent");
  });

  test("with diagnostics off, only the triggers that need events are refused", async (t) => {
    const { pid, begin } = await startService(t, { env: { DOTNET_EnableDiagnostics: "0" } });
    const folder = scratch(t);
    for (const trigger of ["exception", "gc-gen2", "request>1s", "log:x", "counter:A/b>1"]) {
      const args = ["start", pid, "--name", uniqueName(), "-o", folder, ...on(trigger)];
      await refuses(args, 1, new RegExp(`'${trigger}' can never fire: .*DOTNET_EnableDiagnostics`));
    }
    const triggers = on("crash", "gc-gen2", "gc-pause>300ms");
    const watch = await startWatch(t, [pid, ...AT_ONCE, ...triggers]);
    assert.match(watch.output.stderr, /'gc-gen2' can never fire/);
    await watch.says(/events of process \d+ cannot be recorded/);
    begin("/stall-gc?ms=60000");
    const { of, samplesOf } = await readCapture((await watch.ended())[0]);
    assert.equal(of("trigger")[0].trigger, "gc-pause>300ms");
    const wait = samplesOf("stubborn").findLast(({ state }) => state === "blocked");
    assert.ok(names(wait.frames).includes("Incidents.Heap.HoldUp"));
  });

  test("a stopped target is sampled, and Ctrl-C still works", async (t) => {
    const { pid, child } = await startScenario(t, 10, ["Idle", 1]);
    child.kill("SIGSTOP");
    const watch = launchWatch(t, [pid, ...AT_ONCE, ...on("exception")]);
    await watch.says(/events of process \d+ are missing for now/);
    assert.doesNotMatch(watch.output.stderr, /^armed/m);
    watch.child.kill("SIGINT");
    const { samples } = await readCapture((await watch.ended())[0]);
    assert.ok(samples.length > 40 && samples.at(-1).state === "stopped");
  });

  test("a mistyped trigger is refused, with the place and an example", async () => {
    for (const [trigger, column, cause] of [
      ["gc-pause", 9, /lacks its limit\. Quote it/],
      ["gc-pause>200", 10, /needs a unit/],
      ["gc-paws>1s", 1, /none is called 'gc-paws'.*gc-pause/],
      ["", 1, /none is called/],
      ["request<2s", 8, /expected '>'/],
      ["request>2s:(", 12, /not a regular expression/],
      ["exception:", 11, /regular expression/],
      ["crash:now", 6, /nothing may follow/],
      ["status:5xx", 8, /from 100 to 999/],
      ["status:599-500", 15, /lower end/],
      ["cpu>80", 7, /expected '%'/],
      ["cpu>=80%", 4, /expected '>' or '<'/],
      ["rss>2", 5, /needs a unit/],
      ["threads>many", 9, /expected a number/],
      ["host-cpu>100%", 13, /can never fire/],
      ["counter:queue>1", 9, /PROVIDER\/NAME/],
      ["file:/var/log/x", 16, /expected '~'/],
    ]) {
      const place = new RegExp(`at column ${column}: .*${cause.source}.*Example: --on '`);
      await refuses(["watch", "Absent", ...on(trigger)], 2, place);
    }
    await refuses(["start", "Absent", ...on("event:A;level=loud")], 2, /level=loud/);
  });

  test("other bad usage, and what cannot work, is refused before recording", async (t) => {
    for (const [args, message] of [
      [["watch"], /say what to record/],
      [["watch", "Absent", "--buffer", "8"], /--buffer.*8MB/],
      [["watch", "Absent", "--buffer", "1KB"], /--buffer.*too small/],
      [["watch", "Absent", "--count", "-1"], /--count/],
      [["watch", "Absent", "--after", "5"], /--after.*5s/],
      [["start", "Absent", "--name", "../x"], /--name/],
      [["mark"], /say what to mark/],
      [["mark", "x".repeat(5000)], /limit of 4096/],
      [["stop", "shop"], /chosen with --name/],
    ]) {
      await refuses(args, 2, message);
    }
    const { pid } = await startTarget(t, scenarioCommand(10, "Idle", 1));
    const folder = scratch(t);
    const args = ["start", "--name", uniqueName(), "-o", folder];
    await refuses([...args, uniqueName()], 1, /no \.NET process is named/);
    await refuses([...args, pid, "-o", "/proc/none"], 1, /cannot write in \/proc\/none/);
    await refuses([...args, pid, ...on(`file:${folder}/a/b~x`)], 1, /folder does not exist/);
    await refuses([...args, pid, ...on(`file:${folder}~x`)], 1, /can never fire.*directory/);
    assert.deepEqual(readdirSync(folder), []);
  });
});
