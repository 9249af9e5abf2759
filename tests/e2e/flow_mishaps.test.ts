// `flow` where something is in its way: each case works, or names the cause and harms nothing.
import assert from "node:assert/strict";
import {
  chmodSync,
  copyFileSync,
  readFileSync,
  readdirSync,
  readlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { describe, test } from "node:test";
import {
  assertWellFormed,
  callsCommand,
  launchFlow,
  profilerEnvironment,
  readFlow,
  startCalls,
  startFlow,
  traceCommands,
  TRACED,
  UNLIMITED,
  WAYS,
} from "./flowing.ts";
import {
  CLRLENS,
  launch,
  NO_LEAK_CHECK,
  ON_WINDOWS,
  published,
  refuses,
  run,
  scratch,
  startTarget,
  succeed,
  tool,
  until,
} from "./harness.ts";
import { childrenOf } from "./samples.ts";
import { memoryOf } from "./watching.ts";

const NOBODY = 65534;
const asUser = (id) => ["setpriv", `--reuid=${id}`, `--regid=${id}`, "--clear-groups"];

async function assertRefusedAndWell(target, message, pid = target.pid) {
  await refuses(["flow", pid, "--duration", "1ms"], 1, message);
  assert.equal(await target.ask("Sum 4"), "6");
}

async function assertTraced(t, target, pid = target.pid) {
  const { calls } = await traceCommands(t, { ...target, pid }, ["Sum 2"]);
  assert.deepEqual(
    calls.map(({ args, tid }) => [args.b, tid]),
    [
      [0, pid],
      [1, pid],
    ],
  );
}

/** A copy that any user can run. */
function openCopy(t, program) {
  const copy = join(scratch(t), "copy");
  chmodSync(dirname(copy), 0o755);
  copyFileSync(program, copy);
  return copy;
}

/** Runs `setup` in new namespaces, and then Calls from /mnt, after `prefix`. */
async function startContained(t, namespaces, setup, prefix = []) {
  const script = `mount --bind "$0" /mnt && ${setup} && exec ${prefix.join(" ")} /mnt/Calls`;
  const command = ["unshare", "--mount", ...namespaces, "sh", "-c", script, published("calls-9")];
  const target = await startTarget(t, command, { env: { TMPDIR: "", HOME: "/nowhere" } });
  return { target, pid: childrenOf(target.pid)[0] ?? target.pid };
}

const CONTAINER = ["--pid", "--net", "--mount-proc", "--kill-child"];
const OWN_TMP = "mount -t tmpfs none /tmp";
const NO_EXEC = ["/tmp", "/var/tmp", "/dev/shm", "/run"]
  .map((folder) => `mount -t tmpfs -o noexec none ${folder}`)
  .join(" && ");
const NOWHERE = `${NO_EXEC} && mount -o remount,bind,ro /`;

describe("it attaches", () => {
  for (const [where, namespaces, setup, prefix] of [
    ["to another user's process in a container", CONTAINER, OWN_TMP, asUser(NOBODY)],
    [
      "across a user namespace",
      [],
      OWN_TMP,
      [...asUser(NOBODY), "unshare", "--map-root-user", "--net"],
    ],
    ["where the temporary folders are noexec", CONTAINER, NO_EXEC, asUser(NOBODY)],
    ["where no folder is both writable and executable", [], NOWHERE, []],
  ]) {
    test(where, async (t) => {
      const { target, pid } = await startContained(t, namespaces, setup, prefix);
      await assertTraced(t, target, pid);
      await assertTraced(t, target, pid);
      const [, loaded] = /(\/\S*libclrlens\S*) \(deleted\)/.exec(
        readFileSync(`/proc/${pid}/maps`, "utf8"),
      );
      assert.ok(
        !readdirSync(`/proc/${pid}/root${dirname(loaded)}`).some((name) =>
          name.startsWith("libclrlens"),
        ),
      );
    });
  }

  test("where /tmp has become read-only", async (t) => {
    const { target, pid } = await startContained(
      t,
      CONTAINER,
      `${OWN_TMP} && mount -t tmpfs none /var/tmp`,
    );
    await succeed([
      "nsenter",
      "--target",
      pid,
      "--mount",
      "--pid",
      "mount",
      "-o",
      "remount,bind,ro",
      "/tmp",
    ]);
    await assertTraced(t, target, pid);
  });

  test("as the process's own user; and the agent admits no other", async (t) => {
    const { target, pid } = await startContained(t, [], "true", asUser(NOBODY));
    const [copy, visitor] = [CLRLENS, tool("ask_agent")].map((program) => openCopy(t, program));
    const brief = [...NO_LEAK_CHECK, copy, "flow", pid, "--duration", "1ms"];
    await succeed([...asUser(NOBODY), ...brief]);
    const stranger = await run([...asUser(NOBODY - 1), ...brief]);
    assert.equal(stranger.status, 1);
    assert.match(stranger.stderr, /root|sudo/);
    const socket = `clrlens-agent-${readlinkSync(`/proc/${pid}/ns/pid`)}-${pid}`;
    const ask = (user) => succeed([...asUser(user), ...NO_LEAK_CHECK, visitor, socket, "flow/3"]);
    assert.deepEqual(
      [await ask(NOBODY - 1), await ask(NOBODY), await ask(0)],
      ["denies\n", "accepts\n", "accepts\n"],
    );
    await assertTraced(t, target);
  });
});

describe("it names the cause and the remedy", () => {
  test("of a container with nowhere to load the agent from", async (t) => {
    const { target, pid } = await startContained(t, CONTAINER, NOWHERE);
    await assertRefusedAndWell(target, /all read-only, noexec .* Mount one of them/, pid);
  });

  test("of a read-only temporary folder, which has no socket", async (t) => {
    const { target } = await startContained(t, [], "mount -t tmpfs -o ro none /tmp");
    await assertRefusedAndWell(target, /no diagnostics socket.*read-only.*flow -- COMMAND/);
  });

  test("of diagnostics that are off", async (t) => {
    const env = { DOTNET_EnableDiagnostics: "0" };
    await assertRefusedAndWell(
      await startCalls(t, 10, { env }),
      /started with DOTNET_EnableDiagnostics=0/,
    );
    const launched = await launchFlow([], callsCommand(10, "Sum", 4), { env });
    assert.deepEqual([launched.stdout, launched.status], ["6\n", 1]);
    assert.match(launched.stderr, /nothing was traced.*DOTNET_EnableDiagnostics=0/);
  });

  test("of a taken slot", async (t) => {
    const env = profilerEnvironment(WAYS.COUNTS_THREADS, 0);
    const target = await startCalls(t, 10, { env });
    await assertRefusedAndWell(
      target,
      /profiler \{0+9-.*\}=\S+librewriter\.so takes the only slot/,
    );
    await succeed([CLRLENS, "stacks", target.pid]);
    const [, advice] = /clrlens (run .* --) COMMAND/.exec(
      (await run([CLRLENS, "flow", target.pid])).stderr,
    );
    await assertTraced(
      t,
      await startTarget(t, ["sh", "-c", `exec "$0" ${advice} "$1"`, CLRLENS, ...callsCommand(10)], {
        env,
      }),
    );
    await assertTraced(
      t,
      await startCalls(t, 10, { env: { ...env, CORECLR_PROFILER_PATH: "/no/such.so" } }),
    );
  });

  test("of a runtime that is too old, or has no IL", async (t) => {
    const old = await startTarget(t, [published("legacy-6/Legacy")]);
    await refuses(["flow", old.pid], 1, /runs on \.NET 6.*\.NET 8 to 11.*DOTNET_ROLL_FORWARD/);
    const native = await startTarget(t, [published("shapes-native-10/Shapes")]);
    await refuses(["flow", native.pid], 1, /Native AOT/);
    assert.deepEqual([old.child.exitCode, native.child.exitCode], [null, null]);
  });

  test("of another flow, which goes on", async (t) => {
    const target = await startCalls(t, 10);
    const first = await startFlow(t, [target.pid, "--json", ...TRACED]);
    await assertRefusedAndWell(target, /another 'clrlens flow' is tracing it; end that one/);
    assert.equal(readFlow(await first.stop()).calls.length, 4);
  });

  test("of a resident agent of another release", async (t) => {
    const target = await startCalls(t, 10);
    await assertTraced(t, target);
    const other = openCopy(t, CLRLENS);
    writeFileSync(
      other,
      readFileSync(CLRLENS, "latin1").replaceAll("flow/3\0", "flow/9\0"),
      "latin1",
    );
    const { stderr, status } = await run([other, "flow", target.pid]);
    assert.equal(status, 1);
    assert.match(stderr, /has the agent of clrlens \d.*Use that release, or restart the process/);
    await assertTraced(t, target);
  });
});

test("a stopped reader never holds the target up: calls are dropped and counted", async (t) => {
  const target = await startCalls(t, 10);
  const file = join(scratch(t), "calls.lens");
  const options = ["--json", "--summary", "-o", file, ...TRACED, ...UNLIMITED];
  const flow = await startFlow(t, [target.pid, ...options]);
  flow.child.kill("SIGSTOP");
  assert.equal(await target.ask("Recurse 999 1500"), "1498500");
  flow.child.kill("SIGCONT");
  await until("the loss", () => flow.output.stdout.includes('"lost"'));
  const { of, lost, stderr } = readFlow(await flow.stop());
  assert.ok(lost > 0);
  assert.equal(of("summary")[0].calls + lost, 1_500_000);
  assert.match(stderr, new RegExp(`${lost} calls of process \\d+ were dropped`));
  // The last tree is the one in whose middle the ring was full.
  const script = '"$0" export "$1" --format jsonl | grep \'"call"\' | tail -n 1500';
  const tail = readFlow(await run(["sh", "-c", script, CLRLENS, file])).calls;
  assertWellFormed(tail.slice(tail.findIndex((call) => call.parent === null)));
});

test("threads that come and go use up nothing", async (t) => {
  const target = await startCalls(t, 10);
  const flow = await startFlow(t, [target.pid, "--json", "--summary", ...TRACED]);
  const prepared = memoryOf(target.pid, "RssShmem");
  assert.ok(prepared >= 12 << 20, `only ${prepared} bytes are mapped in before the first call`);
  await target.ask("Threads 10000");
  const shared = memoryOf(target.pid, "RssShmem");
  const { of, lost } = readFlow(await flow.stop());
  assert.deepEqual([of("summary")[0].calls, lost], [10000, 0]);
  assert.ok(shared < 30 << 20, `${shared} bytes are shared`);
});

test("runs begin and end, or are killed, while threads are in the probes", async (t) => {
  const target = await startCalls(t, 10);
  await target.ask("Churn");
  const options = [
    target.pid,
    "--json",
    "--summary",
    "--filter",
    "Function == Hot.Add",
    ...UNLIMITED,
  ];
  for (const signal of ["SIGINT", "SIGKILL", "SIGINT", "SIGKILL"]) {
    const flow = await startFlow(t, options);
    assert.equal(await target.ask("Sum 4"), "6");
    if (ON_WINDOWS) assert.equal(await target.ask("Rings"), "1");
    const result = await flow.stop(signal);
    if (signal === "SIGINT") assert.equal(readFlow(result).of("summary").length, 1);
  }
  if (ON_WINDOWS) await until("the rings to go", async () => (await target.ask("Rings")) === "0");
  assert.equal(await target.ask("Sum 4"), "6");
});

test("a launched process runs on when flow is killed, or cannot write", async (t) => {
  const { child, output, done } = launch([CLRLENS, "flow", "--summary", "--", ...callsCommand(10)]);
  await until("the target", () => output.stdout.includes("ready"));
  // Node would close the input that the two share.
  const input = child.stdin;
  child.stdin = null;
  child.kill("SIGKILL");
  input.end("Sum 100000\nOrders 3\n");
  assert.match((await done).stdout, /^704982704\n12\n/m);

  const target = await startCalls(t, 10);
  await refuses(["flow", target.pid, "-o", "/dev/full"], 1, /No space left/);
  await assertTraced(t, target);
});

test("the agent needs nothing newer than glibc 2.28, and exports one function", async () => {
  const agent = join(dirname(CLRLENS), "agent/libclrlens.so");
  const needs = await succeed(["readelf", "--version-info", "--dynamic", agent]);
  assert.deepEqual(needs.match(/(?<=NEEDED.*\[)[^\]]+/g), ["libc.so.6"]);
  assert.ok(Math.max(...needs.match(/(?<=GLIBC_2\.)\d+/g).map(Number)) <= 28);
  assert.match(await succeed(["nm", "-D", "--defined-only", agent]), /^\w+ T DllGetClassObject\n$/);
});
