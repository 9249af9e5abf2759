// What recording costs a target. PAIRS=N changes the number of pairs of windows.
import { CLRLENS, startScenario, tool } from "../tests/e2e/harness.ts";
import { type Scope, peer, printRow, scoped, wanted } from "./lib/measure.ts";
import {
  type Loss,
  type Recorder,
  type Target,
  lossByHolding,
  lossByRestarting,
  startLoadedShop,
  watchSteal,
} from "./lib/throughput.ts";

interface Case {
  name: string;
  recorder: Recorder;
  method(recorder: Recorder, target: Target, pairs: number): Promise<Loss>;
  pairs: number;
  limit?: number;
}

const LIMITS = { "10ms": 1, "1ms": 5 };

function recording(
  interval: keyof typeof LIMITS,
  method: Case["method"],
  pairs: number,
  [way, ...prefix]: string[] = [""],
): Case {
  const options = ["--interval", interval, "--duration", "1h", "--no-report"];
  return {
    name: `${interval}${way}`,
    recorder: {
      command: (pid, path) => [...prefix, CLRLENS, "record", pid, ...options, "-o", path],
    },
    method,
    pairs,
    limit: LIMITS[interval],
  };
}

const dotnetTrace: Case = {
  name: "dotnet-trace",
  recorder: {
    command: (pid, path) => [
      peer("dotnet-trace"),
      ...["collect", "-p", pid, "--profile", "dotnet-sampled-thread-time", "-o", path],
    ],
    settleMs: 1500,
  },
  method: lossByRestarting,
  pairs: 8,
};

async function compare(title: string, start: (scope: Scope) => Promise<Target>, all: Case[]) {
  const cases = all.filter(({ name }) => wanted(`${title}, ${name}`));
  if (!cases.length) return;
  await scoped(async (scope) => {
    const target = await start(scope);
    for (const { name, recorder, method, pairs, limit } of cases) {
      const steal = watchSteal();
      const loss = await method(recorder, target, Number(process.env.PAIRS ?? pairs));
      const text = `${loss.text}, steal ${steal().toFixed(0)}%`;
      if (limit) printRow(`${title}, ${name}`, text, `at most ${limit}%`, loss.percent <= limit);
      else console.log(`${`${title}, ${name}`.padEnd(44)} ${text}`);
    }
  });
}

console.log("Throughput lost, with its 95% confidence interval");
for (const parked of [0, 200, 1000]) {
  await compare(
    `A busy thread beside ${parked} parked`,
    (scope) => startScenario(scope, 10, ["Busy", parked]),
    [recording("10ms", lossByRestarting, 24), recording("1ms", lossByRestarting, 24), dotnetTrace],
  );
}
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
