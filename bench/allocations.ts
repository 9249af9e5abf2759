// --event alloc: how near its bytes are to the truth, and what it costs the target.
import assert from "node:assert/strict";
import { startAllocator } from "../tests/e2e/allocating.ts";
import { sleep } from "../tests/e2e/harness.ts";
import { sum } from "../tests/e2e/samples.ts";
import { REQUESTS, startService } from "../tests/e2e/service.ts";
import { startRecording } from "../tests/e2e/till.ts";
import {
  type Scope,
  cpuMicroseconds,
  margin,
  mean,
  printRow,
  scoped,
  wanted,
} from "./lib/measure.ts";

const ERROR_TARGETS = { "8.0.22": 15, "10.0.15": 5 };

async function accuracy(
  scope: Scope,
  runtime: string,
  order: string,
  target: number,
): Promise<void> {
  const allocator = await startAllocator(scope, runtime);
  const recording = await startRecording(scope, allocator.pid, ["alloc"]);
  const truth: Record<string, number> = await allocator.call(`${order} 4000`);
  const records = (await recording.finish()).of("alloc");
  const errors = Object.entries(truth).map(([type, bytes]) => {
    const seen = sum(records.filter(({ name }) => name === type).map((one) => one.bytes));
    return Math.abs((100 * seen) / bytes - 100);
  });
  const worst = Math.max(...errors);
  const figure = `${worst.toFixed(1)}% for the worst of ${errors.length} types`;
  printRow(`error, .NET ${runtime}, ${order}`, figure, `${target}%`, worst <= target);
}

interface Turn {
  cpu: number;
  megabytes: number;
}

/** The target's CPU time for the same work, in turns with the default events and with `alloc` too. */
async function inTurns(scope: Scope, pid: number, rounds: number, work: () => Promise<unknown>) {
  const measure = async (specs: string[]): Promise<Turn> => {
    const recording = await startRecording(scope, pid, specs);
    const before = cpuMicroseconds(pid);
    await work();
    await sleep(150);
    const cpu = cpuMicroseconds(pid) - before;
    const capture = await recording.finish();
    assert.ok(!capture.of("lost").some(({ source }) => source === "alloc"));
    return { cpu, megabytes: sum(capture.of("alloc").map((one) => one.bytes)) / 2 ** 20 };
  };
  await measure(["alloc"]);
  const pairs: Turn[][] = [];
  while (pairs.length < rounds) pairs.push([await measure([]), await measure(["alloc"])]);
  return {
    plain: mean(pairs.map(([without]) => without.cpu)),
    added: pairs.map(([without, sampled]) => sampled.cpu - without.cpu),
    megabytes: mean(pairs.map(([, sampled]) => sampled.megabytes)),
  };
}

const percentages = (values: number[]): string =>
  `${mean(values).toFixed(1)} ± ${margin(values).toFixed(1)}%`;

/** What 300 MB add, as a share of the second in which a busy core would allocate them. */
async function cost(scope: Scope, runtime: string): Promise<void> {
  const allocator = await startAllocator(scope, runtime, { DOTNET_TieredCompilation: "0" });
  const { added } = await inTurns(scope, allocator.pid, 10, () => allocator.call("mix 300"));
  const shares = added.map((microseconds) => microseconds / 1e4);
  const figure = `${percentages(shares)} of a core`;
  printRow(`cost at 300 MB a second, .NET ${runtime}`, figure, "2%", mean(shares) < 2);
}

/** One request at a time, of every kind in turn. */
async function serviceCost(scope: Scope): Promise<void> {
  const env = { DOTNET_TieredCompilation: "0", DOTNET_ThreadPool_UnfairSemaphoreSpinLimit: "0" };
  const service = await startService(scope, { env });
  const kinds = Object.keys(REQUESTS);
  const count = 20 * kinds.length;
  const { plain, added, megabytes } = await inTurns(scope, service.pid, 24, async () => {
    for (let i = 0; i < count; i++) await service.visit(kinds[i % kinds.length]);
  });
  console.log(
    `cost, the realistic service: ${percentages(added.map((more) => (100 * more) / plain))} of its CPU time; ` +
      `a request takes ${(plain / count).toFixed(0)} µs and ${((1024 * megabytes) / count).toFixed(0)} KB`,
  );
}

for (const [runtime, target] of Object.entries(ERROR_TARGETS)) {
  for (const order of ["mix", "cycle"]) {
    if (wanted("error")) await scoped((scope) => accuracy(scope, runtime, order, target));
  }
  if (wanted("cost")) await scoped((scope) => cost(scope, runtime));
}
if (wanted("service")) await scoped(serviceCost);
