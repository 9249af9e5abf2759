// Runs tests/targets/Store, a service as teams write them: controllers and minimal APIs, EF Core
// on PostgreSQL, Redis, gRPC, Serilog, and an HttpClient. Everything ends with the test.
//
//   const service = await startService(t);
//   const load = service.load({ rate: 20 });
//   await service.fault("high-cpu");
//   const { p99, failed } = await load.stop();
import assert from "node:assert/strict";
import { createHmac } from "node:crypto";
import { Agent, type IncomingMessage, request } from "node:http";
import { text } from "node:stream/consumers";
import { startServers } from "./backends.ts";
import { published, sleep, startTarget } from "./harness.ts";

/** The service's own assemblies. All others are packages or the framework. */
export const PROJECTS = ["Store.Api", "Store.Contracts", "Store.Domain", "Store.Infrastructure"];

/** The switches that end the process 200 ms later, each with the method at fault. */
export const CRASHES = {
  "timer-exception": "Store.Api.Faults.Crashes.ExpireCarts",
  "async-void": "Store.Api.Faults.Crashes.SendReceipt",
  "fail-fast": "Store.Api.Faults.Crashes.VerifyLedger",
  "stack-overflow": "Store.Api.Faults.Crashes.WalkCategories",
  "out-of-memory": "Store.Api.Faults.Crashes.LoadInvoices",
  "native-fault": "Store.Api.Faults.Crashes.ReadBarcode",
};

/** The switches that make one of REQUESTS misbehave, each with the method at fault. */
export const INCIDENTS = {
  "sync-over-async": ["product", "Store.Infrastructure.ShippingClient.Estimate"],
  "large-objects": ["product", "Store.Domain.Visits.RenderBrochure"],
  "high-cpu": ["product", "Store.Domain.Pricing.BestBundle"],
  "exception-storm": ["product", "Store.Domain.Pricing.ParseRebate"],
  "cache-leak": ["product", "Store.Domain.Visits.Note"],
  "handler-leak": ["product", "Store.Domain.Visits.Note"],
  "timer-leak": ["product", "Store.Domain.Visits.KeepFresh"],
  "native-leak": ["product", "Store.Domain.Visits.DrawThumbnail"],
  "n-plus-one": ["orders", "Store.Infrastructure.OrderRepository.LoadLinesAsync"],
  "leaked-connections": ["orders", "Store.Infrastructure.OrderRepository.CountOrdersAsync"],
  "silent-peer": ["checkout", "Store.Infrastructure.ShippingClient.FetchAsync"],
  "lost-semaphore": ["checkout", "Store.Api.Services.Checkout.PayAsync"],
};

/** What customers ask for. A healthy service answers them all without an exception. */
export const REQUESTS = {
  product: (n) => ["GET", `/products/${1 + (n % 50)}`],
  products: (n) => ["GET", `/products?maxPrice=${50 + (n % 50)}`],
  orders: () => ["GET", "/orders"],
  checkout: (n) => ["POST", "/orders", { productId: 1 + (n % 50), quantity: 2, postcode: "1011" }],
};
const MIX = ["product", "products", "product", "orders", "product", "checkout"];

const SIGNING_KEY = "made-up-".repeat(5);

function signToken(claims) {
  const encode = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");
  const signed = `${encode({ alg: "HS256", typ: "JWT" })}.${encode(claims)}`;
  return `${signed}.${createHmac("sha256", SIGNING_KEY).update(signed).digest("base64url")}`;
}

/** All made up. `spillSecrets` puts each in an argument, an exception and a log message. */
export const SECRETS = {
  /** Follows --redis-password on the command line. */
  redisPassword: ["plum", "Kettle", "4417"].join(""),
  /** Follows Password= in the connection string. */
  databasePassword: ["fern", "Anvil", "9052"].join(""),
  /** Follows api_key= in the carrier's URLs. */
  apiKey: ["c4rr", "1er7", "Qx2m", "Zt80"].join(""),
  /** The bearer token of every request. */
  token: signToken({ iss: "store", aud: "store", unique_name: "ada", exp: 4_000_000_000 }),
};

/** The servers behind the service. Several services in a row can share them. */
export const startBackends = (t) => startServers(t, SECRETS);

/** How to run the service, for tests that start it themselves. It prints "ready URL". */
export function serviceCommand({ postgres, redis, carrier }, program = "store/Store.Api") {
  const database = `Host=127.0.0.1;Port=${postgres.port};Database=store;Username=store`;
  const pool = "Maximum Pool Size=20;GSS Encryption Mode=Disable";
  return {
    command: [
      published(program),
      ...["--redis", `127.0.0.1:${redis.port}`, "--redis-password", SECRETS.redisPassword],
    ],
    env: {
      ConnectionStrings__Store: `${database};Password=${SECRETS.databasePassword};${pool}`,
      Shipping__Url: `http://127.0.0.1:${carrier.port}/`,
      Shipping__ApiKey: SECRETS.apiKey,
      Jwt__Key: SIGNING_KEY,
      NO_PROXY: "127.0.0.1",
      no_proxy: "127.0.0.1",
      // 512 MB, as a container would allow.
      DOTNET_GCHeapHardLimit: "20000000",
    },
  };
}

/** Sends `rate` requests a second, whether or not earlier ones were answered. */
function pace(t, send, rate) {
  const latencies = [];
  const counts = { sent: 0, failed: 0 };
  const unanswered = () => counts.sent - counts.failed - latencies.length;
  const sendOne = async () => {
    const began = performance.now();
    try {
      await send(counts.sent++);
      latencies.push(performance.now() - began);
    } catch {
      counts.failed++;
    }
  };
  const timer = setInterval(sendOne, 1000 / rate);
  t.after(() => clearInterval(timer));

  /** Waits up to `patience` ms for the last answers. Latencies are in ms, of the successes. */
  const stop = async (patience = 5000) => {
    clearInterval(timer);
    const deadline = Date.now() + patience;
    while (unanswered() > 0 && Date.now() < deadline) await sleep(10);
    const sorted = [...latencies].sort((a, b) => a - b);
    const rank = (share) => sorted[Math.ceil(share * sorted.length) - 1];
    return { ...counts, unanswered: unanswered(), latencies, median: rank(0.5), p99: rank(0.99) };
  };
  return { latencies, stop };
}

/** A client of the service at `url`. */
export function serviceClient(t, url) {
  const agent = new Agent({ keepAlive: true });
  t.after(() => agent.destroy());
  const headers = { Authorization: `Bearer ${SECRETS.token}`, "Content-Type": "application/json" };

  /** Sends a request that must succeed, and returns the answer's text. */
  const send = async (method, path, body = undefined) => {
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const sent = request(url + path, { method, headers, agent }, resolve);
      sent.on("error", reject).end(JSON.stringify(body));
    });
    const answer = await text(response);
    assert.ok(response.statusCode < 300, `${method} ${path}: ${response.statusCode} ${answer}`);
    return answer;
  };
  /** Sends one of REQUESTS. */
  const visit = (kind, n = 0) => {
    const [method, path, body] = REQUESTS[kind](n);
    return send(method, path, body);
  };
  return {
    url,
    send,
    visit,
    /** Turns on one of CRASHES or INCIDENTS. */
    fault: (name) => send("POST", `/faults/${name}`),
    /** Turns one of INCIDENTS off. What has leaked or hangs stays so. */
    mend: (name) => send("DELETE", `/faults/${name}`),
    spillSecrets: () => send("GET", "/checks"),
    /** The runtime's own figures. `collect` forces a GC first. */
    vitals: async (collect = false) => JSON.parse(await send("GET", `/vitals?collect=${collect}`)),
    load: ({ rate = 20, mix = MIX } = {}) => pace(t, (n) => visit(mix[n % mix.length], n), rate),
  };
}

/**
 * Starts the service, and gives what `startTarget` and `serviceClient` give.
 * - `prefix` goes before its command, such as setpriv or `clrlens record --`.
 * - `args` go after it. `--fault slow-start` spends two seconds in the JIT first.
 *   `--forward-logs true` makes Serilog pass messages on to the runtime's event source.
 * - `warm` sends each of REQUESTS once, since the first ones take up to a second.
 */
export async function startService(
  t,
  { backends = undefined, prefix = [], args = [], env = {}, warm = true, ...options } = {},
) {
  backends ??= await startBackends(t);
  const service = serviceCommand(backends);
  const command = ["prlimit", "--core=0", ...prefix, ...service.command, ...args];
  const target = await startTarget(t, command, { env: { ...service.env, ...env }, ...options });
  const client = serviceClient(t, target.ready.slice("ready ".length));
  const kinds = warm ? Object.keys(REQUESTS) : [];
  await Promise.all(kinds.map((kind) => client.visit(kind))).catch(async (error) => {
    await sleep(200);
    assert.fail(`${error.message}\n${target.output.stdout}`);
  });
  return { ...target, ...client, backends };
}
