// Kestrel with Server GC, saturated by `wrk` on loopback. Only `make test-load` runs this file:
// docs/performance.md says why it belongs on a machine that may be lost.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { assertComplete, assertNoAlarm, recordFinely } from "../e2e/checks.ts";
import { launch, published, scratch, startTarget } from "../e2e/harness.ts";
import { SAMPLERS } from "../e2e/samples.ts";

async function startLoadedShop(t, seconds) {
  const shop = await startTarget(t, ["dotnet", published("shop/Shop.dll")], {
    env: { DOTNET_gcServer: "1" },
  });
  const load = launch(["wrk", "-t1", "-c16", `-d${seconds}s`, `${shop.ready.split(" ")[1]}/cart`]);
  t.after(() => load.child.kill("SIGKILL"));
  return { shop, load };
}

for (const [sampler, prefix] of Object.entries(SAMPLERS)) {
  test(`${sampler}: stacks reach their thread's start`, async (t) => {
    const { shop, load } = await startLoadedShop(t, 5);
    const file = join(scratch(t), "shop.lens");
    await recordFinely(prefix, file, shop.pid, "--duration", "5s");
    assert.doesNotMatch((await load.done).stdout, /Non-2xx|Socket errors/);
    await assertComplete(t, file, /Shop\.Cart.*LoadAsync/);
  });
}

test("no false alarm in 200 looks", async (t) => {
  const { shop, load } = await startLoadedShop(t, 100);
  await assertNoAlarm(shop.pid);
  load.child.kill("SIGINT");
  const { stdout } = await load.done;
  assert.match(stdout, /\d{4,} requests in/);
  assert.doesNotMatch(stdout, /Non-2xx/);
});
