// Bad input, and recordings during which something ends or fails.
import assert from "node:assert/strict";
import { existsSync, readFileSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import {
  CLRLENS,
  launch,
  published,
  refuses,
  run,
  scratch,
  sleep,
  startScenario,
  succeed,
  until,
} from "./harness.ts";
import { SAMPLERS, names, readCapture, threadFile, threadFiles, threadIds } from "./samples.ts";

function launchUntilEnd(t, command, options = {}) {
  const launched = launch(command, options);
  t.after(() => (launched.child.kill("SIGKILL"), launched.done));
  return launched;
}

async function startRecording(t, pid, prefix = [], interval = "10ms") {
  const file = join(scratch(t), "capture.lens");
  const options = ["--interval", interval, "--duration", "1m", "--no-report", "-o", file];
  const recorder = launchUntilEnd(t, [...prefix, CLRLENS, "record", pid, ...options], {
    detached: true,
  });
  await until("the first chunk", () => existsSync(file));
  return { file, ...recorder };
}

async function assertHasSpinner(file) {
  const capture = await readCapture(file);
  const samples = capture.samplesOf("spinner");
  assert.ok(samples.some((sample) => names(sample.frames).includes("Scenarios.Work.Spin")));
  return capture;
}

async function bothRefuse(t, target, message) {
  const folder = scratch(t);
  await refuses(["stacks", target], 1, message);
  await refuses(["record", target, "-o", join(folder, "a.lens")], 1, message);
  assert.deepEqual(readdirSync(folder), []);
}

test("no such process", async (t) => {
  const unused = readFileSync("/proc/sys/kernel/pid_max", "utf8").trim();
  await bothRefuse(t, unused, new RegExp(`no such process: ${unused}; 'clrlens ps'`));
  await bothRefuse(t, `Absent${process.pid}`, /no \.NET process is named 'Absent\d+'/);
});

test("not a .NET process", async (t) => {
  const { child } = launchUntilEnd(t, ["sleep", "60"]);
  await bothRefuse(t, child.pid, /is not a \.NET process/);
});

test("a runtime that is still starting, in the host or in CoreCLR", async (t) => {
  const program = [published("scenarios-10/Scenarios.dll"), "Idle", 1];
  const pipe = join(scratch(t), "never.runtimeconfig.json");
  await succeed(["mkfifo", pipe]);
  const inHost = launchUntilEnd(t, ["dotnet", "exec", "--runtimeconfig", pipe, ...program]);
  await until("the host to wait", () =>
    /wait_for_partner|fifo/.test(threadFile(inHost.child.pid, inHost.child.pid, "wchan")),
  );
  await bothRefuse(t, inHost.child.pid, /is still starting; try again/);

  const inRuntime = launchUntilEnd(t, ["dotnet", ...program], {
    env: { DOTNET_DefaultDiagnosticPortSuspend: "1" },
  });
  await until("the runtime to wait", () => threadIds(inRuntime.child.pid).length > 2);
  await bothRefuse(t, inRuntime.child.pid, /is still starting; try again/);
});

test("bad usage names the option and gives an example", async () => {
  for (const [args, message] of [
    [["--duration", "10"], /--duration.*10s/],
    [["--duration", "soon"], /--duration.*'soon'/],
    [["--duration", "0s"], /--duration.*too short/],
    [["--duration", "99999999999h"], /--duration/],
    [["--interval", "1us"], /--interval.*too short/],
    [["--delay", "-1s"], /--delay/],
    [["--samples", "0"], /--samples/],
    [["--samples", "5", "--duration", "1s"], /not both/],
    [["--intervl", "1s"], /--intervl/],
    [["--duration"], /--duration/],
  ]) {
    await refuses(["record", "Absent", ...args], 2, message);
  }
  await refuses(["record"], 2, /PID|TARGET/);
  await refuses(["stacks"], 2, /PID|TARGET/);
});

test("a command that cannot be run, or is not .NET, leaves an earlier capture", async (t) => {
  const file = join(scratch(t), "earlier.lens");
  writeFileSync(file, "earlier");
  await refuses(["record", "-o", file, "--", `${file}.none`], 1, /\.none.*No such file/);
  await refuses(["record", "-o", file, "--", "true"], 1, /before any \.NET process was seen/);
  assert.equal(readFileSync(file, "utf8"), "earlier");
});

test("an unwritable output is refused at once", async (t) => {
  const { pid } = await startScenario(t, 10, ["Idle", 1]);
  const folder = scratch(t);
  const into = (path) => ["record", pid, "--duration", "1h", "-o", path];
  await refuses(into(`${folder}/none/a.lens`), 1, /none\/a\.lens.*No such file or directory/);
  await refuses(into(folder), 1, /is a (directory|folder)/i);
});

test("a disk that fills up ends the recording, and keeps what was written", async (t) => {
  const { pid } = await startScenario(t, 10, ["Crowd", 1]);
  const [disk, kept] = [scratch(t), join(scratch(t), "kept.lens")];
  const script = `mount -t tmpfs -o size=12k none "$1" &&
    "$2" record "$3" --interval 1ms --duration 1m -o "$1/a.lens"; echo $?; cp "$1/a.lens" "$4"`;
  const result = await run([
    "unshare",
    "--mount",
    "sh",
    "-c",
    script,
    "-",
    disk,
    CLRLENS,
    pid,
    kept,
  ]);
  assert.match(result.stderr, /what was written is kept.*the disk is full/);
  assert.equal(result.stdout, "1\n");
  await assertHasSpinner(kept);
});

for (const [how, end] of Object.entries({
  "an exception": (child) => child.stdin.write("unhandled\n"),
  SIGINT: (child) => child.kill("SIGINT"),
  SIGKILL: (child) => child.kill("SIGKILL"),
})) {
  test(`a target that ends by ${how} leaves a capture with names`, async (t) => {
    const target = await startScenario(t, 10, ["Doomed"]);
    const recording = await startRecording(t, target.pid);
    end(target.child);
    const { status, stdout } = await recording.done;
    assert.equal(status, 0);
    assert.match(stdout, /exited/);
    await assertHasSpinner(recording.file);
  });
}

test("SIGTERM ends a recording cleanly; after SIGKILL at most a second is lost", async (t) => {
  const { pid } = await startScenario(t, 10, ["Crowd", 1]);
  const [ended, killed] = await Promise.all([1, 2].map(() => startRecording(t, pid)));
  ended.child.kill("SIGTERM");
  assert.equal((await ended.done).status, 0);
  await assertHasSpinner(ended.file);
  assert.equal((await run([CLRLENS, "report", ended.file, "--text"])).stderr, "");

  await sleep(1500);
  killed.child.kill("SIGKILL");
  await killed.done;
  assert.ok((await assertHasSpinner(killed.file)).header.duration_ns > 1e9);
  assert.match((await run([CLRLENS, "report", killed.file, "--text"])).stdout, /cut short/i);
});

test("no thread stays stopped when a tracing clrlens is killed or suspended", async (t) => {
  const { pid } = await startScenario(t, 10, ["Crowd", 3]);
  const isFree = ({ text }) => /^State:\t[RS].*^TracerPid:\t0$/ms.test(text);
  const allFree = () =>
    until("every thread to go on", () => threadFiles(pid, "status").every(isFree), 2000);
  for (let round = 0; round < 4; round++) {
    const { child, done, file } = await startRecording(t, pid, SAMPLERS.ptrace, "200us");
    for (let suspension = 0; suspension < 4; suspension++) {
      await until("a thread in the tracer's hold", () => !threadFiles(pid, "status").every(isFree));
      process.kill(-child.pid, "SIGSTOP"); // its whole group, as Ctrl-Z does
      await until("the stop", () => /\) T /.test(threadFile(child.pid, child.pid, "stat")));
      await allFree();
      process.kill(-child.pid, "SIGCONT");
    }
    await until("a thread in the tracer's hold", () => !threadFiles(pid, "status").every(isFree));
    child.kill("SIGKILL");
    await done;
    await allFree();
    await assertHasSpinner(file);
  }
});
