// The flight recorder's memory, and the delay of its triggers. docs/performance.md has the method.
import { appendFileSync, readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { compilerCommand } from "../tests/e2e/compiler.ts";
import { scratch, sleep, startScenario } from "../tests/e2e/harness.ts";
import { memoryOf, on, startService, startWatch } from "../tests/e2e/watching.ts";
import { type Scope, median, printRow, scoped, wanted } from "./lib/measure.ts";

const MB = 1 << 20;

/** What the recorder's forks, its tracer and its session guard, do not share with it. */
function helpersMemory(pid: number): number {
  const command = readFileSync(`/proc/${pid}/cmdline`, "utf8");
  let total = 0;
  for (const other of readdirSync("/proc").filter((name) => +name && +name !== pid)) {
    try {
      if (readFileSync(`/proc/${other}/cmdline`, "utf8") !== command) continue;
      const rollup = readFileSync(`/proc/${other}/smaps_rollup`, "utf8");
      total += 1024 * parseInt(rollup.split("Private_Dirty:")[1]);
    } catch {
      // It has ended meanwhile.
    }
  }
  return total;
}

interface Load {
  source: unknown[]; // what to watch
  go: () => Promise<unknown>; // keeps it busy for a moment
}

/** `kind` is one of tests/targets/Scenarios/Floods.cs. */
const flood =
  (kind: string) =>
  async (scope: Scope): Promise<Load> => {
    const target = await startScenario(scope, 10, ["Floods"]);
    return { source: [target.pid, "--event", "Flood"], go: () => target.ask(`${kind} 500`) };
  };

/** One compiler after another, for as long as the recorder lives. */
async function compilers(scope: Scope): Promise<Load> {
  const again = ["sh", "-c", 'while kill -0 $PPID 2>/dev/null; do "$@"; done', "-"];
  return {
    source: ["--", ...again, ...(await compilerCommand(scratch(scope)))],
    go: () => sleep(500),
  };
}

interface Strain {
  start: (scope: Scope) => Promise<Load>;
  bufferMb: number;
  fills: number; // how many times the ring is filled before it is saved
}

async function measureMemory(scope: Scope, title: string, strain: Strain): Promise<void> {
  const { source, go } = await strain.start(scope);
  const args = ["--buffer", `${strain.bufferMb}MB`, "--interval", "1ms"];
  const watch = await startWatch(scope, [...args, ...source]);
  const beyondBuffer = (): number =>
    (memoryOf(watch.child.pid, "VmHWM") + helpersMemory(watch.child.pid)) / MB - strain.bufferMb;
  for (let fills = 0; fills < strain.fills;) {
    await go();
    const { buffer, recorded_ns } = await watch.status();
    fills = ((buffer.used_bytes / buffer.capacity_bytes) * recorded_ns) / buffer.span_ns;
  }
  const recording = beyondBuffer();
  let saving = true;
  const saved = watch
    .save()
    .then(watch.save)
    .finally(() => (saving = false));
  while (saving) await go();
  await saved;
  const peak = beyondBuffer();
  const figure = `${recording.toFixed(1)} MB beyond --buffer; ${peak.toFixed(1)} MB while saving`;
  printRow(title, figure, "40 MB", peak <= 40);
}

const STRAINS: Record<string, Strain> = {
  "memory: events, 8MB filled 20 times": { start: flood("events"), bufferMb: 8, fills: 20 },
  "memory: new names, 8MB filled 3 times": { start: flood("names"), bufferMb: 8, fills: 3 },
  "memory: C# compilers, 2MB filled 3 times": { start: compilers, bufferMb: 2, fills: 3 },
  "memory: events, 250MB filled once": { start: flood("events"), bufferMb: 250, fills: 1.05 },
};

interface Cause {
  path?: string; // of the request that causes it; without one, a line is logged
  undo?: string;
  due?: number; // the condition is met no sooner than this many ms after the request is sent
  period?: number; // of a polled condition, in ms
  once?: boolean; // a process can do it only once
}

const ROUNDS = 12;

/** From just before the cause is set off, until the recorder's "fired" has been read. */
async function measureDelay(scope: Scope, spelling: string, cause: Cause): Promise<number[]> {
  const log = join(scratch(scope), "log");
  const service = await startService(scope);
  const args = ["--after", "0s", "--for", "0s", "--cooldown", "0s", "--count", "0"];
  const watch = await startWatch(scope, [
    service.pid,
    ...args,
    ...on(spelling.replace("LOG", log)),
  ]);
  const setOff = (): unknown => {
    if (spelling === "crash") return service.child.kill("SIGKILL");
    return cause.path ? service.get(cause.path) : appendFileSync(log, "error\n");
  };
  const delays: number[] = [];
  for (let round = 0; round < (cause.once ? 1 : ROUNDS); round++) {
    await sleep(150 + (cause.period ?? 100) * (1 + Math.random()));
    const fired = new Promise<number>((resolve) => {
      const listen = (text: string): void =>
        void (/fired/.test(text) && resolve(performance.now()));
      watch.child.stderr.on("data", listen);
    });
    const due = performance.now() + (cause.due ?? 0);
    await setOff();
    delays.push((await fired) - due);
    watch.child.stderr.removeAllListeners("data");
    if (cause.undo) await service.get(cause.undo);
  }
  return delays;
}

const CAUSES: Record<string, Cause> = {
  exception: { path: "/throw?type=io&text=x" },
  "gc-gen2": { path: "/collect?generation=2&blocking=true" },
  "gc-pause>200ms": { path: "/stall-gc?ms=500", due: 250 },
  "request>200ms": { path: "/slow/x?ms=500", due: 200 },
  "status:500": { path: "/status/500" },
  "log:Payment": { path: "/log?text=x" },
  "event:Shop-Orders/Placed": { path: "/order?total=1&customer=x" },
  "event:Shop-Orders/Ship;over=200ms": { path: "/ship?ms=500", due: 200 },
  "file:LOG~error": {},
  crash: { once: true },
  deadlock: { path: "/deadlock?cycle=true", period: 100, once: true },
  "threads>70": { path: "/threads?count=70&ms=400", period: 250 },
  "counter:Shop.Queue/length>0": { path: "/queue?length=1", undo: "/queue?length=0", period: 1000 },
};

for (const [title, strain] of Object.entries(STRAINS)) {
  if (wanted(title)) await scoped((scope) => measureMemory(scope, title, strain));
}
for (const [spelling, cause] of Object.entries(CAUSES)) {
  const title = `delay: ${spelling}`;
  if (!wanted(title)) continue;
  const delays: number[] = [];
  while (delays.length < ROUNDS) {
    delays.push(...(await scoped((scope) => measureDelay(scope, spelling, cause))));
  }
  const [longest, allowed] = [Math.max(...delays), 250 + (cause.period ?? 0)];
  const figure = `median ${median(delays).toFixed(0)} ms, longest ${longest.toFixed(0)} ms`;
  printRow(title, figure, `${allowed} ms`, longest <= allowed);
}
