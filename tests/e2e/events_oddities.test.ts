// Where the runtime's events say too little, or too much, to be taken as they come.
import assert from "node:assert/strict";
import { test } from "node:test";
import { RUNTIMES, until } from "./harness.ts";
import { notesOf, startRecording, startTill } from "./till.ts";

for (const runtime of RUNTIMES) {
  test(`.NET ${runtime}: rethrows, and fields that the runtime describes badly`, async (t) => {
    const till = await startTill(t, runtime);
    const specs = ["Till-Odd;.total>1000", "Till-Lists;.time>1", "log"];
    const recording = await startRecording(t, till.pid, specs);
    await till.call("Rethrow 3");
    await till.call("WriteOdd");
    await until("the warning", () => /fields of the event Timed/.test(recording.output.stderr));
    const capture = await recording.finish();

    const [thrown, ...rethrown] = capture.of("exception");
    assert.deepEqual([thrown.rethrown, thrown.exception.message], [undefined, ""]);
    // From .NET 9 on, `throw;` has no event.
    assert.deepEqual(
      rethrown.map((each) => each.rethrown),
      Array(runtime === 8 ? 4 : 3).fill(true),
    );
    assert.match(capture.summary, /Exceptions: 1 thrown, not counting rethrows/);
    assert.match(capture.summary, / 1 .*OutOfStockException in .*PassOnAsync \([34] rethrows\)/);

    assert.deepEqual(
      capture.of("event").map(({ name, payload }) => [name, payload]),
      [
        ["Placed", { total: 1500, size: 1, count: 7, paid: true, item: "tea" }],
        ["Scanned", { total: 1500, code: "0102", item: "tea" }],
        ["Waited", { total: 1500, time: 2, item: "tea" }],
      ],
    );
    assert.match(notesOf(capture), /'Till-Odd;.total>1000': .* event Timed/);
    assert.doesNotMatch(notesOf(capture), /EventSource logger/);
  });
}

test("an application with no EventSource logger is told so", async (t) => {
  const till = await startTill(t, 10, { env: { TILL_SLIM: "1" } });
  const recording = await startRecording(t, till.pid, ["log"]);
  await until("the cause", () => /has no EventSource logger/.test(recording.output.stderr));
  assert.match((await recording.finish()).summary, /Have it call AddEventSourceLogger/);
});
