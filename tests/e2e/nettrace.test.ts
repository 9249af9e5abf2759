// Reading the .nettrace files that users already have.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import {
  CLRLENS,
  ROOT,
  clrlens,
  launch,
  published,
  run,
  scratch,
  startTarget,
  until,
} from "./harness.ts";
import { version6Trace } from "./nettrace_v6.ts";
import {
  exportedLines,
  folded,
  frameNames,
  readJsonl,
  samplesOf,
  tally,
  traceEvent,
} from "./viewers.ts";

/** What dotnet-trace writes while the target collects, and reuses the addresses of freed code. */
async function realTrace(t, runtime) {
  const target = await startTarget(t, [published(`legacy-${runtime}/Legacy`)]);
  const file = join(scratch(t), "trace");
  const tracer = launch([
    join(ROOT, "build/peers/dotnet-trace"),
    "collect",
    "-p",
    target.pid,
    "-o",
    file,
  ]);
  t.after(() => tracer.child.kill("SIGKILL"));
  await until("dotnet-trace to start", () => tracer.output.stdout.includes("Output File"));
  await target.ask("churn");
  tracer.child.kill("SIGINT");
  await tracer.done;
  return file;
}

/** The name by which the runtime, and so TraceEvent, knows a frame; without generic arguments. */
const ourName = (frame) => (frame.metadata_name ?? frame.name).replace(/`\d+/g, "");
const theirName = (frame) =>
  frame.name.split("(")[0].replace(/`\d+|\[.*\]|^dynamicClass\./g, "") || "[unknown]";

async function checkDamage(file, total) {
  const bytes = readFileSync(file);
  const attempt = async (contents) => {
    writeFileSync(`${file}.bad`, contents);
    const result = await run([CLRLENS, "export", `${file}.bad`, "--format", "collapsed"]);
    assert.equal(result.status, 0, result.stderr);
    const counts = [...result.stdout.matchAll(/ (\d+)$/gm)].map((match) => Number(match[1]));
    return { ...result, count: counts.reduce((sum, count) => sum + count, 0) };
  };
  const third = [...bytes.toString("latin1").matchAll(/EventBlock/g)][2].index;
  const cut = await attempt(bytes.subarray(0, third + 30));
  assert.match(cut.stderr, /cut short/);
  assert.ok(cut.count > 0 && cut.count < total);

  const damaged = await attempt(Buffer.from(bytes).fill(0xff, third - 15, third + 30));
  assert.match(damaged.stderr, /damaged: skipped 1 /);
  assert.doesNotMatch(damaged.stderr, /cut short/);
  assert.match(damaged.stdout, /Legacy\.Program\.Spin/);
  assert.ok(damaged.count > cut.count && damaged.count <= total);

  for (let stride = 97; stride < 40_000; stride = Math.ceil(stride * 1.5)) {
    await attempt(
      bytes.map((byte, at) => (at > 200 && at % stride === 0 ? byte ^ (at >> 3) : byte)),
    );
  }
}

for (const runtime of [6, 10]) {
  test(`a trace of .NET ${runtime} has the samples that TraceEvent finds`, async (t) => {
    const file = await realTrace(t, runtime);
    const [lines, [trace]] = await Promise.all([exportedLines(file), traceEvent(file)]);
    const samples = samplesOf(lines);
    const key = (sample, running, names) =>
      `${sample.pid} ${sample.tid} ${running} ${folded(names)}`;
    const whole = (sample) => sample.frames.map(ourName).filter((name) => name !== "[truncated]");
    assert.deepEqual(
      tally(samples.map((s) => [key(s, s.state === "running", whole(s)), 1])),
      tally(trace.samples.map((s) => [key(s, s.running, s.frames.map(theirName)), s.count])),
    );
    assert.ok(trace.pauses >= 16);
    assert.equal(lines.filter((line) => line.type === "gc").length, trace.pauses);
    assert.deepEqual(
      [lines[0].sampler, lines[0].cut, lines[1].name],
      ["eventpipe", false, "Legacy"],
    );
    assert.match(lines[1].runtime, new RegExp(`^${runtime}\\.0\\.\\d\\d?$`));

    const holding = (name) => samples.filter((sample) => frameNames(sample).includes(name));
    const parked = holding("Legacy.Shelf.Park");
    assert.deepEqual(
      parked[0].frames.find((frame) => frame.name === "Legacy.Shelf.Park"),
      {
        kind: "managed",
        name: "Legacy.Shelf.Park",
        module: "Legacy.dll",
        metadata_name: "Legacy.Shelf`1.Park",
        type_arguments: "long",
        signature: "(string, int)",
        application: true,
      },
    );
    const span = parked.at(-1).time_ns - parked[0].time_ns;
    assert.ok(Math.abs((parked.length * lines[0].interval_ns) / span - 1) < 0.2);
    assert.equal(holding("Legacy.Program.Descend")[0].frames.at(-1).name, "[truncated]");
    for (let round = 0; round < 8; round++) assert.ok(holding(`Round${round}`).length);
    assert.match(await clrlens("report", file, "--text"), /Legacy\.Program\.Spin/);
    await checkDamage(file, samples.length);
  });
}

test("version 6 is read as TraceEvent reads it", async (t) => {
  const file = join(scratch(t), "six.nettrace");
  writeFileSync(file, version6Trace());
  const [lines, [trace]] = await Promise.all([exportedLines(file), traceEvent(file)]);
  assert.deepEqual(
    readJsonl(lines),
    new Map([
      ["start_thread;Shop.Cart.Add", 30],
      ["main", 5],
      ["start_thread;libc.so.6+0xa10", 10],
    ]),
  );
  assert.deepEqual(
    trace.samples.map((s) => [s.pid, s.tid, s.count, s.frames.length, s.frames.at(-1).name]),
    [
      [40, 41, 30, 2, "start_thread"],
      [50, 51, 5, 1, "main"],
      [40, 41, 10, 2, "start_thread"],
    ],
  );
  assert.deepEqual([lines[0].start, lines[0].interval_ns], ["2025-03-04T05:06:07.008000Z", 1e6]);
  assert.deepEqual(
    lines.slice(1, 5).map((line) => [line.pid, line.tid, line.name]),
    [
      [40, undefined, "Shop"],
      [50, undefined, "other"],
      [40, 41, "worker"],
      [50, 51, "helper"],
    ],
  );
  const {
    time_ns,
    frames: [leaf],
  } = samplesOf(lines)[0];
  assert.deepEqual(
    [time_ns, leaf.module, leaf.type_arguments, leaf.signature],
    [6e6, "Shop.dll", "long", "(string, int[])"],
  );
  assert.deepEqual([lines.find((line) => line.type === "lost").count, trace.lost], [3, 3]);
});

test("of mappings that lie inside each other, the newest holds an address", async (t) => {
  const file = join(scratch(t), "six.nettrace");
  writeFileSync(file, version6Trace({ nested: true }));
  assert.deepEqual(
    [...readJsonl(await exportedLines(file)).keys()],
    ["start_thread;Shop.Cart.Add", "main", "start_thread;newest.so+0x210"],
  );
});
