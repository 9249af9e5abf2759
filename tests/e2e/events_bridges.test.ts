// The bridges that the whole process shares, beside Microsoft's own tracing clients.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { ROOT, RUNTIMES, launch, published, scratch, sleep, succeed, until } from "./harness.ts";
import { sum } from "./samples.ts";
import { notesOf, startRecording, startTill } from "./till.ts";

const OURS = ["status", "log", "counter:Till.Meters/queue"];
const LOGGING = "Microsoft-Extensions-Logging";
const DIAGNOSTICS = "Microsoft-Diagnostics-DiagnosticSource";

function startPeer(t, name, args) {
  const file = join(scratch(t), name === "trace" ? "out.nettrace" : "out.csv");
  const peer = launch([join(ROOT, `build/peers/dotnet-${name}`), "collect", "-o", file, ...args]);
  t.after(() => peer.child.kill("SIGKILL"));
  return async () => {
    peer.child.kill("SIGINT");
    const { stdout, stderr } = await peer.done;
    return { file, output: stdout + stderr };
  };
}

/** Starts both, each with filters of its own. The result stops them, and gives what they got. */
async function startPeers(t, till) {
  const providers = [
    `${LOGGING}:4:5:FilterSpecs="Till.Audit:Debug"`,
    `${DIAGNOSTICS}:2:4:FilterAndPayloadSpecs="Till/Rang:-Number"`,
  ];
  const stops = [
    startPeer(t, "trace", ["-p", till.pid, "--providers", providers.join(","), "--rundown", false]),
    startPeer(t, "counters", ["-p", till.pid, "--counters", "Till.Meters[sales]"]),
  ];
  await awaitBridges(till, "audit", "rang", "sales");
  return async () => {
    const [trace, counters] = await Promise.all(stops.map((stop) => stop()));
    const reader = published("trace-reader/TraceReader.dll");
    const { events } = JSON.parse(await succeed(["dotnet", reader, "--events", trace.file]));
    const rows = readFileSync(counters.file, "utf8").split("\n");
    return {
      logs: events.flatMap(({ payload }) => payload.FormattedMessage?.match(/^Audit.*/) ?? []),
      rings: events.filter(({ payload }) => payload.EventName === "Rang").length,
      sales: sum(rows.flatMap((row) => (/,sales/.test(row) ? Number(row.split(",").at(-1)) : []))),
    };
  };
}

/** Waits until the bridges have settled with all of these switched on. */
async function awaitBridges(till, ...which) {
  let steady = 0;
  await until(`${which} to be on`, async () => {
    const on = await till.call("Listening");
    steady = which.every((name) => on[name]) ? steady + 1 : 0;
    return steady > 10;
  });
}

async function act(till, number) {
  await till.call("Log", number);
  await till.call("Measure");
  await till.get(`/status/${number}`);
}

const gauges = (capture) => capture.of("counter").filter((c) => c.name === "Till.Meters/queue");

/** Two more values mean that a whole period has been published to every client. */
async function awaitMeters(recording) {
  const count = async () => gauges(await recording.soFar()).length;
  await sleep(300);
  const before = await count();
  await until("a Meter's values", async () => (await count()) >= before + 2);
}

function assertGot(capture, numbers) {
  const carts = capture.of("log").filter((log) => log.category === "Till.Cart");
  assert.deepEqual(
    carts.map((log) => log.message),
    numbers.map((number) => `Cart ${number} is stuck`),
  );
  assert.deepEqual(
    capture.of("request").map((request) => request.status),
    numbers,
  );
}

describe("beside dotnet-trace and dotnet-counters", { concurrency: true }, () => {
  for (const runtime of RUNTIMES) {
    test(`.NET ${runtime}: they come and go while clrlens records`, async (t) => {
      const till = await startTill(t, runtime);
      const recording = await startRecording(t, till.pid, OURS);
      await act(till, 501);
      const stopPeers = await startPeers(t, till);
      await awaitBridges(till, "audit", "rang", "cart", "status");
      await act(till, 502);
      await awaitMeters(recording);
      assert.deepEqual(await stopPeers(), { logs: ["Audit 502"], rings: 1, sales: 7 });
      await awaitBridges(till, "cart", "status");
      await act(till, 503);
      await awaitMeters(recording);
      const capture = await recording.finish();
      assertGot(capture, [501, 502, 503]);
      assert.match(notesOf(capture), /also uses the bridge for 'status'/);
      assert.match(notesOf(capture), /also uses the bridge for 'log'/);
      assert.ok(Object.values(await till.call("Listening")).every((on) => !on));
    });

    test(`.NET ${runtime}: clrlens comes and goes while they record`, async (t) => {
      const till = await startTill(t, runtime);
      const stopPeers = await startPeers(t, till);
      await act(till, 501);
      const recording = await startRecording(t, till.pid, OURS);
      await act(till, 502);
      await awaitMeters(recording);
      const capture = await recording.finish();
      assertGot(capture, [502]);
      // The runtime leaves no way around this for two of the bridges.
      const { audit, rang, sales } = await till.call("Listening");
      assert.deepEqual({ audit, rang, sales }, { audit: false, rang: false, sales: true });
      assert.match(capture.summary, /switches the bridge for 'status' off for the other/);
      assert.match(capture.summary, /switches the bridge for 'log' off for the other/);
      assert.deepEqual(await stopPeers(), {
        logs: ["Audit 501", "Audit 502"],
        rings: 2,
        sales: 14,
      });
    });
  }
});

describe("Meters that cannot be shared", { concurrency: true }, () => {
  test("a client that has them to itself is left alone, and waited for", async (t) => {
    const till = await startTill(t, 10);
    const provider = "System.Diagnostics.Metrics:2:4:SessionId=mine;Metrics=Till.Meters\\sales";
    const stop = startPeer(t, "trace", ["-p", till.pid, "--providers", provider]);
    await awaitBridges(till, "sales");
    const recording = await startRecording(t, till.pid, ["counter:Till.Meters/queue"]);
    await until("the warning", () => /Meters to itself/.test(recording.output.stderr));
    assert.ok((await till.call("Listening")).sales);
    await stop();
    await awaitMeters(recording);
    await recording.finish();
  });

  test("a client that is refused for its other period is told of", async (t) => {
    const till = await startTill(t, 10);
    const recording = await startRecording(t, till.pid, ["counter:Till.Meters/queue"]);
    const args = ["-p", till.pid, "--counters", "Till.Meters", "--refresh-interval", 5];
    const stop = startPeer(t, "counters", args);
    await sleep(300);
    await until("the note", async () => /refused Meters/.test(notesOf(await recording.soFar())));
    await stop();
    await awaitMeters(recording);
    await recording.finish();
  });
});
