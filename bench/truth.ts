// How far each sampler's shares of CPU time are from the kernel's accounts.
import { join } from "node:path";
import { crowdCpu, limitCpu } from "../tests/e2e/cpu_limits.ts";
import { CLRLENS, scratch, sleep, succeed } from "../tests/e2e/harness.ts";
import {
  WAYS,
  collapsedStacks,
  compareShares,
  countOf,
  recordShares,
  runRecorded,
  startShares,
} from "../tests/e2e/shares.ts";
import { type Scope, peer, printRow, scoped, wanted } from "./lib/measure.ts";
import { startLoadedService, startServer } from "./lib/server.ts";

type Target = Awaited<ReturnType<typeof startShares>>;
type Stacks = Awaited<ReturnType<typeof collapsedStacks>>;
type Comparison = ReturnType<typeof compareShares>;

interface Case {
  workloads: string[];
  intervalMs: number;
  seconds: number;
  /** Returns what to put before a recorder. */
  prepare?: (scope: Scope, pid: number) => Promise<string[]>;
}

/** 4,000 samples leave a sampling error of 0.8 points. */
const FINELY = { intervalMs: 2, seconds: 8 };
const BY_DEFAULT = { intervalMs: 10, seconds: 40 };

const CASES: Record<string, Case> = {
  "Brief threads": { workloads: ["brief"], ...BY_DEFAULT },
  "Work with the interval's period": { workloads: ["beat"], ...BY_DEFAULT },
  "Long system calls": { workloads: ["long-calls"], ...FINELY },
  "Short system calls": { workloads: ["short-calls"], ...FINELY },
  "Page faults": { workloads: ["faults"], ...FINELY },
  "A quota of half a CPU": {
    workloads: ["plain"],
    intervalMs: 2,
    seconds: 16,
    prepare: (scope, pid) => {
      limitCpu(scope, pid, 50);
      return Promise.resolve([]);
    },
  },
  "No idle CPU": {
    workloads: ["long-calls"],
    intervalMs: 2,
    seconds: 16,
    prepare: async (scope, pid) => ["taskset", "-c", await crowdCpu(scope, pid, 1)],
  },
  "Bursts of microseconds": { workloads: ["handoffs"], intervalMs: 2, seconds: 30 },
  Mixed: { workloads: ["brief", "faults", "bursts"], ...FINELY },
};

/** perf names managed code from a map that the runtime writes, and only without W^X. */
const FOR_PERF = { DOTNET_PerfMapEnabled: "1", DOTNET_EnableWriteXorExecute: "0" };

async function perfStacks(file: string, ...filter: (string | number)[]): Promise<Stacks> {
  const text = await succeed(["perf", "script", "-i", file, ...filter, "-F", "tid,ip,sym"]);
  return text
    .trim()
    .split("\n\n")
    .map((stack) => ({ stack, count: 1 }));
}

async function byPerf(scope: Scope, target: Target, prefix: string[], test: Case) {
  const file = join(scratch(scope), "perf.data");
  const options = ["-e", "cpu-clock", "-F", 1000 / test.intervalMs, "-g", "-N", "-o", file];
  const command = [...prefix, "perf", "record", ...options, "-p", target.pid];
  // perf makes its file before it follows new threads.
  const patient = { ...target, ask: (line: string) => sleep(1000).then(() => target.ask(line)) };
  const truth = await runRecorded(patient, command, file, test.seconds, test.workloads);
  return compareShares(truth, await perfStacks(file));
}

/** It cannot tell a thread that runs from one that waits, so only the methods' samples count. */
async function byDotnetTrace(scope: Scope, target: Target, prefix: string[], test: Case) {
  const file = join(scratch(scope), "trace.nettrace");
  const options = ["--profile", "dotnet-sampled-thread-time", "-o", file];
  const command = [...prefix, peer("dotnet-trace"), "collect", "-p", target.pid, ...options];
  const truth = await runRecorded(target, command, file, test.seconds, test.workloads);
  const stacks = await collapsedStacks(file, "wall");
  const process = Object.values<number>(truth.methods).reduce((a, b) => a + b);
  return compareShares({ ...truth, process }, stacks, countOf(stacks, /Shares\.Methods\./));
}

const describe = ({ error, methods }: Comparison): string =>
  `${error.toFixed(1)} points: ` +
  methods.map((one) => `${one.name} ${one.shown.toFixed(1)} for ${one.real.toFixed(1)}`).join(", ");

async function withTarget<T>(
  test: Case,
  env: object,
  body: (scope: Scope, target: Target, prefix: string[]) => Promise<T>,
): Promise<T> {
  return scoped(async (scope) => {
    const target = await startShares(scope, env);
    return body(scope, target, (await test.prepare?.(scope, target.pid as number)) ?? []);
  });
}

console.log("The largest error in a method's share of the process's CPU time");
for (const [name, test] of Object.entries(CASES)) {
  for (const [way, wayPrefix] of Object.entries(WAYS)) {
    if (!wanted(`${name}, ${way}`)) continue;
    const found = await withTarget(test, {}, (scope, target, prefix) =>
      recordShares(scope, target, [...prefix, ...wayPrefix], test),
    );
    const unplaced = (100 * countOf(found.stacks, /\[unknown\]$/)) / countOf(found.stacks);
    const figure = `${describe(found)}; unplaced ${unplaced.toFixed(1)}, total ${found.total.toFixed(1)}%`;
    printRow(`${name}, ${way}`, figure, "2 points", found.error <= 2);
  }
  for (const [tool, env, measure] of [
    ["perf record", FOR_PERF, byPerf],
    ["dotnet-trace", {}, byDotnetTrace],
  ] as const) {
    if (!wanted(`${name}, ${tool}`)) continue;
    const found = await withTarget(test, env, (...all) => measure(...all, test));
    console.log(`${`${name}, ${tool}`.padEnd(44)} ${describe(found)}`);
  }
}

/** Where a web server's time goes. The kernel has no accounts of these, so perf is the judge. */
const SERVER_CALLS = ["sched_yield", "send", "recv", "epoll_wait"];

const shareOf = (stacks: Stacks, pattern: string): number =>
  (100 * countOf(stacks, new RegExp(pattern, "m"))) / countOf(stacks);

async function compareOnServer(scope: Scope, pid: number, prefix: string[]): Promise<Comparison> {
  const [ours, theirs] = ["server.lens", "perf.data"].map((name) => join(scratch(scope), name));
  const options = ["--interval", "2ms", "--duration", "40s", "--no-report", "-o", ours];
  const perf = ["perf", "record", "-a", "-e", "cpu-clock", "-F", 197, "-g", "-N", "-o", theirs];
  await succeed([...perf, "--", ...prefix, CLRLENS, "record", pid, ...options]);
  const judged = await perfStacks(theirs, "--pid", pid);
  const stacks = await collapsedStacks(ours, "cpu");
  const methods = SERVER_CALLS.map((name) => ({
    name,
    real: shareOf(judged, ` (\\w*_)?${name}$`),
    shown: shareOf(stacks, `;${name}(;|$)`),
  }));
  return { methods, error: Math.max(...methods.map(({ real, shown }) => Math.abs(real - shown))) };
}

const SERVERS = { "A web server": startServer, "The test service": startLoadedService };

for (const [name, start] of Object.entries(SERVERS)) {
  for (const [way, prefix] of Object.entries(WAYS)) {
    if (!wanted(`${name}, ${way}`)) continue;
    const found = await scoped(async (scope) =>
      compareOnServer(scope, (await start(scope)).pid, prefix),
    );
    printRow(`${name}, ${way}`, describe(found), "2 points", found.error <= 2);
  }
}
