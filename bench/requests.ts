// What recording requests and their calls costs the target, beside dotnet-trace with the same
// providers. The load is one request at a time.
import assert from "node:assert/strict";
import { statSync } from "node:fs";
import { join } from "node:path";
import { CLRLENS, launch, scratch, sleep, succeed, tool, until } from "../tests/e2e/harness.ts";
import { startService } from "../tests/e2e/service.ts";
import { startTill } from "../tests/e2e/till.ts";
import { readEvents } from "../tests/e2e/watching.ts";
import {
  type Scope,
  cpuMicroseconds,
  margin,
  mean,
  peer,
  printRow,
  scoped,
  wanted,
} from "./lib/measure.ts";

const ROUNDS = 6;

/** All code is optimised at once, and idle pool threads do not spin: CPU time is then steady. */
const STEADY = {
  DOTNET_TieredCompilation: "0",
  DOTNET_ReadyToRun: "0",
  DOTNET_ThreadPool_UnfairSemaphoreSpinLimit: "0",
};

interface Workload {
  pid: number;
  /** One request, how many of them make a turn, and how many calls each one sends. */
  send(): Promise<unknown>;
  requests: number;
  calls: number;
}

const WORKLOADS: Record<string, (scope: Scope) => Promise<Workload>> = {
  async requests(scope) {
    const till = await startTill(scope, 10, { env: STEADY });
    return { pid: till.pid, send: () => till.get("/status/200"), requests: 1500, calls: 1 };
  },
  async http(scope) {
    const till = await startTill(scope, 10, { env: STEADY });
    return { pid: till.pid, send: () => till.get("/relay/20"), requests: 100, calls: 20 };
  },
  async sql(scope) {
    const service = await startService(scope, { env: STEADY });
    await service.fault("n-plus-one");
    return { pid: service.pid, send: () => service.visit("orders"), requests: 80, calls: 21 };
  },
};

/** Returns the target's CPU time for each call, with the given recorder running or with none. */
async function measure(work: Workload, file?: string, command?: unknown[]): Promise<number> {
  const recorder = command && launch([...command, "-o", file]);
  if (file) await until("the recorder", () => statSync(file, { throwIfNoEntry: false }));
  await sleep(700);
  for (let i = 0; i < 5; i++) await work.send();
  await sleep(200);
  const before = cpuMicroseconds(work.pid);
  for (let i = 0; i < work.requests; i++) await work.send();
  await sleep(200);
  const used = cpuMicroseconds(work.pid) - before;
  recorder?.child.kill("SIGINT");
  if (recorder) assert.equal((await recorder.done).status, 0);
  return used / (work.requests * work.calls);
}

async function compare(scope: Scope, source: string): Promise<void> {
  const work = await WORKLOADS[source](scope);
  const filters = await succeed([tool("bridge_filters"), source]);
  const providers = [
    "Microsoft-AspNetCore-Server-Kestrel:0:4",
    `Microsoft-Diagnostics-DiagnosticSource:2:4:FilterAndPayloadSpecs="${filters}"`,
  ].join(",");
  const events = ["--event", "none", "--event", source];
  const ours = [CLRLENS, "record", work.pid, ...events, "--interval", "1s", "--duration", "1h"];
  const theirs = [peer("dotnet-trace"), "collect", "-p", work.pid, "--providers", providers];
  const rounds: number[][] = [];
  for (let round = 0; round <= ROUNDS; round++) {
    const [capture, trace] = ["a.lens", "a.nettrace"].map((name) => join(scratch(scope), name));
    rounds.push([
      await measure(work),
      await measure(work, capture, [...ours, "--no-report"]),
      await measure(work, trace, [...theirs, "--rundown", false]),
    ]);
    if (round) continue;
    // The first round warms up, and shows that both have recorded.
    const { of } = await readEvents(capture);
    const least = work.requests * work.calls;
    assert.ok(of(source === "requests" ? "request" : source).length >= least);
    assert.ok(statSync(trace).size > 1000 * least);
  }
  rounds.shift();
  const added = [1, 2].map((turn) => rounds.map((round) => round[turn] - round[0]));
  const [own, other] = added.map(
    (all) => `+${mean(all).toFixed(0)} ± ${margin(all).toFixed(0)} µs`,
  );
  const ratio = mean(added[0]) / mean(added[1]);
  const plain = mean(rounds.map((round) => round[0])).toFixed(0);
  const figure = `${own} on ${plain}; dotnet-trace ${other}; ${ratio.toFixed(2)} times`;
  printRow(`cost of --event ${source}, for each`, figure, "1.2 times", ratio <= 1.2);
}

for (const source of Object.keys(WORKLOADS)) {
  if (wanted(source)) await scoped((scope) => compare(scope, source));
}
