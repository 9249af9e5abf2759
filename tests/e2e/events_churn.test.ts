// A runtime never frees what a nettrace session kept for a thread that has ended.
import assert from "node:assert/strict";
import { test } from "node:test";
import { readEvents } from "./watching.ts";
import {
  assertEachThrewOnce,
  growthByChurn,
  startRecordingEvents,
  startWorkers,
} from "./workers.ts";

for (const runtime of ["6", "10.0.15"]) {
  test(`threads that throw and end do not grow the target, on ${runtime}`, async (t) => {
    const threads = 10_000;
    const growth = await growthByChurn(t, runtime, threads, 2500);
    // One session for all would keep 500 bytes of each, or more.
    assert.ok(growth < threads * 250, `the target grew by ${growth} bytes`);
  });
}

for (const runtime of ["8.0.0", "11.0.0"]) {
  test(`a repeated exception is counted right across sessions, on ${runtime}`, async (t) => {
    const target = await startWorkers(t, runtime);
    const finish = await startRecordingEvents(t, target.pid);
    await target.ask("repeat");
    const total = Number(await target.ask("churn 3000 1500"));
    const repeats = Number(await target.ask("rest"));
    const capture = await readEvents(await finish());
    await assertEachThrewOnce(capture.file, total);
    const again = capture.of("exception").filter(({ exception }) => exception.message === "again");
    assert.equal(again.length, repeats);
    assert.equal(again.at(-1).frames[0].name, "Workers.Program.Throw");
  });
}

test("the capture tells of events that the runtime dropped without counting", async (t) => {
  const target = await startWorkers(t, "10.0.15");
  const finish = await startRecordingEvents(t, target.pid);
  // A flood makes the buffer small, and then the threads do not fit.
  // They must come fast for that, so a moment's want of CPU time must not decide it.
  let thrown = 0;
  for (let round = 0; round < 4; round++) {
    thrown += Number(await target.ask("flood 1000"));
    thrown += Number(await target.ask("churn 600 5000"));
  }
  const capture = await readEvents(await finish());
  assert.ok(capture.of("exception").length < thrown, "the buffer did not come down");
  const notes = capture.of("note").map(({ text }) => text);
  assert.match(notes.join("\n"), /exceptions and GCs may be missing/);
});
