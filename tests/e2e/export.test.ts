import assert from "node:assert/strict";
import { readFileSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { launchBrowser } from "./browser.ts";
import {
  CLRLENS,
  clrlens,
  launch,
  refuses,
  run,
  scratch,
  startScenario,
  succeed,
  tool,
  until,
} from "./harness.ts";
import { record } from "./samples.ts";
import * as viewers from "./viewers.ts";

const { exportedLines, folded, readCollapsed, readJsonl, samplesOf, tally } = viewers;
const FORMATS = ["collapsed", "speedscope", "pprof", "chrome", "nettrace", "jsonl"];

let browser;
before(async () => {
  browser = await launchBrowser();
});
after(() => browser.close());

async function knownCapture(t, seconds, threads, ...name) {
  const folder = scratch(t);
  const file = join(folder, "known.lens");
  await succeed([tool("make_capture"), file, seconds, threads, ...name]);
  return { folder, file };
}

/** Every reader must find exactly the stacks and counts that jsonl lists. */
async function checkViewers(file, mode) {
  const lines = await exportedLines(file, "--mode", mode);
  const expected = readJsonl(lines);
  const exported = async (format) => {
    await clrlens("export", file, "--format", format, "--mode", mode, "-o", `${file}.${format}`);
    return `${file}.${format}`;
  };
  const interval = lines[0].interval_ns;
  assert.deepEqual(await viewers.readPprof(await exported("pprof")), expected);
  assert.deepEqual(
    await viewers.readSpeedscope(browser, await exported("speedscope"), interval),
    expected,
  );
  assert.deepEqual(await viewers.readChrome(browser, await exported("chrome"), interval), expected);

  // TraceEvent adds the signature, and a dot before a name that has no type.
  const spelled = ({ name, signature }) =>
    (name.includes(".") ? "" : ".") + name + (signature ?? "");
  const [trace] = await viewers.traceEvent(await exported("nettrace"));
  assert.equal(trace.lost, 0);
  assert.deepEqual(
    tally(
      trace.samples.map((s) => [`${s.tid} ${s.running} ${folded(viewers.frameNames(s))}`, s.count]),
    ),
    tally(
      samplesOf(lines).map((s) => [
        `${s.tid} ${s.state === "running"} ${folded(s.frames.map(spelled))}`,
        1,
      ]),
    ),
  );
  return { expected, collapsed: readCollapsed(readFileSync(await exported("collapsed"), "utf8")) };
}

test("collapsed counts samples by name, in wall and CPU mode", async (t) => {
  const { file } = await knownCapture(t, 2, 3);
  const running =
    "clone3;Shop.Program.Main;Shop.Cart.Add 180\nclone3;Shop.Program.Main;Shop.Cart.Pay 60\n";
  assert.equal(await clrlens("export", file, "--format", "collapsed", "--mode", "cpu"), running);
  assert.equal(
    await clrlens("export", file, "--format", "collapsed"),
    `${running}clone3;Shop.Program.Main;Shop.Cart.Rest 330\n[unknown] 30\n`,
  );
});

test("jsonl has every record, in time order, with exact CPU time", async (t) => {
  const lines = await exportedLines((await knownCapture(t, 2, 2)).file);
  const { start, interval_ns, duration_ns, sampler, cut, damaged } = lines[0];
  assert.deepEqual(
    [start, interval_ns, duration_ns, sampler, cut, damaged],
    ["2023-11-14T22:13:20.250000Z", 1e7, 2e9, "perf", false, false],
  );
  assert.equal(
    lines.flatMap((line) => (line.type === "sample" ? [] : line.type)).join(" "),
    "capture process thread thread counter gc finding lost note end",
  );
  lines.forEach((line, i) =>
    assert.ok(line.pid >= 0 && line.time_ns >= (lines[i - 1]?.time_ns ?? 0)),
  );
  assert.deepEqual(lines.find((line) => line.type === "finding").evidence, ["first", "second"]);

  const own = samplesOf(lines).filter((sample) => sample.tid === 101);
  assert.deepEqual(
    own.map((sample) => sample.time_ns),
    Array.from({ length: 200 }, (_, i) => i * 1e7),
  );
  assert.equal(
    own.reduce((sum, sample) => sum + sample.cpu_ns, 0),
    800000014,
  );
  assert.deepEqual([own[0].wait, own[99].state, own[99].wait], [undefined, "blocked", "sleep"]);
  assert.deepEqual(own[0].frames[0], {
    kind: "managed",
    name: "Shop.Cart.Add",
    module: "Shop.dll",
    signature: "(int count)",
    file: "/src/Shop.cs",
    line: 12,
    application: true,
  });
});

test("every viewer finds the same stacks and totals in a real capture", async (t) => {
  const { pid } = await startScenario(t, 10, ["Busy", "3"]);
  const { file } = await record(t, [pid, "--samples", 60]);
  for (const mode of ["wall", "cpu"]) {
    const { expected, collapsed } = await checkViewers(file, mode);
    assert.deepEqual(collapsed, expected);
    const has = (name) => [...expected.keys()].some((stack) => stack.includes(name));
    assert.deepEqual([has("Busy.Heavy"), has("Busy.Park")], [true, mode === "wall"]);
  }
});

test("an awkward name stays one name in every format", async (t) => {
  const { file } = await knownCapture(t, 1, 2, 'A.<b>;"c" \\ é😀</script>');
  const { collapsed } = await checkViewers(file, "cpu");
  assert.equal(collapsed.get('clone3;Shop.Program.Main;A.<b>:"c" \\ é😀</script>'), 20);
});

test("no text format passes control characters on", async (t) => {
  const { file } = await knownCapture(t, 1, 1, "a\x1b[2J\nb\u009b\u202e");
  for (const format of ["collapsed", "speedscope", "chrome", "jsonl"]) {
    const text = await clrlens("export", file, "--format", format);
    for (const raw of ["\x1b", "\nb", "\u009b", "\u202e"]) assert.ok(!text.includes(raw), format);
  }
});

test("pprof has times, lines and labels", async (t) => {
  const { file } = await knownCapture(t, 1, 2);
  await clrlens("export", file, "--format", "pprof", "-o", `${file}.pprof`);
  const top = await viewers.pprof(`${file}.pprof`, "-top", "-lines", "-tagfocus=state=running");
  assert.match(top, /Type: wall/);
  assert.match(top, /400ms .* Shop\.Cart\.Add \/src\/Shop\.cs:12/);
  assert.doesNotMatch(top, /Rest/);
});

test("a long nettrace export is whole in TraceEvent, and in clrlens", async (t) => {
  const { file } = await knownCapture(t, 30, 100);
  await clrlens("export", file, "--format", "nettrace", "-o", `${file}.nettrace`);
  const [trace] = await viewers.traceEvent(`${file}.nettrace`);
  assert.deepEqual([trace.lost, trace.samples.reduce((sum, s) => sum + s.count, 0)], [0, 300_000]);
  assert.equal(trace.samples[0].frames[0].module, "Shop");
  assert.deepEqual(
    readCollapsed(await clrlens("export", `${file}.nettrace`, "--format", "collapsed")),
    readCollapsed(await clrlens("export", file, "--format", "collapsed")),
  );
});

test("bad usage is refused", async (t) => {
  const { file } = await knownCapture(t, 1, 1);
  await refuses(["export", "--format", "jsonl"], 2, /name the capture/);
  await refuses(["export", file], 2, /choose a format.*pprof/);
  await refuses(["export", file, "--format", "svg"], 2, /unknown format 'svg'.*pprof/);
  await refuses(["export", file, "--format", "jsonl", "--mode", "gpu"], 2, /wall\|cpu/);
  await refuses(["export", file, "--format", "jsonl", "-o", file], 2, /replace the capture/);
  const command = `'${CLRLENS}' export '${file}' --format pprof`;
  const onTerminal = await run(["script", "-qec", command, "/dev/null"]);
  assert.match(onTerminal.stdout, /binary format.*-o FILE/);
  assert.equal(onTerminal.status, 2);
});

test("each kind of unreadable file has its own message", async (t) => {
  const { folder, file } = await knownCapture(t, 1, 1);
  const refused = (path, message) => refuses(["export", path, "--format", "jsonl"], 1, message);
  await refused(join(folder, "missing"), /No such file/);
  await refused(folder, /not a regular file/);
  for (const [contents, message] of [
    ["", /is empty/],
    ["hello", /not a clrlens capture, nor a \.nettrace/],
    ["CLRLENS\n\x63\0\0\0", /version 99.*newer clrlens/],
    ["Nettrace\0\0\0\0\x07\0\0\0\0\0\0\0", /nettrace version 7.*newer clrlens/],
    ["Nettrace\x14\0\0\0!Fast", /cut short inside its header/],
    [`Nettrace${"x".repeat(100)}`, /header is damaged/],
  ]) {
    writeFileSync(file, contents);
    await refused(file, message);
  }
});

test("a cut and a damaged chunk are reported, and the rest is exported", async (t) => {
  const { file } = await knownCapture(t, 4, 1);
  const bytes = readFileSync(file);
  bytes[60] ^= 0xff;
  writeFileSync(file, bytes.subarray(0, -10));
  const result = await run([CLRLENS, "export", file, "--format", "jsonl"]);
  assert.match(result.stderr, /damaged: skipped 1 .*\n.*cut short/);
  const lines = await exportedLines(file);
  assert.deepEqual([lines[0].cut, lines[0].damaged, samplesOf(lines).length], [true, true, 200]);
});

test("a capture with no samples exports in every format", async (t) => {
  const { file } = await knownCapture(t, 0, 0);
  for (const format of FORMATS)
    await clrlens("export", file, "--format", format, "-o", `${file}.${format}`);
  assert.deepEqual(JSON.parse(readFileSync(`${file}.speedscope`, "utf8")).profiles, []);
  assert.equal(JSON.parse(readFileSync(`${file}.chrome`, "utf8")).traceEvents.length, 1);
  assert.equal((await viewers.readPprof(`${file}.pprof`)).size, 0);
  assert.equal(await clrlens("export", `${file}.nettrace`, "--format", "collapsed"), "");
});

test("a failed or interrupted export leaves the earlier file, and no other", async (t) => {
  const { folder, file } = await knownCapture(t, 300, 200);
  const out = join(folder, "out");
  await clrlens("export", file, "--format", "collapsed", "-o", out);
  assert.equal(statSync(out).mode & 0o777, 0o600);
  const earlier = readFileSync(out, "utf8");
  const unchanged = () => {
    assert.deepEqual(readdirSync(folder).sort(), ["known.lens", "out"]);
    assert.equal(readFileSync(out, "utf8"), earlier);
  };
  const args = (format, path) => [
    "export",
    file,
    "--format",
    format,
    "--max-disk",
    "none",
    "-o",
    path,
  ];
  for (const format of FORMATS) {
    const result = await run(["prlimit", "--fsize=100", CLRLENS, ...args(format, out)]);
    assert.match(result.stderr, /cannot write .*out: File too large/, format);
    assert.equal(result.status, 1);
    unchanged();
  }
  await refuses(args("jsonl", "/dev/full"), 1, /disk is full/);

  const { child, done } = launch([CLRLENS, ...args("jsonl", out)]);
  await until("the export to begin", () =>
    readdirSync(folder).some((name) => name.startsWith(".") && statSync(join(folder, name)).size),
  );
  child.kill("SIGINT");
  assert.equal((await done).signal, "SIGINT");
  unchanged();
});
