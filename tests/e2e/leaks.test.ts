// Leaks on the realistic service, and the finding that tells of growth.
import assert from "node:assert/strict";
import { join } from "node:path";
import { describe, test } from "node:test";
import { CLRLENS, launch, scratch, sleep } from "./harness.ts";
import { startLeaks, watchGrowth } from "./leaking.ts";
import { startService } from "./service.ts";
import { readEvents } from "./watching.ts";

/** The request that leaks, a type that grows, and what holds it. */
const LEAKS = {
  "cache-leak": ["product", "System.Byte[]", /^static Store\.Domain\.Visits\.Recent -> .*Visit/],
  "handler-leak": ["product", "System.Byte[]", /^static \S+\.PricesChanged -> Action -> .*Visit/],
  "timer-leak": ["product", "System.Byte[]", /^timer -> .*Visit/],
};

/** Records while `leak` is called, until there is a memory-growth finding, and gives that. */
async function recordGrowth(t, pid, leak) {
  const file = join(scratch(t), "growth.lens");
  const command = [CLRLENS, "record", pid, "--interval", "50ms", "--no-report", "-o", file];
  const { child, done } = launch([...command, "--duration", "110s", "--stop-on", "memory-growth"]);
  t.after(() => child.kill("SIGKILL"));
  const start = Date.now();
  // It leaks by the clock, so that a stall of the machine does not bend the line.
  for (let steps = 0; child.exitCode === null && child.signalCode === null; await sleep(100))
    for (; steps < (Date.now() - start) / 100; steps++) await leak(steps);
  assert.equal((await done).status, 0);
  return (await readEvents(file)).of("finding").find(({ kind }) => kind === "memory-growth");
}

describe("leaks", { concurrency: true }, () => {
  test("memory-growth tells native memory", async (t) => {
    const { pid, ask } = await startLeaks(t, "10.0.15", []);
    const { summary, evidence } = await recordGrowth(t, pid, () => ask("native=1"));
    assert.match(summary, /^Native memory has grown steadily for [\d.]+ s, from [\d.]+ MB to /);
    assert.deepEqual(evidence.length, 1);
  });

  test("memory-growth tells the managed heap, and the next command", async (t) => {
    const { pid, ask } = await startLeaks(t, "10.0.15", []);
    const leak = async (step) => (await ask("chain=10000"), step % 4 || ask("collect"));
    const { summary, evidence } = await recordGrowth(t, pid, leak);
    assert.match(summary, /^The managed heap has grown steadily/);
    assert.match(evidence.at(-1), new RegExp(`'clrlens heap ${pid} --growth 30s'`));
  });

  test("heap --growth finds each leak of the service", async (t) => {
    const service = await startService(t);
    // The first requests of a kind leave caches and compiled code behind.
    for (let n = 0; n < 100; n++) await service.visit("product", n);
    const growthUnder = async (name, request) => {
      await service.fault(name);
      await service.visit(request);
      const heap = await watchGrowth(service.pid, () => service.visit(request), "--top", "200");
      await service.mend(name);
      return heap;
    };
    for (const [name, [request, type, holder]] of Object.entries(LEAKS)) {
      const [first] = (await growthUnder(name, request)).types;
      assert.equal(first.name, type, name);
      assert.match(first.roots[0].path.join(" -> "), holder as RegExp);
    }
    const { memory } = await growthUnder("native-leak", "product");
    assert.ok(memory.native_growth_bytes > 256 << 10, JSON.stringify(memory));

    await service.fault("leaked-connections");
    let left = 15;
    const leak = () => (left-- > 0 ? service.visit("orders").then(() => sleep(200)) : undefined);
    const { types } = await watchGrowth(service.pid, leak, "--type", "Npgsql.*Connect(ion|or)$");
    assert.ok(types[0].growth_count > 0, JSON.stringify(types));
    assert.ok(types[0].roots.length > 0);
  });
});
