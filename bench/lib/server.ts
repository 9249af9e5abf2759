// Web servers under a paced load.
import { launch, published, sleep, startTarget, tool } from "../../tests/e2e/harness.ts";
import { startService } from "../../tests/e2e/service.ts";
import type { Scope } from "./measure.ts";

export interface Server {
  pid: number;
  ask(line: string): Promise<string>;
}

/** A tiny endpoint, at half of its capacity. */
export async function startServer(scope: Scope): Promise<Server> {
  const timeout = 3_600_000;
  const shop = await startTarget(scope, ["dotnet", published("shop/Shop.dll")], { timeout });
  const { port } = new URL(shop.ready.split(" ")[1]);
  const startLoad = (rate: number) =>
    launch([tool("paced_load"), port, "/cart", rate], { timeout });
  // No recorder runs while the server is saturated. The JIT settles meanwhile.
  const flood = startLoad(1_000_000);
  await sleep(8000);
  const served = async () => Number((await shop.ask("")).split(" ")[0]);
  const before = await served();
  await sleep(2000);
  const capacity = ((await served()) - before) / 2;
  flood.child.kill("SIGKILL");
  console.log(`The server can take ${capacity.toFixed(0)} requests a second, and gets half`);
  const load = startLoad(capacity / 2);
  scope.after(() => load.child.kill("SIGKILL"));
  await sleep(2000);
  return shop;
}

/** The realistic service, once the JIT has settled. */
export async function startLoadedService(scope: Scope): Promise<{ pid: number }> {
  const service = await startService(scope);
  service.load({ rate: 200 });
  await sleep(30_000);
  return service;
}
