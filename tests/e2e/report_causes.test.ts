// Real trouble, recorded and then opened in Chromium: the cause is on screen within three clicks.
import assert from "node:assert/strict";
import { join } from "node:path";
import { after, test } from "node:test";
import { copied, expectCounted, expectOnScreen, launchBrowser, openReport } from "./browser.ts";
import {
  CLRLENS,
  clrlens,
  launch,
  published,
  scratch,
  sleep,
  stacksOf,
  startScenario,
  startTarget,
  until,
} from "./harness.ts";

const browser = await launchBrowser();
after(() => browser.close());

/** Records a scenario once `stacks` sees its finding, and opens the page that `record` wrote. */
async function reportOn(t, scenario, kind) {
  const { pid, child } = await startScenario(t, 10, scenario);
  await until(kind, async () => (await stacksOf(pid)).findings.some((f) => f.kind === kind));
  const folder = scratch(t);
  const summary = await clrlens("record", pid, "--duration", "2s", "-o", join(folder, "app.lens"));
  child.kill("SIGKILL");
  const page = await openReport(t, browser, join(folder, "app.html"));
  return { page, summary, details: page.getByRole("complementary") };
}

test("a deadlock: one click shows who waits for whom, and on which line", async (t) => {
  const { page, summary, details } = await reportOn(t, ["Deadlock"], "deadlock");
  assert.match(summary, /deadlock, for \d.*: 2 threads/);
  assert.match(summary, /Where threads waited.*\n.*\n.* 3 +lock +Scenarios\.Deadlock\.Transfer/);

  await page.getByRole("button", { name: /^Deadlock/ }).click();
  await expectCounted(page, /of wall time .* in 2 threads/);
  await expectOnScreen(details.getByText(/"cycle-0".*waits for.*held by.*"cycle-1"/));
  await expectOnScreen(details.getByText(/"cycle-1".*waits for.*held by.*"cycle-0"/));
  await expectOnScreen(details.getByRole("button", { name: /^Deadlock\.Transfer.*Hangs\.cs:\d+/ }));
});

test("the summary of a busy process that also hangs has its hot methods and its waits", async (t) => {
  const { pid } = await startScenario(t, 10, ["BusyDeadlock"]);
  await until("the deadlock", async () => (await stacksOf(pid)).findings[0]?.kind === "deadlock");
  const file = join(scratch(t), "app.lens");
  const summary = await clrlens("record", pid, "--duration", "1s", "--no-report", "-o", file);
  assert.match(summary, /^Hottest methods/m);
  assert.match(summary, /Where threads waited.*\n.*\n.* 3 +lock +Scenarios\.Deadlock\.Transfer/);
});

test("a hot method: it is on screen at once, and one click shows its line and caller", async (t) => {
  const { page, summary, details } = await reportOn(t, ["Busy", 20], "busy-thread");
  const hottest = page.getByRole("region", { name: "Hottest methods" }).getByRole("button").first();
  await expectOnScreen(hottest);
  const [, share] = (await hottest.textContent()).match(/^Scenarios\.Busy\.Heavy([\d.]+)%$/);
  const [, printed] = summary.match(/([\d.]+)% +[\d.]+% +Scenarios\.Busy\.Heavy/);
  assert.ok(Math.abs(share - printed) < 0.11 && Math.abs(share - 75) < 15, `${share}, ${printed}`);

  await hottest.click();
  await expectOnScreen(details.getByRole("region", { name: "Lines" }).getByText(/Busy\.cs:\d+/));
  await expectOnScreen(details.getByRole("region", { name: "Callers" }).getByText("Busy.Work"));

  // The runtime's unnamed frames are folded away until they are asked for.
  const twoUnnamed = /libcoreclr\.so\+0x\w+;libcoreclr\.so\+0x/;
  const stacks = () => copied(page, page.locator("footer button").last());
  assert.match(await stacks(), /StartCallback;.*Busy\.Heavy/);
  assert.doesNotMatch(await stacks(), twoUnnamed);
  await page.getByLabel("Fold frames").selectOption("none");
  assert.match(await stacks(), twoUnnamed);
});

test("a GC stall: one click shows the thread that holds it up, and where", async (t) => {
  const { page, details } = await reportOn(t, ["GcStall"], "gc-stall");
  await page.getByRole("button", { name: /^GC stall/ }).click();
  const culprit = details.locator(".stack").first();
  await expectOnScreen(culprit.getByText(/^culprit/));
  await expectOnScreen(culprit.getByText("GcStall.CallWithoutTransition"));
  assert.match(await page.locator(".tracks").innerText(), /GC pauses\s+(9\d|100)\.\d% paused/);
});

test("a slow request: the page opens at its wait, and one click shows the lock's owner", async (t) => {
  const { pid, ready } = await startTarget(t, ["dotnet", published("incidents/Incidents.dll")]);
  const get = (path) => fetch(ready.split(" ")[1] + path);
  await get("/checkout");
  const trigger = ["--on", "request>1s:checkout", "--after", "500ms", "-o", scratch(t)];
  const watch = launch([CLRLENS, "watch", pid, ...trigger]);
  await until("armed", () => watch.output.stderr.includes("armed"));
  await get("/restock?ms=2200");
  await sleep(200);
  await get("/checkout");
  const [, html] = (await watch.done).stdout.match(/^Report: +(.*)$/m);

  const page = await openReport(t, browser, html);
  const details = page.getByRole("complementary");
  await expectOnScreen(details.getByRole("button", { name: "Select GET /checkout" }));
  await expectOnScreen(details.getByRole("button", { name: /^Stock\.Reserve.*Incidents\.cs:\d+/ }));
  await details.getByRole("button", { name: "Lock contention" }).click();
  await expectOnScreen(details.getByText(/Stock\.Recount/));
});
