// Requests with their routes, trace ids and calls, from real servers.
import assert from "node:assert/strict";
import { once } from "node:events";
import { request } from "node:http";
import { connect } from "node:http2";
import { test } from "node:test";
import { RUNTIMES, until } from "./harness.ts";
import { names } from "./samples.ts";
import { INCIDENTS, SECRETS, startService } from "./service.ts";
import { startRecording, startTill } from "./till.ts";
import { AT_ONCE, on, readEvents, startWatch } from "./watching.ts";

const traceId = (digit) => `${digit}`.repeat(32);
const traced = (digit) => ({ traceparent: `00-${traceId(digit)}-00f067aa0ba902b7-01` });

/** A WebSocket frame, on which the server ends the connection. */
const EMPTY_MESSAGE = Buffer.from([0x81, 0x80, 0, 0, 0, 0]);

/** A client has its answer before the server has written its last event. */
const awaitEnd = (recording, what, isIt) =>
  until(what, async () =>
    (await recording.soFar()).of("request").some((one) => !one.unfinished && isIt(one)),
  );

/** Gives the socket once the server has accepted it. */
async function openWebSocket(t, till) {
  const headers = {
    Connection: "Upgrade",
    Upgrade: "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": Buffer.alloc(16).toString("base64"),
  };
  const [, socket] = await once(request(`${till.url}/hub`, { headers }).end(), "upgrade");
  socket.on("error", () => "the server was ended");
  t.after(() => socket.destroy());
  return socket;
}

/** Two requests overlap on one connection and take the same id. The first to begin ends first. */
async function overlapRenamed(t, till, recording) {
  const session = connect(till.http2Url).on("error", () => "the server was ended");
  t.after(() => session.destroy());
  const streams = [];
  for (const [digit, status] of [
    [2, 500],
    [3, 200],
  ]) {
    const path = `/echo?status=${status}`;
    streams.push(session.request({ ":method": "POST", ":path": path, ...traced(digit) }));
    await once(streams.at(-1), "response");
  }
  streams[0].resume().end();
  await awaitEnd(recording, "the first to end", (one) => one.trace_id === traceId(2));
  streams[1].resume().end();
}

for (const runtime of RUNTIMES) {
  test(`.NET ${runtime}: routes, trace ids, late failures, new ids and calls`, async (t) => {
    // Without a logger, the host makes no Activity of its own accord.
    const till = await startTill(t, runtime, { env: runtime === 9 ? { TILL_SLIM: "1" } : {} });
    const recording = await startRecording(t, till.pid, ["http"]);
    await fetch(`${till.url}/shelves/7/items/7`, { headers: traced(1) });
    await till.get("/shelves/top/items/tea");
    await fetch(`${till.url}/late`)
      .then((response) => response.text())
      .catch(() => "it breaks off");
    await till.get("/relay/2");
    (await openWebSocket(t, till)).resume().write(EMPTY_MESSAGE);
    await overlapRenamed(t, till, recording);
    await until("every request's end", async () => {
      const all = (await recording.soFar()).of("request");
      return all.filter((one) => !one.unfinished).length >= 9;
    });
    const capture = await recording.finish();

    const requests = capture.of("request");
    const marks = (one) => `${one.failed ? " failed" : ""}${one.stream ? " stream" : ""}`;
    assert.deepEqual(
      requests.map((one) => `${one.method} ${one.route} ${one.status}${marks(one)}`),
      [
        ...Array(2).fill("GET /shelves/{shelf}/items/{item} 200"),
        "GET /late 200 failed",
        "GET /relay/{count} 200",
        ...Array(2).fill("GET /status/{code} 204"),
        "GET /hub 101 stream",
        "POST /echo 500 failed",
        "POST /echo 200",
      ],
    );
    const [first, second] = requests.slice(-2);
    assert.deepEqual(
      [requests[0], first, second].map((one) => one.trace_id),
      [1, 2, 3].map(traceId),
    );
    assert.ok(first.time_ns + first.duration_ns < second.time_ns + second.duration_ns);
    assert.match(capture.summary, /^ +1 +1 .* GET \/late$/m);

    const calls = capture.of("http");
    assert.deepEqual(
      calls.map((call) => [call.request, call.text, call.status]),
      Array(2).fill([requests[3].id, `GET ${till.url}/status/204`, 204]),
    );
    // The first call may have waited for its handler to be set up.
    assert.ok(names(calls[1].frames).includes("Events.Endpoints.RelayAsync"));
  });
}

test("an idle WebSocket is no slow request, and one that began after it is", async (t) => {
  const till = await startTill(t, 10);
  const watch = await startWatch(t, [till.pid, ...AT_ONCE, ...on("request>1s")]);
  await openWebSocket(t, till);
  till.get("/wait/600000", "POST").catch(() => "it is never answered");
  const { of } = await readEvents(await watch.nextCapture());
  assert.match(of("trigger")[0].detail, /^POST \/wait\/600000 has run for/);
  assert.deepEqual(
    of("request").map((one) => [one.route, one.stream]),
    [
      ["/hub", true],
      ["/wait/{ms}", undefined],
    ],
  );
});

test("on the realistic service, commands are tied to requests, and N+1 is found", async (t) => {
  const service = await startService(t);
  const recording = await startRecording(t, service.pid, ["sql", "http", "log"]);
  const visit = async (kind, path) => {
    const isIt = (one) => `${one.method} ${one.path}` === path && !one.unfinished;
    const ended = async () => (await recording.soFar()).of("request").filter(isIt);
    const before = (await ended()).length;
    await service.visit(kind);
    await until(`the end of ${path}`, async () => (await ended()).length > before);
    return (await ended()).at(-1);
  };
  const checkout = await visit("checkout", "POST /orders");
  // This one also sends a command through Npgsql alone.
  await service.fault("leaked-connections");
  const healthy = await visit("orders", "GET /orders");
  await service.mend("leaked-connections");
  await service.fault("n-plus-one");
  const sick = await visit("orders", "GET /orders");
  const capture = await recording.finish();

  // Whether a request has to open a connection depends on what the pool holds.
  const sent = (type, by) =>
    capture
      .of(type)
      .filter((call) => call.request === by.id && !call.text.startsWith("(Npgsql connecting"))
      .map((call) => call.text);
  assert.deepEqual(
    sent("http", checkout).map((text) => text.replace(/http:..[^/]*/, "")),
    ["POST /store.Inventory/Reserve", "GET /quote"],
  );
  assert.match(sent("sql", checkout).join("\n"), /^INSERT INTO "Orders" .* \(@p0, @p1\)/m);
  assert.equal(sent("sql", healthy).length, 2);
  assert.equal(sent("sql", healthy)[0], 'SELECT count(*) FROM "Orders"');
  assert.equal(sent("sql", sick).length, 21);
  assert.ok(!JSON.stringify(capture.of("http")).includes(SECRETS.apiKey));

  // A crowded machine may add a finding of its own.
  const findings = capture.of("finding").filter(({ kind }) => kind === "repeated-query");
  assert.deepEqual(
    findings.map(({ summary, method, time_ns }) => [summary, method, time_ns]),
    [
      [
        "GET /orders sent the same query 20 times in one request (N+1).",
        INCIDENTS["n-plus-one"][1],
        sick.time_ns,
      ],
    ],
  );
  assert.match(capture.summary, /Nothing came for 'log': .* as with UseSerilog/);

  const watch = await startWatch(t, [service.pid, ...AT_ONCE, ...on("repeated-query")]);
  await service.visit("orders");
  await watch.says(/'repeated-query' fired: GET \/orders sent the same query 20 times/);
});
