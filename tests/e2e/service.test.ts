// Other tests trust the switches of tests/targets/Store. These check that each has its effect.
import assert from "node:assert/strict";
import { test } from "node:test";
import { sleep, until } from "./harness.ts";
import { CRASHES, INCIDENTS, SECRETS, startBackends, startService } from "./service.ts";

const MB = 1 << 20;

/** For each switch: the figure that its requests raise, by at least how much each, and how many. */
const GROWTH: Record<string, [string, number, number]> = {
  "large-objects": ["fullCollections", 0.2, 10],
  "high-cpu": ["cpuMs", 15, 10],
  "exception-storm": ["exceptions", 100, 3],
  "cache-leak": ["heapBytes", 24_000, 100],
  "handler-leak": ["heapBytes", 24_000, 100],
  "timer-leak": ["timers", 0.5, 40],
  "native-leak": ["nativeBytes", 0.2 * MB, 100],
};

async function visitInTurn(service, kind, count) {
  for (let n = 0; n < count; n++) await service.visit(kind);
}

/** Starts requests that may never be answered, and gives a function that counts those that were. */
function visitAtOnce(service, kind, count) {
  let answered = 0;
  const note = () => answered++;
  for (let n = 0; n < count; n++) service.visit(kind).then(note, () => {});
  return () => answered;
}

test("the service is healthy until a switch is on", async (t) => {
  const service = await startService(t);
  const { sql } = service.backends.postgres;
  const whileOn = (name, check) =>
    t.test(name, async () => {
      await service.fault(name);
      await check(INCIDENTS[name][0]);
      await service.mend(name);
    });

  await t.test("paced load", async () => {
    const before = await service.vitals();
    const load = service.load({ rate: 40 });
    await until("answers", () => load.latencies.length >= 24);
    const { failed, unanswered } = await load.stop();
    assert.deepEqual({ failed, unanswered }, { failed: 0, unanswered: 0 });
    assert.equal((await service.vitals()).exceptions, before.exceptions);
  });

  await t.test("secrets", async () => {
    await service.spillSecrets();
    const logged = (secret) => service.output.stdout.includes(secret);
    await until("every secret in the log", () => Object.values(SECRETS).every(logged));
  });

  for (const [name, [figure, least, count]] of Object.entries(GROWTH)) {
    await whileOn(name, async (kind) => {
      const before = await service.vitals(figure === "heapBytes");
      await visitInTurn(service, kind, count);
      const grown = (await service.vitals(figure === "heapBytes"))[figure] - before[figure];
      assert.ok(grown >= least * count, `${figure} grew by ${grown}`);
    });
  }

  await whileOn("n-plus-one", async (kind) => {
    await service.visit(kind);
    const lastQueries = await sql("SELECT query FROM pg_stat_activity WHERE datname = 'store'");
    assert.match(lastQueries, /FROM "OrderLines" AS o\nWHERE o."OrderId" = \$1/);
  });

  await whileOn("leaked-connections", async (kind) => {
    await visitInTurn(service, kind, 8);
    const held = `SELECT count(*) FROM pg_stat_activity WHERE query LIKE 'SELECT count(*) FROM "O%'`;
    assert.equal(Number(await sql(held)), 8);
  });

  await whileOn("sync-over-async", async (kind) => {
    const { poolThreads } = await service.vitals();
    const answered = visitAtOnce(service, kind, poolThreads + 2);
    await until("more threads", async () => (await service.vitals()).poolThreads > poolThreads);
    await until("the answers", () => answered() === poolThreads + 2);
  });

  await whileOn("silent-peer", async (kind) => {
    const answered = visitAtOnce(service, kind, 3);
    await until("the carrier to be called", () => service.backends.carrier.ignored.length === 3);
    assert.equal(answered(), 0);
  });

  await whileOn("lost-semaphore", async (kind) => {
    await visitInTurn(service, kind, 4);
    const answered = visitAtOnce(service, kind, 1);
    await sleep(300);
    assert.equal(answered(), 0);
  });
});

const DEATHS = {
  "timer-exception": ["SIGABRT", /Unhandled exception. System.InvalidOperationException/],
  "async-void": ["SIGABRT", /Unhandled exception. System.FormatException/],
  "fail-fast": ["SIGABRT", /The ledger does not balance/],
  "stack-overflow": ["SIGABRT", /Stack overflow/],
  "out-of-memory": ["SIGABRT", /Out of memory|OutOfMemoryException/],
  "native-fault": ["SIGSEGV", /^$/],
};

test("a switch crashes the service, or slows its start", { concurrency: 2 }, async (t) => {
  const backends = await startBackends(t);
  const slow = await startService(t, { backends, warm: false, args: ["--fault", "slow-start"] });
  assert.match(slow.output.stdout, /Compiled [1-9]\d* rules/);
  const crash = ([name, method]) =>
    t.test(name, async (t) => {
      const service = await startService(t, { backends, warm: false });
      await service.fault(name);
      const { signal, stderr } = await service.done;
      assert.equal(signal, DEATHS[name][0], stderr);
      assert.match(stderr, DEATHS[name][1]);
      // The runtime prints no stack for these two.
      if (!["out-of-memory", "native-fault"].includes(name)) assert.ok(stderr.includes(method));
    });
  await Promise.all(Object.entries(CRASHES).map(crash));
});
