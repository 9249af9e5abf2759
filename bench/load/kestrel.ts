// What recording costs a saturated web server. Only `make bench-load` runs this file:
// docs/performance.md says why it belongs on a machine that may be lost.
import { launch, published, sleep, startTarget, tool } from "../../tests/e2e/harness.ts";
import { type Scope } from "../lib/measure.ts";
import { compare, dotnetTrace, recording } from "../lib/overhead.ts";
import { type Target, lossByHolding } from "../lib/throughput.ts";

/** Kestrel with Server GC, which `wrk` keeps saturated over loopback. */
async function startLoadedShop(scope: Scope): Promise<Target> {
  const timeout = 3_600_000;
  const shop = await startTarget(scope, ["dotnet", published("shop/Shop.dll")], {
    env: { DOTNET_gcServer: "1" },
    timeout,
  });
  const load = launch(["wrk", "-t1", "-c16", "-d1h", `${shop.ready.split(" ")[1]}/cart`], {
    timeout,
  });
  scope.after(() => load.child.kill("SIGKILL"));
  await sleep(12_000); // until the JIT has settled
  return shop;
}

console.log("Throughput lost, with its 95% confidence interval");
await compare("Kestrel under wrk", startLoadedShop, [
  recording("10ms", lossByHolding, 4000),
  recording("1ms", lossByHolding, 1500),
  recording("10ms", lossByHolding, 1000, [
    ", no CAP_PERFMON",
    "setpriv",
    "--bounding-set=-perfmon,-sys_admin",
  ]),
  recording("10ms", lossByHolding, 1000, [", ptrace", tool("deny"), "perf_event_open"]),
  dotnetTrace,
]);
