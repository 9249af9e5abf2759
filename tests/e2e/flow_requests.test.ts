// `flow` on a web service: handlers that generated code has inlined, and --request.
import assert from "node:assert/strict";
import { connect } from "node:http2";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { deskClient, deskCommand, startDesk } from "./desk.ts";
import {
  assertWellFormed,
  outline,
  readFlow,
  startCalls,
  startFlow,
  UNLIMITED,
} from "./flowing.ts";
import { CLRLENS, refuses, startTarget, until } from "./harness.ts";

const ENDPOINTS = ["static", "lambda", "filtered", "wrapped", "action", "async", "async-action"];

for (const runtime of [8, 10, 11]) {
  test(`.NET ${runtime}: small handlers that have already served a request are traced`, async (t) => {
    const desk = await startDesk(t, runtime);
    const visitAll = async () => {
      for (const [id, name] of ENDPOINTS.entries())
        assert.equal(await desk.send(`/${name}/${id}?unused=x`), `${id + 1}`);
      assert.equal(await desk.send("/body", "POST", { id: 7 }), "8");
    };
    await visitAll();
    for (let run = 0; run < 2; run++) {
      const flow = await startFlow(t, [desk.pid, "--json", ...UNLIMITED]);
      await visitAll();
      const { calls, stderr } = readFlow(await flow.stop());
      const handlers = calls.filter(({ args }) => "id" in args || "basket" in args);
      handlers.sort((a, b) => a.result - b.result);
      assert.deepEqual(
        handlers.map(({ args, result }) => [args.id ?? args.basket.Id, args.unused, result]),
        [...ENDPOINTS, "body"].map((name, id) => [
          id,
          /async/.test(name) ? "x" : undefined,
          id + 1,
        ]),
      );
      assert.doesNotMatch(stderr, /could not|not traced/);
      await desk.send("/collect"); // This frees the generated code that was replaced.
    }
    await visitAll();
  });
}

test(".NET 11: precompiled async methods of an edited module can still suspend", async (t) => {
  const desk = await startDesk(t, 11);
  const flow = await startFlow(t, [desk.pid, "--filter", "Function == Handlers.Step"]);
  for (let i = 0; i < 40; i++) assert.equal(await desk.send("/async-action/6"), "7");
  assert.equal((await flow.stop()).status, 0);
});

const following = (t, { pid }, regex) =>
  startFlow(t, [pid, "--json", "--request", regex, ...UNLIMITED]);

/** A request ends a moment after its answer has been sent. */
async function stopAfter(flow, count) {
  const ended = () => flow.output.stdout.split('"method":"Http.Request"').length - 1;
  await until("the requests to end", () => ended() >= count);
  return readFlow(await flow.stop());
}

const CHECKOUT = "Http.Request(CheckOutAsync(Step LaterAsync) CheckOutAsync.lambda#0(Step))";

for (const runtime of [8, 10, 11]) {
  test(`.NET ${runtime}: --request follows its requests among others, on shared connections`, async (t) => {
    const desk = await startDesk(t, runtime);
    const session = connect(desk.http2Url);
    t.after(() => session.destroy());
    session.on("error", () => {}); // The server may end first.
    const sendHttp2 = (path, method) =>
      text(session.request({ ":path": path, ":method": method }).end());
    const methodOf = (id) => (id % 3 ? "GET" : "POST");
    const checkOut = (send, first) =>
      Array.from({ length: 30 }, async (_, i) => {
        const id = first + i;
        assert.equal(await send(`/checkout/${id}?q=1`, methodOf(id)), `${id}`);
      });
    const round = (first) =>
      Promise.all([...checkOut(desk.send, first), ...checkOut(sendHttp2, first + 30)]);
    await round(0);
    for (const wanted of ["POST", "GET"]) {
      const flow = await following(t, desk, `^${wanted} /CheckOut/\\d+$`);
      await round(0);
      await round(60);
      const ids = Array.from({ length: 120 }, (_, id) => id).filter(
        (id) => methodOf(id) === wanted,
      );
      const { calls, stderr } = await stopAfter(flow, ids.length);
      assertWellFormed(calls);
      assert.match(stderr, new RegExp(`matched ${ids.length} of 120 requests`));
      const byId = new Map(calls.map((call) => [call.id, call]));
      const rootOf = (call) => (call.parent ? rootOf(byId.get(call.parent)) : call);
      for (const id of ids) {
        const own = calls.filter((call) => rootOf(call).args.path === `/checkout/${id}`);
        assert.equal(outline(own, own[0]), CHECKOUT);
        assert.deepEqual([own[0].args.method, own[0].result], [wanted, 200]);
        assert.ok(own.every(({ args }) => (args.id ?? id) === id));
      }
      assert.equal(calls.length, 6 * ids.length);
    }
    await round(0);
  });
}

test("requests that run on another's stack keep their own calls, and a failure shows", async (t) => {
  const desk = await startDesk(t, 10);
  await desk.send("/waiting"); // The first request also builds the endpoints.
  const flow = await following(t, desk, "wait/1|release|fail");
  const waits = [1, 2].map((id) => desk.send(`/wait/${id}`));
  await until("both to wait", async () => (await desk.send("/waiting")) === "2");
  await desk.send("/release/3");
  await Promise.all([...waits, desk.send("/fail")]);
  const { calls } = await stopAfter(flow, 3);
  const roots = calls.filter(({ parent }) => !parent);
  assert.deepEqual(roots.map((root) => outline(calls, root)).sort(), [
    "Http.Request(Fail)",
    "Http.Request(Release(Step))",
    "Http.Request(WaitAsync(Step))",
  ]);
  assert.equal(roots.find(({ args }) => args.path === "/fail").exception.message, "no stock");
});

test("--request works from a launch, and says why it shows nothing", async (t) => {
  const options = ["--request", "GET /static|/thé$", ...UNLIMITED];
  const flow = await startTarget(t, [CLRLENS, "flow", ...options, "--", ...deskCommand(10)]);
  const { send } = deskClient(t, flow.ready);
  await send("/action/1");
  await send("/th%C3%A9");
  await send("/static/2");
  const lines = [
    /^ {2}async Http\.Request\(method: "GET", path: "\/static\/2"\) → 200 /m,
    /^ {4}Desk\.Handlers\.Plain\(id: 2\) → 3 /m,
  ];
  await until("the request", () => lines.every((line) => line.test(flow.output.stdout)));
  flow.child.stdin.end();
  const { stdout, stderr } = await flow.done;
  assert.doesNotMatch(stdout, /Action|Main/);
  assert.match(stderr, /matched 2 of 3 requests/);

  const other = await following(t, await startCalls(t, 10), "GET");
  assert.match((await other.stop()).stderr, /finds no ASP\.NET Core in process \d+\n/);
  await refuses(["flow", "Absent", "--request", "(a"], 2, /--request: .*regular expression/);
});

test("a method that other requests call very often is let go", async (t) => {
  const desk = await startDesk(t, 10);
  await desk.send("/spin/1");
  const flow = await startFlow(t, [
    desk.pid,
    "--request",
    "POST",
    "--budget",
    "1%",
    "--filter",
    "Function == Handlers.Step",
  ]);
  await until("its release", async () => {
    await desk.send("/spin/1000000");
    return /no longer traced.*Handlers\.Step/.test(flow.output.stderr);
  });
  assert.equal((await flow.stop()).stdout, "");
});

test("a long path and a slow expression hold no request up, and are counted", async (t) => {
  const desk = await startDesk(t, 10);
  const flow = await following(t, desk, "(a|aa){1,100}[xy]$");
  for (const length of [500, 5000]) await desk.send(`/${"a".repeat(length)}`);
  assert.match((await flow.stop()).stderr, /matched 0 of 2 requests[^]*2 of them went untraced/);
});
