// What scripts rely on. tests/interface.json may gain entries, and must never lose or change one.
import assert from "node:assert/strict";
import { copyFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { startAllocator } from "./allocating.ts";
import { callsCommand, launchFlow, profiler, startCalls, TRACED, WAYS } from "./flowing.ts";
import {
  CLRLENS,
  clrlens,
  jsonLines,
  refuses,
  ROOT,
  run,
  scratch,
  startScenario,
  startTarget,
} from "./harness.ts";
import { example, profilerOptions, runLogged, UNSIGNED } from "./hosting.ts";
import { startRecording } from "./till.ts";
import { startWatch } from "./watching.ts";

const PINNED = JSON.parse(readFileSync(join(ROOT, "tests/interface.json"), "utf8"));

test("every command takes its options, and describes them", async () => {
  for (const [command, options] of Object.entries(PINNED.options)) {
    const help = await clrlens(command, "--help");
    for (const option of options.split(" ").filter(Boolean)) {
      const [name, takesValue] = [option.replace("=", ""), option.endsWith("=")];
      const message = takesValue ? `${name} needs a value` : "unknown option '--none'";
      await refuses([command, name, ...(takesValue ? [] : ["--none"])], 2, new RegExp(message));
      assert.ok(help.includes(name === "--output" ? "-o" : name), `${command} ${name}`);
    }
  }
  await refuses(["record", "Absent", "--dur", "1s"], 2, /unknown option '--dur'/);
});

test("the exit status is 0 for done, 1 for failed, 2 for bad usage, and under run the command's", async (t) => {
  const { pid } = await startScenario(t, 10, ["Deadlock"]);
  for (const [status, ...args] of [
    [0, "stacks", pid],
    [0, "record", "-o", join(scratch(t), "a.lens"), pid, "--", "false"],
    [0, "bisect", "-o", scratch(t), "--", "false"],
    [1, "stacks", `Absent${pid}`],
    [1, "report", "/no/such.lens"],
    [2, "stacks"],
    [2],
    [9, "run", "--", "sh", "-c", "exit 9"],
  ])
    assert.equal((await run([CLRLENS, ...args])).status, status, args.join(" "));
});

/** Such as "threads[].tid:number". What the target's own values hold is left out. */
function fieldsOf(value, path = "") {
  if (Array.isArray(value)) return value.flatMap((item) => fieldsOf(item, `${path}[]`));
  if (/(^|\.)(result|args|out|payload)$/.test(path)) return [path];
  if (!(value instanceof Object)) return value === null ? [] : [`${path}:${typeof value}`];
  return Object.entries(value).flatMap(([key, inner]) =>
    fieldsOf(inner, path ? `${path}.${key}` : key),
  );
}

const byType = (text) => jsonLines(text).map((line) => ({ [line.type]: line }));
const stored = (name) =>
  clrlens("export", join(ROOT, `tests/captures/${name}.lens`), "--format", "jsonl");

const OUTPUTS = {
  ps: async (t) => (await startCalls(t, 10), JSON.parse(await clrlens("ps", "--json"))),
  stacks: async (t) =>
    jsonLines(await clrlens("stacks", (await startScenario(t, 10, ["Deadlock"])).pid, "--json")),
  export: async () => byType((await stored("version-1")) + (await stored("version-1-flow"))),
  async alloc(t) {
    const target = await startAllocator(t, "10.0.15");
    const recording = await startRecording(t, target.pid, ["alloc"]);
    await target.call("mix 20");
    return (await recording.finish()).of("alloc");
  },
  async flow() {
    const trace = async (...args) =>
      (await launchFlow(["--json", ...TRACED, ...args], callsCommand(10, "OtherAwaits"))).stdout;
    return byType((await trace()) + (await trace("--summary")));
  },
  async status(t) {
    const watch = await startWatch(t, [(await startCalls(t, 10)).pid, "--on", "exception"]);
    await watch.save();
    return [await watch.status()];
  },
  async doctor(t) {
    const { pid } = await startTarget(t, [
      CLRLENS,
      "run",
      "--profiler",
      profiler(WAYS.AT_JIT, 1),
      "--",
      ...callsCommand(10),
    ]);
    return jsonLines(await clrlens("doctor", pid, "--json"));
  },
  bisect: async (t) =>
    jsonLines(
      await clrlens(
        "bisect",
        "--json",
        "-o",
        scratch(t),
        "--repeat",
        1,
        "--profiler",
        profiler(WAYS.CRASHES, 0),
        "--",
        "prlimit",
        "--core=0",
        ...callsCommand(10, "Sum", 1),
      ),
    ),
};

for (const [command, produce] of Object.entries(OUTPUTS)) {
  test(`the JSON of ${command} keeps its fields`, async (t) => {
    const found = new Set((await produce(t)).flatMap((object) => fieldsOf(object)));
    assert.deepEqual(
      PINNED.json[command].filter((field) => !found.has(field)),
      [],
    );
  });
}

test("the stored policy of version 1 keeps its meaning, and an edit keeps all of it", async (t) => {
  const folder = scratch(t);
  const policy = join(folder, "policy.json");
  copyFileSync(join(ROOT, "tests/policies/version-1.json"), policy);
  const before = JSON.parse(readFileSync(policy, "utf8"));
  await clrlens("enable", "CallCounter", "--policy", policy);
  assert.deepEqual(JSON.parse(readFileSync(policy, "utf8")), {
    ...before,
    allow: [...before.allow, "CallCounter"],
    except: [...before.except, "CallCounter"],
  });
  const profilers = profilerOptions([1, 2, 3, 4].map((digit) => profiler(WAYS.AT_JIT, digit)));
  const { answer, log } = await runLogged(
    t,
    ["--policy", policy, "--plugin", example(folder, "call_counter"), ...profilers],
    { env: UNSIGNED },
  );
  assert.equal(answer, "31");
  assert.match(log, /not signed.*forbids lifting/);
});
