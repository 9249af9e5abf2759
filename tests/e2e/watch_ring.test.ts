// What is left of a ring that has wrapped.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { statSync } from "node:fs";
import { describe, test } from "node:test";
import { CLRLENS, clrlens, run, sleep, startScenario, until } from "./harness.ts";
import { assertNear, names, readCapture, share } from "./samples.ts";
import { on, pace, readEvents, startService, startWatch } from "./watching.ts";

const isIn = (sample, method) => names(sample.frames).includes(method);

/** Waits until this many times as much has been recorded as the ring holds. */
const awaitWraps = (watch, wraps) =>
  until(
    "the ring to wrap",
    async () => {
      await sleep(200);
      const { buffer, recorded_ns } = await watch.status();
      return buffer.wrapped && recorded_ns > wraps * buffer.span_ns;
    },
    60_000,
  );

async function readWhole(file, bufferSize) {
  const capture = await readCapture(file);
  const { header, of, samples } = capture;
  assert.ok(statSync(file).size < bufferSize + 2048);
  assert.ok(!header.cut && !header.damaged);
  assert.equal((await run([CLRLENS, "report", file, "--text"])).stderr, "");
  assert.ok(of("process")[0].name && of("thread").every((thread) => thread.name));
  assert.ok(samples[0].time_ns < 200e6);
  assert.ok(share(samples, (sample) => isIn(sample, "[unknown]")) < 0.01);
  const end = Date.parse(header.start) + header.duration_ns / 1e6;
  assertNear(end, statSync(file).mtimeMs - 1000, 1100, "the capture's end in UTC");
  return capture;
}

describe("a ring that has wrapped", { concurrency: true }, () => {
  test("shows a request that waits for a lock, and what the lock's owner did before", async (t) => {
    const service = await startService(t);
    const args = ["--buffer", "64KB", "--after", "300ms", ...on("request>2s")];
    const watch = await startWatch(t, [service.pid, ...args]);
    const stop = pace(service, () => `/slow/${randomBytes(36).toString("hex")}?ms=0`);
    await awaitWraps(watch, 1);
    await service.get("/restock?ms=60000");
    await sleep(300);
    service.begin("/checkout");
    const [file] = await watch.ended();
    await stop();

    const { of, samples, samplesOf } = await readWhole(file, 64 << 10);
    const [firing] = of("trigger");
    const request = of("request").find(({ path }) => path === "/checkout");
    assert.ok(request.unfinished && request.duration_ns > 2e9);
    assert.deepEqual([firing.tid, firing.time_ns], [request.tid, request.time_ns + 2e9]);
    assert.ok(of("request").length > 50);

    const during = ({ time_ns }) => time_ns > request.time_ns + 500e6 && time_ns < firing.time_ns;
    const waits = samples.filter((sample) => sample.tid === request.tid && during(sample));
    assert.ok(waits.length > 100);
    assert.ok(
      share(waits, (one) => one.wait === "lock" && isIn(one, "Incidents.Stock.Reserve")) > 0.9,
    );
    const owner = samplesOf("recount").filter((one) => isIn(one, "Incidents.Stock.Recount"));
    assert.ok(owner[0].time_ns < request.time_ns && owner.filter(during).length > 100);
    const finding = of("finding").find(({ kind }) => kind === "lock-contention");
    assert.deepEqual(finding.threads, [owner[0].tid, request.tid]);
  });

  test("many times holds a long GC and its lead-up", async (t) => {
    const service = await startService(t);
    const args = ["--buffer", "64KB", "--after", "700ms", ...on("gc-pause>500ms")];
    const watch = await startWatch(t, [service.pid, "--event", "Shop-Orders", ...args]);
    const stop = pace(
      service,
      () => `/order?total=1&customer=${randomBytes(1500).toString("hex")}`,
    );
    await awaitWraps(watch, 4);
    await stop();
    await service.get("/spin?ms=300");
    await service.get("/stall-gc?ms=800");

    const { of, samples } = await readWhole((await watch.ended())[0], 64 << 10);
    const gc = of("gc").find((one) => one.duration_ns > 700e6);
    assert.equal(gc.reason, "induced");
    assert.ok(samples.some((one) => one.time_ns < gc.time_ns && isIn(one, "Incidents.Load.Spin")));
  });

  test("still says why events are missing", async (t) => {
    const env = { DOTNET_EnableDiagnostics: "0" };
    const { pid } = await startScenario(t, 10, ["Idle", 1], { env });
    const watch = await startWatch(t, [pid, "--buffer", "64KB"]);
    for (let i = 0; i < 30; i++) {
      await clrlens("mark", randomBytes(3000).toString("base64"), "--name", watch.name);
    }
    await awaitWraps(watch, 1);
    const { of } = await readEvents(await watch.save());
    assert.ok(of("mark").length < 30);
    assert.ok(of("note").some((note) => note.text.includes("DOTNET_EnableDiagnostics")));
  });

  test("is saved while recording goes on, with no gap", async (t) => {
    const target = await startScenario(t, 10, ["Floods"]);
    const watch = await startWatch(t, [target.pid, "--event", "Flood", "--buffer", "1MB"]);
    const sent = target.ask("paced 1500");
    await Promise.all([watch.save(), sleep(300).then(watch.save), sleep(600).then(watch.save)]);
    const count = Number(await sent);
    const { of } = await readEvents(await watch.save());
    assert.deepEqual(
      of("event").map((event) => event.payload.number),
      [...Array(count).keys()],
    );
  });
});

test("a flood keeps the ring's limit, is counted, and does not hide the trigger", async (t) => {
  const target = await startScenario(t, 10, ["Floods"]);
  const trigger = on("event:Flood/Drop;.number=1000");
  const args = ["--event", "Flood", "--buffer", "1MB", "--count", "0", "--after", "1m"];
  const watch = await startWatch(t, [target.pid, ...args, ...trigger]);
  let sent = 0;
  const send = async (line) => (sent += Number(await target.ask(line)));
  await until("a capture", () => send("events 200").then(() => watch.output.stdout));
  const file = await watch.nextCapture();
  const { of } = await readEvents(file);
  assert.ok(statSync(file).size < (1 << 20) + 2048);
  assert.ok(of("event").some((event) => event.time_ns === of("trigger")[0].time_ns));
  assert.match(of("end")[0].text, /cut early/);

  // The runtime drops what a recorder that is held up leaves unread. The next event tells of it.
  watch.child.kill("SIGSTOP");
  await send("events 700");
  watch.child.kill("SIGCONT");
  await until("each event to be counted", async () => {
    await send("paced 1");
    await sleep(400);
    const { processes, lost, buffer } = await watch.status();
    const flood = processes[0].sources.find(({ name }) => name === "Flood");
    assert.ok(buffer.used_bytes <= 1 << 20);
    return flood.lost && flood.reported + flood.lost === sent && lost.events === flood.lost;
  });
});
