// What recording costs a web server under a paced load: the CPU time for each request, the
// server's and the recorder's together. PAIRS=N changes the number of pairs of windows.
import { statSync } from "node:fs";
import { join } from "node:path";
import { CLRLENS, launch, scratch, sleep, succeed, tool, until } from "../tests/e2e/harness.ts";
import { childrenOf, sum, threadFile, threadFiles } from "../tests/e2e/samples.ts";
import { WAYS } from "../tests/e2e/shares.ts";
import {
  type Command,
  type Scope,
  cpuMicroseconds,
  margin,
  mean,
  peer,
  printRow,
  scoped,
  wanted,
} from "./lib/measure.ts";
import { type Server, startLoadedService, startServer } from "./lib/server.ts";

/** When a window opens after a recording's start, and how long it is. */
interface Window {
  afterMs: number;
  lengthMs: number;
}

const EARLY: Window = { afterMs: 500, lengthMs: 1000 };
const LATER: Window = { afterMs: 5000, lengthMs: 10_000 };

interface Case {
  command(pid: number, file: string): Command;
  pairs: number;
  limit?: number;
  /** In place of that, for what is added to the server alone. */
  limitMicroseconds?: number;
}

const recording = (prefix: string[], interval: string, limit: number): Case => ({
  command: (pid, file) => [
    ...[...prefix, CLRLENS, "record", pid, "--interval", interval],
    ...["--duration", "1h", "--no-report", "-o", file],
  ],
  pairs: 16,
  limit,
});

const CASES: Record<string, Case> = {
  "perf as root, 10 ms": recording([], "10ms", 1),
  "perf as root, 1 ms": recording([], "1ms", 5),
  "perf as a user, 10 ms": recording(WAYS["perf as a user"], "10ms", 2),
  "ptrace, 10 ms": recording(WAYS.ptrace, "10ms", 2),
  "--event status": {
    command: (pid, file) => [...recording([], "1s", 0).command(pid, file), "--event", "status"],
    pairs: 5,
    limitMicroseconds: 20,
  },
  "dotnet-trace": {
    command: (pid, file) => [
      ...[peer("dotnet-trace"), "collect", "-p", pid],
      ...["--profile", "dotnet-sampled-thread-time", "-o", file],
    ],
    pairs: 5,
  },
};

/** By how much each of some totals grows in `ms`. */
async function growthOver(ms: number, read: () => number[] | Promise<number[]>): Promise<number[]> {
  const before = await read();
  await sleep(ms);
  return (await read()).map((value, i) => value - before[i]);
}

/** Microseconds of CPU time for each request, of the server and of the recorder's processes. */
async function measureWindow(server: Server, recorders: number[], window = EARLY) {
  const read = async () => [
    Number((await server.ask("")).split(" ")[0]),
    cpuMicroseconds(server.pid),
    recorders.reduce((total, pid) => total + cpuMicroseconds(pid), 0),
  ];
  const [requests, own, recorder] = await growthOver(window.lengthMs, read);
  return { server: own / requests, recorder: recorder / requests };
}

/** Gives its process id once it has recorded for `ms`. */
async function startRecorder(
  scope: Scope,
  server: { pid: number },
  test: Case,
  ms: number,
): Promise<number> {
  const file = join(scratch(scope), "recording");
  const { child, done } = launch(test.command(server.pid, file));
  scope.after(async () => {
    child.kill("SIGINT");
    await done;
    await sleep(100);
  });
  await until("the recording to start", () => statSync(file, { throwIfNoEntry: false }));
  await sleep(ms);
  return child.pid as number;
}

const measureRecorded = (server: Server, test: Case, window = EARLY) =>
  scoped(async (scope) => {
    const pid = await startRecorder(scope, server, test, window.afterMs);
    return measureWindow(server, [pid, ...childrenOf(pid)], window);
  });

async function compare(server: Server, name: string, test: Case): Promise<void> {
  const [totals, recorders, plains, added]: number[][] = [[], [], [], []];
  let before = await measureWindow(server, []);
  while (totals.length < Number(process.env.PAIRS ?? test.pairs)) {
    const recorded = await measureRecorded(server, test);
    const after = await measureWindow(server, []);
    const plain = (before.server + after.server) / 2;
    totals.push((100 * (recorded.server + recorded.recorder - plain)) / plain);
    recorders.push((100 * recorded.recorder) / plain);
    plains.push(plain);
    added.push(recorded.server - plain);
    before = after;
  }
  const [total, own] = [totals, recorders].map(
    (all) => `${mean(all).toFixed(2)}% ± ${margin(all).toFixed(2)}`,
  );
  const figure = `${total}, the recorder's own ${own}, on ${mean(plains).toFixed(0)} µs`;
  const each = `${mean(added).toFixed(1)} ± ${margin(added).toFixed(1)} µs on ${mean(plains).toFixed(0)}`;
  const most = test.limitMicroseconds;
  if (most) printRow(name, each, `at most ${most} µs`, mean(added) <= most);
  else if (test.limit)
    printRow(
      name,
      figure,
      `at most ${test.limit}%`,
      Math.max(mean(totals), mean(recorders)) <= test.limit,
    );
  else console.log(`${name.padEnd(44)} ${figure}`);
  if (most) return;
  const later = await measureRecorded(server, test, LATER);
  const share = (100 * later.recorder) / mean(plains);
  console.log(`${`${name}, after 5 s`.padEnd(44)} the recorder's own ${share.toFixed(2)}%`);
}

/** No sampler that uses perf can cost less. The period is off the load's, as clrlens's own is. */
async function measureTimers(server: Server, name: string): Promise<void> {
  const lines = await succeed([tool("timer_cost"), server.pid, 930, 1000]);
  const pairs = lines
    .trim()
    .split("\n")
    .map((line) => line.split(" ").map(Number));
  const plain = mean(pairs.map(([without]) => without));
  const added = pairs.map(([without, timed]) => (100 * (timed - without)) / plain);
  console.log(`${name.padEnd(44)} ${mean(added).toFixed(2)}% ± ${margin(added).toFixed(2)}`);
}

/** The runtime sends any client its events from a thread of its own. */
const measureEventThread = (server: Server, name: string) =>
  scoped(async (scope) => {
    await startRecorder(scope, server, CASES["perf as root, 10 ms"], LATER.afterMs);
    const senders = threadFiles(server.pid, "comm").filter(
      ({ text }) => text === ".NET EventPipe\n",
    );
    const microseconds = ({ tid }: { tid: number }): number =>
      Number.parseInt(threadFile(server.pid, tid, "schedstat")) / 1000;
    const read = (): number[] => [sum(senders.map(microseconds)), cpuMicroseconds(server.pid)];
    const [thread, all] = await growthOver(LATER.lengthMs, read);
    console.log(`${name.padEnd(44)} ${((100 * thread) / all).toFixed(2)}%`);
  });

const FLOORS = {
  "perf's timers alone, 1 ms": measureTimers,
  "The runtime's event thread": measureEventThread,
};

if ([...Object.keys(FLOORS), ...Object.keys(CASES)].some(wanted)) {
  await scoped(async (scope) => {
    const server = await startServer(scope);
    for (const [name, measure] of Object.entries(FLOORS)) {
      if (wanted(name)) await measure(server, name);
    }
    for (const [name, test] of Object.entries(CASES)) {
      if (wanted(name)) await compare(server, name, test);
    }
  });
}

// It has more threads, deeper stacks and a larger heap.
if (wanted("The test service")) {
  await scoped(async (scope) => {
    const service = await startLoadedService(scope);
    for (const name of ["perf as root, 10 ms", "perf as a user, 10 ms", "ptrace, 10 ms"]) {
      const [ours, theirs] = await scoped(async (inner) => {
        const pid = await startRecorder(inner, service, CASES[name], LATER.afterMs);
        const read = (): number[] => [
          sum([pid, ...childrenOf(pid)].map(cpuMicroseconds)),
          cpuMicroseconds(service.pid),
        ];
        const used = await growthOver(LATER.lengthMs, read);
        return used.map((microseconds) => (microseconds / LATER.lengthMs / 10).toFixed(1));
      });
      console.log(
        `${`The test service, ${name}`.padEnd(44)} ${ours}% of a core, beside ${theirs}%`,
      );
    }
  });
}
