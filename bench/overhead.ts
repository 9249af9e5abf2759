// The throughput that a target loses while it is recorded. One percent is far below the noise of a
// shared machine, so each figure is the mean of many short pairs of windows, with and without the
// recorder, in alternating order. PAIRS=N changes their number.
import { existsSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import {
  CLRLENS,
  launch,
  published,
  scratch,
  sleep,
  startScenario,
  startTarget,
  until,
} from "../tests/e2e/harness.ts";
import { type Scope, margin, mean, peer, printRow, scoped, wanted } from "./lib/measure.ts";

interface Target {
  pid: number;
  ask(line: string): Promise<string>;
}

/** Builds the command that records `pid` into `file`. */
type Recorder = (pid: number, file: string) => (string | number)[];

const WINDOW_MS = 400;
const TARGETS: [interval: string, percent: number][] = [
  ["10ms", 1],
  ["1ms", 5],
];

const clrlens =
  (interval: string): Recorder =>
  (pid, file) => [
    CLRLENS,
    "record",
    pid,
    "--interval",
    interval,
    "--duration",
    "1h",
    "--no-report",
    "-o",
    file,
  ];

const dotnetTrace: Recorder = (pid, file) => [
  peer("dotnet-trace"),
  "collect",
  "-p",
  pid,
  "--profile",
  "dotnet-sampled-thread-time",
  "-o",
  file,
];

async function throughput(target: Target): Promise<number> {
  const read = async () => (await target.ask("")).split(" ").map(Number);
  const [countBefore, timeBefore] = await read();
  await sleep(WINDOW_MS);
  const [count, time] = await read();
  return (count - countBefore) / (time - timeBefore);
}

async function throughputUnder(recorder: Recorder, target: Target, file: string): Promise<number> {
  rmSync(file, { force: true });
  const { child, done } = launch(recorder(target.pid, file));
  await until("the recording to start", () => existsSync(file) && statSync(file).size > 0);
  await sleep(100);
  const result = await throughput(target);
  child.kill("SIGKILL");
  await done;
  await sleep(recorder === dotnetTrace ? 1500 : 50); // the runtime winds its session down
  return result;
}

async function loss(scope: Scope, recorder: Recorder, target: Target, pairs: number) {
  const file = join(scratch(scope), "recording");
  const differences: number[] = [];
  const baselines: number[] = [];
  for (let pair = 0; pair < pairs; pair++) {
    const before = pair % 2 ? await throughput(target) : 0;
    const recorded = await throughputUnder(recorder, target, file);
    baselines.push(before || (await throughput(target)));
    differences.push(baselines[pair] - recorded);
  }
  const percents = differences.map((difference) => (100 * difference) / mean(baselines));
  return {
    percent: mean(percents),
    text: `${mean(percents).toFixed(2)}% ± ${margin(percents).toFixed(2)} (${pairs} pairs)`,
  };
}

async function compare(title: string, pairs: number, start: (scope: Scope) => Promise<Target>) {
  const cases = TARGETS.filter(([interval]) => wanted(`${title}, ${interval}`));
  const withPeer = wanted(`${title}, dotnet-trace`);
  if (!cases.length && !withPeer) return;
  await scoped(async (scope) => {
    const target = await start(scope);
    for (const [interval, limit] of cases) {
      const { percent, text } = await loss(
        scope,
        clrlens(interval),
        target,
        Number(process.env.PAIRS ?? pairs),
      );
      printRow(`${title}, ${interval}`, text, `at most ${limit}%`, percent <= limit);
    }
    if (withPeer)
      console.log(
        `${`${title}, dotnet-trace`.padEnd(44)} ${(await loss(scope, dotnetTrace, target, 6)).text}`,
      );
  });
}

console.log("Throughput lost, with its 95% confidence interval");
for (const parked of [0, 200, 1000]) {
  await compare(`A busy thread beside ${parked} parked`, 24, (scope) =>
    startScenario(scope, 10, ["Busy", parked]),
  );
}
await compare("Kestrel under wrk", 150, async (scope) => {
  const shop = await startTarget(scope, ["dotnet", published("shop/Shop.dll")], {
    env: { DOTNET_gcServer: "1" },
    timeout: 3_600_000,
  });
  const load = launch(["wrk", "-t1", "-c16", "-d1h", `${shop.ready.split(" ")[1]}/cart`], {
    timeout: 3_600_000,
  });
  scope.after(() => load.child.kill("SIGKILL"));
  await sleep(12_000); // until the JIT has settled
  return shop;
});
