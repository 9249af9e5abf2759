// Each source of events, against what the target itself did and what TraceEvent saw of it.
import assert from "node:assert/strict";
import { join } from "node:path";
import { describe, test } from "node:test";
import { RUNTIMES, clrlens, published, refuses, scratch, succeed, until } from "./harness.ts";
import { assertNear, names, sum } from "./samples.ts";
import { SMALL_GEN0, notesOf, startRecording, startTill } from "./till.ts";

const HOSTILE = '</script><img src=x onerror=alert(1)>\u001b[2J"\u{1F600}';
const REASONS = {
  AllocSmall: "allocation",
  AllocLarge: "large-allocation",
  Induced: "induced",
  InducedNotForced: "induced",
};

/** The runtime also writes a trace of its own, for TraceEvent to read once it has exited. */
async function startTraced(t, runtime, env) {
  const file = join(scratch(t), "own.nettrace");
  const till = await startTill(t, runtime, {
    env: {
      ...env,
      ...SMALL_GEN0,
      DOTNET_EnableEventPipe: "1",
      DOTNET_EventPipeRundown: "0",
      DOTNET_EventPipeOutputPath: file,
      DOTNET_EventPipeConfig: "Microsoft-Windows-DotNETRuntime:0x8001:4,Till-Events:0xc:4",
    },
  });
  const traceEvent = async () => {
    till.child.stdin.end();
    await till.done;
    const reader = published("trace-reader/TraceReader.dll");
    return JSON.parse(await succeed(["dotnet", reader, "--events", file]));
  };
  return { ...till, traceEvent };
}

function checkGcs(capture, theirs, before, after) {
  // A GC that comes while the events are being switched on is seen only by polling.
  const all = capture.of("gc");
  const pauses = all.slice(all.findIndex(({ number }) => number));
  const exact = pauses.filter((pause) => pause.number);
  for (const [i, pause] of pauses.slice(1).entries()) {
    assert.ok(pause.time_ns >= pauses[i].time_ns + pauses[i].duration_ns, "a pause counted twice");
  }
  assert.deepEqual(pauses, exact);
  // DATAS pauses to change the number of heaps, which is no GC.
  const isBetween = ({ number }) => number > before.count && number <= after.count;
  const collections = exact.filter((pause) => pause.reason !== "heap-count").filter(isBetween);
  const expected = theirs.filter(isBetween);
  assert.equal(expected.length, after.count - before.count);
  const facts = ({ number, generation, blocking }, reason) =>
    `${number} gen${generation} ${blocking ? "blocking" : "background"} ${reason}`;
  assert.deepEqual(
    [...new Set(collections.map((gc) => facts(gc, gc.reason)))].sort(),
    expected.map((gc) => facts(gc, REASONS[gc.reason])).sort(),
  );
  assert.ok(exact.some((gc) => !gc.blocking) && exact.some((gc) => gc.reason === "allocation"));
  // Each session stamps an event itself, and the thread can lose its CPU between the two.
  const gaps = collections.map(
    (gc) => gc.duration_ns - theirs.find((t) => t.number === gc.number).pauseNs,
  );
  assertNear(gaps.sort((a, b) => a - b)[gaps.length >> 1], 0, 20e3, "from TraceEvent's pause");
  assert.ok(sum(exact.map((gc) => gc.duration_ns)) >= 0.9 * (after.pauseNs - before.pauseNs));
  assert.ok(capture.of("counter").some(({ name, value }) => name === "gc-heap" && value > 1e5));
}

function checkExceptions(capture, theirs) {
  const thrown = capture.of("exception");
  assert.deepEqual(
    thrown.map(({ tid, exception }) => ({ tid, ...exception })),
    theirs.slice(-thrown.length),
  );
  const [shallow, deep, ...others] = thrown;
  assert.deepEqual(shallow.exception, {
    type: "System.InvalidOperationException",
    message: HOSTILE,
  });
  assert.deepEqual(names(shallow.frames).slice(0, 4), [
    ...Array(3).fill("Events.Commands.Fail"),
    "Events.Commands.Throw",
  ]);
  assert.match(shallow.frames[0].file, /Commands\.cs$/);
  assert.deepEqual(names(deep.frames).slice(-2), ["Events.Commands.Fail", "[truncated]"]);
  assert.ok(others.some(({ exception }) => exception.type === "System.NotSupportedException"));
  assert.ok(thrown.every(({ frames }) => !names(frames).includes("[unknown]")));
}

function checkRequests(capture, waitedMs) {
  const requests = capture.of("request");
  assert.deepEqual(
    requests.map((r) => `${r.method} ${r.path} ${r.unfinished ? "in flight" : r.status}`),
    [
      "GET /status/204 204",
      "GET /status/503 503",
      "GET /missing 404",
      "GET /throw 500",
      "GET /renamed 202",
      "POST /wait/300 200",
      "POST /wait/60000 in flight",
    ],
  );
  const duration = requests.at(-2).duration_ns / 1e6;
  assert.ok(duration >= 295 && duration <= waitedMs + 100, `${duration} ms`);
}

function checkEvents(capture, theirs) {
  const events = capture.of("event");
  const payloads = (name) => events.flatMap((event) => (event.name === name ? event.payload : []));
  const asText = (payload) =>
    Object.fromEntries(Object.entries(payload).map(([key, value]) => [key, String(value)]));
  const told = (event) => event.provider === "Till-Events" && [1, 2].includes(event.id);
  assert.deepEqual(
    events.filter(told).map((event) => [event.tid, asText(event.payload)]),
    theirs.filter(told).map((event) => [event.tid, event.payload]),
  );
  assert.deepEqual(payloads("Sold")[1], { item: HOSTILE, count: 40 });
  assert.deepEqual(payloads("Kinds"), [
    {
      flag: true,
      small: -5,
      least: "-9223372036854775808",
      most: "18446744073709551615",
      tenth: 0.1,
      nothing: "NaN",
      letter: "é",
      id: "00112233-4455-6677-8899-aabbccddeeff",
      when: "2024-02-29T01:02:03.0000000Z",
    },
  ]);
  assert.deepEqual(payloads("Nested"), [{ paid: true, buyer: { name: "Ann", age: 41 } }]);
  assert.deepEqual(payloads("Lists"), [{ sizes: [3, 4], none: [], last: "end" }]);
  const failed = events.find((event) => event.name === "Failed");
  assert.deepEqual([failed.level, failed.keywords], ["error", "0x8"]);
  assert.ok(names(failed.frames).slice(0, 2).includes("Events.Commands.Write"));
}

function checkCounters(capture) {
  const series = (name, tags = undefined) =>
    capture.of("counter").filter((counter) => counter.name === name && counter.tags === tags);
  const values = (...which) => series(...which).map((counter) => counter.value);
  assert.deepEqual([...new Set(values("Till-Events/drawers"))], [3]);
  assert.deepEqual([...new Set(values("Till.Meters/queue"))], [17]);
  assert.equal(sum(values("Till.Meters/sales", "shop=north")), 7);
  assert.equal(series("Till.Meters/sales", "shop=north")[0].unit, "items");
  assertNear(values("Till.Meters/latency", "quantile=0.5")[0], 64, 0.1, "median");
  assert.deepEqual(values("Till.Meters/stock"), []);
  assert.ok(values("System.Runtime/working-set")[0] > 20);
  assert.match(capture.summary, /\nCounters\n[^]*\n +3 +3 +3 +Till-Events\/drawers/);
}

async function checkChrome(capture) {
  const { traceEvents } = JSON.parse(await clrlens("export", capture.file, "--format", "chrome"));
  const of = (cat, ph) => traceEvents.filter((event) => event.cat === cat && event.ph === ph);
  for (const [type, phase] of Object.entries({ gc: "X", exception: "i", request: "b", log: "i" })) {
    assert.equal(of(type, phase).length, capture.of(type).length, type);
  }
  assert.equal(of("event", "i").length, capture.of("event").length);
  assert.equal(of("request", "e").at(-2).name, "POST /wait/300");
  assert.equal(of("exception", "i")[0].args.exception.message, HOSTILE);
  assert.ok(of("counter", "C").some(({ name }) => name === "Till.Meters/sales shop=north"));
}

describe("every source", { concurrency: true }, () => {
  for (const runtime of RUNTIMES) {
    const server = runtime === 9;
    test(`.NET ${runtime}, ${server ? "Server" : "Workstation"} GC`, async (t) => {
      const till = await startTraced(t, runtime, { DOTNET_gcServer: String(Number(server)) });
      const recording = await startRecording(t, till.pid, [
        ...["status", "log", "counters", "Till-Events", "Till-Lists::verbose"],
        ...["queue", "sales", "latency"].map((name) => `counter:Till.Meters/${name}`),
        ...["counter:Till-Events/drawers", "counter:Till.Meters/typo", "Till-Typo"],
      ]);
      const before = await till.call("Collections");
      for (const command of ["Measure", "Throw 2", "Throw 150", "Write", "Log 7"]) {
        await till.call(command);
      }
      for (const path of ["/status/204", "/status/503", "/missing", "/throw", "/renamed"]) {
        await till.get(path);
      }
      const start = performance.now();
      await till.get("/wait/300", "POST");
      const waitedMs = performance.now() - start;
      till.get("/wait/60000", "POST").catch(() => "it is never answered");
      await till.call("Allocate 15");
      await till.call("Collect");
      await until("the counters", async () => {
        const seen = names((await recording.soFar()).of("counter"));
        return seen.includes("Till.Meters/sales") && seen.includes("Till-Events/drawers");
      });
      const capture = await recording.finish();
      const after = await till.call("Collections");
      const theirs = await till.traceEvent();

      assert.deepEqual(capture.of("lost"), []);
      await t.test("GCs", () => checkGcs(capture, theirs.gcs, before, after));
      await t.test("exceptions", () => checkExceptions(capture, theirs.exceptions));
      await t.test("requests", () => checkRequests(capture, waitedMs));
      await t.test("an EventSource", () => checkEvents(capture, theirs.events));
      await t.test("counters and Meters", () => checkCounters(capture));
      await t.test("in the chrome format", () => checkChrome(capture));
      await t.test("logs, as far as the application's filters allow", () => {
        const logs = capture.of("log").filter((log) => log.category.startsWith("Till"));
        assert.deepEqual(
          logs.map((log) => [log.level, log.category, log.message, log.frames[0].name]),
          [["warning", "Till.Cart", "Cart 7 is stuck", "Events.Commands.Log"]],
        );
      });
      await t.test("what never reported is named", () => {
        const silent = [...capture.summary.matchAll(/Nothing came for '(.*?)'/g)];
        assert.deepEqual(
          silent.map((match) => match[1]),
          ["Till-Typo", "Till.Meters/typo"],
        );
      });
    });
  }
});

describe("a spec chooses", { concurrency: true }, () => {
  for (const runtime of RUNTIMES) {
    test(`.NET ${runtime}`, async (t) => {
      const till = await startTill(t, runtime);
      const cases = [
        [["Till-Events;level=error"], ["Failed"]],
        [["Till-Events:0x4:4"], ["Sold", "Sold", "OrderStart", "PayStart", "PayStop", "OrderStop"]],
        [["Till-Events/Sold;.count>=3;.item~SCRIPT"], ["Sold"]],
        [["Till-Events/Nested;.buyer.age=41", "Till-Events/Failed;.reason!=jam"], ["Nested"]],
        [["Till-Events;over=200ms"], ["Order"]],
        // The one that is asked not to block. A depth would not do, since the GC may raise it.
        [["microsoft-windows-dotnetruntime/GCStart;.Reason=7"], ["GCStart"]],
      ];
      const recordings = await Promise.all(
        cases.map(([specs]) => startRecording(t, till.pid, ["none", ...specs])),
      );
      for (const command of ["Write", "Pair 250", "Collect", "Throw 0"]) await till.call(command);
      const captures = await Promise.all(recordings.map((recording) => recording.finish()));
      for (const [i, capture] of captures.entries()) {
        assert.deepEqual(names(capture.of("event")), cases[i][1], cases[i][0].join(" "));
        assert.deepEqual(capture.of("exception"), []);
        assert.doesNotMatch(notesOf(capture), /Nothing came|cannot/);
      }
      const [pair] = captures[4].of("event");
      assert.deepEqual(pair.payload, { size: 250, result: "shipped" });
      assert.ok(pair.duration_ns >= 245e6 && !pair.unfinished);
    });
  }
});

test("a bad spec is refused, with its place and an example", async () => {
  for (const [spec, message] of [
    ["Till-Events;level=loud", /at character 13: 'loud' is not a level; write critical/],
    ["Till-Events:xyz", /at character 13: 'xyz' is not a set of keywords.*0x4/],
    ["Till-Events;count>3", /a field after a dot, like \.count>3/],
    ["Till-Events;.count>many", /> needs a number/],
    ["Till-Events;.item~(", /at character 13/],
    ["Till-Events;over=5", /needs a unit/],
    ["A,B", /one provider/],
    ["", /one provider/],
    ["counter:Till.Meters/", /write PROVIDER\/NAME/],
    ["Microsoft-Windows-DotNETRuntime", /would force a GC and dump the heap/],
  ]) {
    await refuses(["record", "--event", spec, "--", "true"], 2, message);
  }
});
