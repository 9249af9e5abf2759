// Events: decoding beside TraceEvent, memory, delay, and what each source costs the target.
import assert from "node:assert/strict";
import { statSync } from "node:fs";
import { join } from "node:path";
import { launch, published, scratch, sleep, succeed, tool, until } from "../tests/e2e/harness.ts";
import { SMALL_GEN0, megabytes, startRecording, startTill } from "../tests/e2e/till.ts";
import {
  type Scope,
  cpuMicroseconds,
  margin,
  mean,
  median,
  printRow,
  scoped,
  wanted,
} from "./lib/measure.ts";

type Till = Awaited<ReturnType<typeof startTill>>;

const EVERY_SOURCE = ["status", "log", "counters", "counter:Till.Meters", "Till-Events"];

/** All code is optimised at once, and idle pool threads do not spin: CPU time is then steady. */
const STEADY = {
  DOTNET_TieredCompilation: "0",
  DOTNET_ReadyToRun: "0",
  DOTNET_ThreadPool_UnfairSemaphoreSpinLimit: "0",
};

async function decoding(scope: Scope): Promise<void> {
  const file = join(scratch(scope), "events.nettrace");
  const env = {
    DOTNET_EnableEventPipe: "1",
    DOTNET_EventPipeRundown: "0",
    DOTNET_EventPipeOutputPath: file,
    DOTNET_EventPipeConfig:
      "Microsoft-Windows-DotNETRuntime:0x8000:2,Till-Events:0xc:4,Microsoft-Extensions-Logging:4:4",
  };
  const till = await startTill(scope, 10, { env });
  for (const acts of ["Events 600000", "Logs 200000", "Throws 20000"]) await till.call(acts);
  till.child.stdin.end();
  await till.done;
  const reader = ["dotnet", published("trace-reader/TraceReader.dll"), "--time", file];
  const ours = JSON.parse(await succeed([tool("decode_trace"), file]));
  const theirs = JSON.parse(await succeed(reader));
  assert.equal(ours.events, theirs.events);
  console.log(`${ours.events} events in ${(statSync(file).size / 1e6).toFixed(0)} MB`);
  for (const [key, title] of Object.entries({ bare: "the stream", whole: "with every field" })) {
    const ratio = theirs[key] / ours[key];
    const [own, other] = [ours, theirs].map((times) => (times[key] * 1000).toFixed(0));
    const figure = `${own} ms; TraceEvent ${other} ms; ${ratio.toFixed(1)} times`;
    printRow(`decoding, ${title}`, figure, "3 times as fast", ratio >= 3);
  }
}

/** The same work is done first without a recording, so that the heap has had its own growth. */
async function memory(scope: Scope, runtime: number, specs: string[]): Promise<void> {
  const till = await startTill(scope, runtime, { env: SMALL_GEN0 });
  const work = async () => {
    await till.get("/status/200");
    await till.call("Collects 100");
    await till.call("Throws 30000");
    await till.call("Logs 100000");
    await till.call("Flood 1000");
  };
  await work();
  const before = megabytes(till.pid, "VmRSS");
  let peak = before;
  const timer = setInterval(() => (peak = Math.max(peak, megabytes(till.pid, "VmRSS"))), 5);
  const recording = await startRecording(scope, till.pid, specs);
  const idle = megabytes(till.pid, "VmRSS") - before;
  await work();
  clearInterval(timer);
  const own = megabytes(recording.pid, "VmHWM");
  recording.child.stdin.end();
  await recording.done;
  printRow(
    `memory, .NET ${runtime}, ${specs.length ? "every source" : "the defaults"}`,
    `+${idle.toFixed(1)} MB; in floods +${(peak - before).toFixed(1)} MB (clrlens: ${own.toFixed(0)} MB)`,
    "16 MB",
    peak - before <= 16,
  );
}

async function delay(scope: Scope): Promise<void> {
  const till = await startTill(scope, 10);
  const { child, done } = launch([tool("event_delay"), till.pid]);
  scope.after(() => child.kill());
  await until("the sessions", async () => (await till.call("Listening")).status);
  for (let round = 0; round < 200; round++) {
    for (const acts of ["Events 1", "Throws 1", "Collects 1"]) await till.call(acts);
    await till.get("/status/200");
    await sleep(10 + 40 * Math.random());
  }
  await sleep(300);
  child.stdin.end();
  const { stdout } = await done;
  for (const kind of ["event", "throw", "GC", "request"]) {
    const ages = [...stdout.matchAll(new RegExp(`^${kind} (\\d+)`, "gm"))].map((m) => +m[1] / 1e6);
    assert.ok(ages.length >= 200, `${ages.length} of ${kind}`);
    const figure = `median ${median(ages).toFixed(0)} ms, worst ${Math.max(...ages).toFixed(0)} ms`;
    printRow(`delay, from ${kind} to record`, figure, "250 ms", Math.max(...ages) <= 250);
  }
}

interface Cost {
  unit: string;
  sources: string[];
  /** Returns how many units it did. */
  work(till: Till): Promise<number>;
}

/** A burst that the runtime's buffer holds, and time for the runtime to send it. */
const burst = (acts: string, count: number) => async (till: Till) => {
  await till.call(acts, count);
  await sleep(150);
  return count;
};

/** One request at a time, and fewer than 200 a second. */
async function pacedRequests(till: Till): Promise<number> {
  const count = 200;
  for (let i = 0; i < count; i++) await Promise.all([till.get("/status/200"), sleep(6)]);
  return count;
}

const COSTS: Cost[] = [
  { unit: "throw", sources: ["exceptions"], work: burst("Throws", 3000) },
  { unit: "GC", sources: ["gc"], work: burst("Collects", 500) },
  { unit: "event", sources: ["Till-Events"], work: burst("Events", 5000) },
  { unit: "message", sources: ["log"], work: burst("Logs", 3000) },
  { unit: "request", sources: ["gc exceptions"], work: pacedRequests },
  {
    unit: "idle second",
    sources: ["gc exceptions", "counters", "counter:Till.Meters"],
    work: () => sleep(2000, 2),
  },
];

/** The CPU time of the whole target, in turns with recordings that have no events. */
async function cost(scope: Scope, runtime: number, { unit, sources, work }: Cost): Promise<void> {
  const till = await startTill(scope, runtime, { env: STEADY });
  const measure = async (specs: string[]): Promise<number> => {
    const recording = await startRecording(scope, till.pid, ["none", ...specs]);
    await sleep(100);
    const before = cpuMicroseconds(till.pid);
    const units = await work(till);
    const used = cpuMicroseconds(till.pid) - before;
    assert.deepEqual((await recording.finish()).of("lost"), []);
    return used / units;
  };
  const turns = [[], ...sources.map((specs) => specs.split(" "))];
  const rounds: number[][] = [];
  await measure(turns.flat());
  while (rounds.length < 6) {
    const round: number[] = [];
    for (const specs of turns) round.push(await measure(specs));
    rounds.push(round);
  }
  const plain = mean(rounds.map((round) => round[0]));
  for (const [i, specs] of sources.entries()) {
    const added = rounds.map((round) => round[i + 1] - round[0]);
    const figure = `+${mean(added).toFixed(1)} ± ${margin(added).toFixed(1)} µs, on ${plain.toFixed(1)} µs`;
    console.log(`${`cost, .NET ${runtime}, per ${unit}: ${specs}`.padEnd(52)} ${figure}`);
  }
}

if (wanted("decoding")) await scoped(decoding);
for (const runtime of [8, 9, 10]) {
  for (const specs of [[], EVERY_SOURCE]) {
    if (wanted(`memory, .NET ${runtime}`)) await scoped((scope) => memory(scope, runtime, specs));
  }
}
if (wanted("delay")) await scoped(delay);
for (const entry of COSTS) {
  for (const runtime of entry.unit === "throw" ? [8, 10] : [10]) {
    if (wanted(`cost per ${entry.unit}`)) await scoped((scope) => cost(scope, runtime, entry));
  }
}
