// --event alloc, against what the target itself counts. bench/allocations.ts has the exact errors.
import assert from "node:assert/strict";
import { join } from "node:path";
import { after, test } from "node:test";
import { startAllocator } from "./allocating.ts";
import { details, expectCounted, launchBrowser, openReport, tab, tableRows } from "./browser.ts";
import { ROOT, clrlens, refuses, scratch, until } from "./harness.ts";
import { assertNear, sum } from "./samples.ts";
import { startRecording } from "./till.ts";
import { folded, frameNames, pprof, readCollapsed, tally } from "./viewers.ts";

const browser = await launchBrowser();
after(() => browser.close());

const MAKERS = {
  "Mill.Order": "MakeOrder",
  "Mill.Box<System.Decimal>": "MakeBox",
  "System.String": "MakeText",
  "System.Byte[]": "MakeBuffer",
};

async function recordMix(t, runtime) {
  const target = await startAllocator(t, runtime);
  const recording = await startRecording(t, target.pid, ["alloc"]);
  const truth = await target.call("mix 800");
  const capture = await recording.finish();
  for (const [type, maker] of Object.entries(MAKERS)) {
    const own = capture
      .of("alloc")
      .filter((one) => one.name === type && frameNames(one).includes(`Mill.Program.${maker}`));
    // This is ten standard errors.
    assertNear(sum(own.map((one) => one.bytes)), truth[type], truth[type] / 4, type);
    assert.ok(own.every((one) => one.tid === target.pid && one.heap === "small"));
  }
  const orders = capture.of("alloc").filter((one) => one.name === "Mill.Order");
  assertNear(
    sum(orders.map((one) => one.bytes)) / sum(orders.map((one) => one.objects)),
    40,
    1,
    "size",
  );
  assert.match(capture.summary, /^Allocations: about \d+ MB/m);
  assert.match(capture.summary, /% +\d+ MB +\d+ {2}Mill\.Order$/m);
  assert.match(capture.summary, /MB {2}Mill\.Program\.MakeText {2}\(100% System\.String\)$/m);
  return capture;
}

test("bytes by type and method on .NET 8", (t) => recordMix(t, "8.0.22").then(() => {}));

test("bytes by type and method on .NET 10, and the same in every view", async (t) => {
  const capture = await recordMix(t, "10.0.15");
  const records = capture.of("alloc");
  const total = sum(records.map((one) => one.bytes));
  const exported = (format, ...more) =>
    clrlens("export", capture.file, "--mode", "alloc", "--format", format, ...more);
  const stacks = (one) => [
    `new ${one.name}`,
    ...frameNames(one).filter((name) => name !== "[unknown]"),
  ];
  const collapsed = [...readCollapsed(await exported("collapsed"))];
  assert.deepEqual(
    tally(collapsed.map(([stack, bytes]) => [stack.replaceAll("[unknown];", ""), bytes])),
    tally(records.map((one) => [folded(stacks(one)), one.bytes])),
  );
  const { profiles } = JSON.parse(await exported("speedscope"));
  assert.ok(profiles.every(({ unit }) => unit === "bytes"));
  assert.equal(sum(profiles.flatMap(({ weights }) => weights)), total);
  const profile = join(scratch(t), "alloc.pprof");
  await exported("pprof", "-o", profile);
  const top = await pprof(profile, "-top", "-unit=B");
  assert.match(top, new RegExp(`Type: alloc_space[^]* of ${total}B total[^]*new Mill.Order`));
  assert.match(await clrlens("report", capture.file, "--text"), /^Methods that allocate most/m);

  const html = join(scratch(t), "report.html");
  await clrlens("report", capture.file, "--baseline", capture.file, "-o", html);
  const page = await openReport(t, browser, html);
  await page.getByText("Allocations", { exact: true }).click();
  await expectCounted(page, new RegExp(`About ${Math.round(total / 2 ** 20)} MB allocated`));
  assert.match(await details(page).innerText(), /Nothing differs[^]*Order[^]*MakeOrder/);
  await tab(page, "Methods");
  assert.match((await tableRows(page)).join("\n"), /\d+ MB.*Order/);
});

test("an export that cannot count bytes says why", async () => {
  const file = join(ROOT, "tests/captures/version-1.lens");
  const args = (format) => ["export", file, "--mode", "alloc", "--format", format];
  for (const format of ["chrome", "nettrace"])
    await refuses(args(format), 2, /cannot weigh them in bytes/);
  await refuses(args("collapsed"), 1, /holds no allocations; record with --event alloc/);
});

test("gc-heavy names the large objects and their line", async (t) => {
  const target = await startAllocator(t, "10.0.15");
  const recording = await startRecording(t, target.pid, ["alloc"]);
  await target.call("large");
  const line =
    /large objects are System\.Int64\[\], in Mill\.Program\.MakeLarge \(Program\.cs:\d+\)/;
  const isNamed = ({ kind, evidence }) => kind === "gc-heavy" && line.test(evidence.join("\n"));
  await until(
    "the finding",
    async () => (await recording.soFar()).of("finding").some(isNamed),
    60_000,
  );
  assert.match(
    (await recording.finish()).summary,
    /Int64\[\] {2}\(100% on the large object heap\)/,
  );
});
