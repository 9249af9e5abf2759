// The bridges that the whole process shares, beside Microsoft's own tracing clients.
import assert from "node:assert/strict";
import { join } from "node:path";
import { describe, test } from "node:test";
import { ROOT, RUNTIMES, launch, published, scratch, succeed, until } from "./harness.ts";
import { notesOf, startRecording, startTill } from "./till.ts";

const OURS = ["status", "log", "counter:Till.Meters/queue"];
const LOGGING = "Microsoft-Extensions-Logging";
const DIAGNOSTICS = "Microsoft-Diagnostics-DiagnosticSource";

const peer = (name) => join(ROOT, `build/peers/dotnet-${name}`);

/** The result stops it, and gives its file. */
function startCollecting(t, name, args) {
  const file = join(scratch(t), "out.nettrace");
  const { child, done } = launch([peer(name), "collect", "-o", file, ...args]);
  t.after(() => child.kill("SIGKILL"));
  return async () => {
    child.kill("SIGINT");
    await done;
    return file;
  };
}

/** `dotnet-counters monitor` needs a terminal, which it asks where the cursor is. */
function startMonitor(t, pid, options = "") {
  const command = `'${peer("counters")}' monitor -p ${pid} ${options} --counters 'Till.Meters[sales]'`;
  const { child, output, done } = launch(
    ["script", "-qfec", `stty cols 100 rows 30; exec ${command}`, "/dev/null"],
    { env: { TERM: "xterm" } },
  );
  t.after(() => child.kill("SIGKILL"));
  child.stdout.on("data", (text) => text.includes("\x1b[6n") && child.stdin.write("\x1b[1;1R"));
  const shows = (total) =>
    until(`dotnet-counters to show ${total}`, () => output.stdout.includes(`     ${total}  `));
  const stop = () => {
    child.stdin.write("q");
    return done;
  };
  return { shows, stop };
}

/** Starts both, each with filters of its own. `stop` gives what dotnet-trace got. */
async function startPeers(t, till) {
  const providers = [
    `${LOGGING}:4:5:FilterSpecs="Till.Audit:Debug"`,
    `${DIAGNOSTICS}:2:4:FilterAndPayloadSpecs="Till/Rang:-Number"`,
  ];
  const options = ["-p", till.pid, "--providers", providers.join(","), "--rundown", false];
  const stopTrace = startCollecting(t, "trace", options);
  const monitor = startMonitor(t, till.pid);
  await awaitBridges(till, "audit", "rang", "sales");
  const stop = async () => {
    const [file] = await Promise.all([stopTrace(), monitor.stop()]);
    const reader = published("trace-reader/TraceReader.dll");
    const { events } = JSON.parse(await succeed(["dotnet", reader, "--events", file]));
    return {
      logs: events.flatMap(({ payload }) => payload.FormattedMessage?.match(/^Audit.*/) ?? []),
      rings: events.filter(({ payload }) => payload.EventName === "Rang").length,
    };
  };
  return { showSales: monitor.shows, stop };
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

/** Waits for a value that is newer than this call. */
async function awaitMeter(recording) {
  const start = Date.now();
  await until("a Meter's value", async () => {
    const capture = await recording.soFar();
    return Date.parse(capture.header.start) + gauges(capture).at(-1)?.time_ns / 1e6 > start;
  });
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
    test(`.NET ${runtime}: one recording starts before them, and one after`, async (t) => {
      const till = await startTill(t, runtime);
      const earlier = await startRecording(t, till.pid, OURS);
      await act(till, 501);
      const peers = await startPeers(t, till);
      await awaitBridges(till, "audit", "rang", "cart", "status");
      await act(till, 502);
      await peers.showSales(7);
      const first = await earlier.finish();
      assertGot(first, [501, 502]);

      // For two of the bridges, the runtime leaves no way around this.
      const { audit, rang, sales } = await till.call("Listening");
      assert.deepEqual({ audit, rang, sales }, { audit: false, rang: false, sales: true });
      for (const bridge of ["status", "log"]) {
        assert.match(first.summary, new RegExp(`also uses the bridge for '${bridge}'`));
        assert.match(first.summary, new RegExp(`switches the bridge for '${bridge}' off for the`));
      }

      const later = await startRecording(t, till.pid, OURS);
      await act(till, 503);
      await peers.showSales(14);
      assert.deepEqual(await peers.stop(), { logs: ["Audit 502", "Audit 503"], rings: 2 });
      await awaitBridges(till, "cart", "status");
      await act(till, 504);
      await awaitMeter(later);
      assertGot(await later.finish(), [503, 504]);
      assert.ok(Object.values(await till.call("Listening")).every((on) => !on));
    });
  }

  test("a client that had the Meters first keeps its own period", async (t) => {
    const till = await startTill(t, 8);
    const monitor = startMonitor(t, till.pid, "--refresh-interval 2");
    await awaitBridges(till, "sales");
    const recording = await startRecording(t, till.pid, ["counter:Till.Meters"]);
    await till.call("Measure");
    await monitor.shows(7);
    const sales = (await recording.finish()).of("counter").filter((c) => /sales/.test(c.name));
    assert.equal(sales[0].value, 7 / 2);
  });

  const collect = (t, pid) =>
    startCollecting(t, "counters", ["-p", pid, "--counters", "Till.Meters"]);

  test("a client that has the Meters to itself is left alone, and waited for", async (t) => {
    const till = await startTill(t, 10);
    const stop = collect(t, till.pid);
    await awaitBridges(till, "sales");
    const recording = await startRecording(t, till.pid, ["counter:Till.Meters/queue"]);
    await until("the warning", () => /Meters to itself/.test(recording.output.stderr));
    assert.ok((await till.call("Listening")).sales);
    await stop();
    await awaitMeter(recording);
    await recording.finish();
  });

  test("one that comes later is refused, and is told of; an EventCounter holds none off", async (t) => {
    const till = await startTill(t, 10);
    const meter = await startRecording(t, till.pid, ["counter:Till.Meters/queue"]);
    const plain = await startRecording(t, till.pid, ["counter:Till-Events/drawers"]);
    collect(t, till.pid);
    await until("the note", async () => /refused Meters/.test(notesOf(await meter.soFar())));
    await awaitMeter(meter);
    await meter.finish();
    collect(t, till.pid);
    await awaitBridges(till, "sales");
    await plain.finish();
  });
});
