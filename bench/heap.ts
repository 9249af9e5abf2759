// `heap` and the look for awaits, beside dotnet-gcdump and dotnet-dump. The largest heap takes 8 GB.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { startAwaits } from "../tests/e2e/awaiting.ts";
import { CLRLENS, scratch, sleep, succeed } from "../tests/e2e/harness.ts";
import { heapOf, startLeaks } from "../tests/e2e/leaking.ts";
import { memoryOf } from "../tests/e2e/watching.ts";
import { type Command, median, medianTime, peer, printRow, scoped, wanted } from "./lib/measure.ts";

/** The median CPU time in seconds, and peak memory in bytes. */
async function usageOf(scope, command: Command): Promise<[number, number]> {
  const file = join(scratch(scope), "usage");
  const runs: number[][] = [];
  while (runs.length < 3) {
    await succeed(["/usr/bin/time", "--format=%U %S %M", `--output=${file}`, ...command]);
    runs.push(readFileSync(file, "utf8").split(" ").map(Number));
  }
  return [
    median(runs.map(([user, system]) => user + system)),
    median(runs.map((run) => run[2] * 1024)),
  ];
}

/** Milliseconds to take a dump with the heap, and to run one command on it. */
async function throughDump(scope, pid: number, analysis: string): Promise<number> {
  const file = join(scratch(scope), "heap.dump");
  const lines = ["setsymbolserver -disable", analysis, "exit"].flatMap((line) => ["-c", line]);
  const collect = [peer("dotnet-dump"), "collect", "-p", pid, "--type", "Heap", "-o", file];
  const start = performance.now();
  await succeed(collect);
  await succeed([peer("dotnet-dump"), "analyze", file, ...lines]);
  return performance.now() - start;
}

function printRatio(title: string, ours: number, theirs: number): void {
  const times = `${ours.toFixed(0)} ms against ${theirs.toFixed(0)} ms`;
  printRow(title, `${times}: ${(theirs / ours).toFixed(1)} times`, "20 times", theirs / ours >= 20);
}

if (wanted("awaits")) {
  await scoped(async (scope) => {
    const { pid } = await startAwaits(scope, "10.0.15", ["ballast", "server", "stuck", "chains"]);
    await sleep(2500);
    const stacks = [CLRLENS, "stacks", pid];
    const ours = await medianTime(11, stacks);
    printRow("awaits, 200 MB", `${ours.toFixed(0)} ms`, "300 ms", ours < 300);
    const [, bytes] = await usageOf(scope, stacks);
    printRow("awaits, 200 MB", `${(bytes / 2 ** 20).toFixed(0)} MB`, "100 MB", bytes < 100 << 20);
    printRatio("awaits, dumpasync", ours, await throughDump(scope, pid, "dumpasync"));
  });
}

for (const millions of [10, 100]) {
  const title = `${millions} million objects`;
  if (!wanted(title)) continue;
  await scoped(async (scope) => {
    const { pid } = await startLeaks(scope, "10.0.15", [`cache=${millions * 500_000}`, "collect"]);
    const before = memoryOf(pid, "RssAnon");
    const { memory } = await heapOf(pid);
    const gigabytes = memory.managed_bytes / 2 ** 30;
    const [counting, own] = await usageOf(scope, [CLRLENS, "heap", pid]);
    const size = `of ${gigabytes.toFixed(2)} GB, in ${(own / 2 ** 20).toFixed(0)} MB`;
    const rate = counting / gigabytes;
    printRow(
      title,
      `${rate.toFixed(2)} s a GB ${size}`,
      "0.5 s, 64 MB",
      rate < 0.5 && own < 64 << 20,
    );
    const [searching, graph] = await usageOf(scope, [CLRLENS, "heap", pid, "--roots"]);
    const [rootRate, each] = [searching / gigabytes, graph / memory.objects];
    const roots = `roots: ${rootRate.toFixed(2)} s a GB, ${each.toFixed(1)} bytes an object`;
    printRow(title, roots, "2 s, 25 bytes", rootRate < 2 && each < 25);
    const added = (memoryOf(pid, "RssAnon") - before) / 2 ** 20;
    printRow(
      title,
      `the target gained ${added.toFixed(1)} MB, mapped files aside`,
      "1 MB",
      added < 1,
    );
    if (millions > 10) return;
    const ours = await medianTime(5, [CLRLENS, "heap", pid]);
    printRatio(`${title}, dumpheap`, ours, await throughDump(scope, pid, "dumpheap -stat"));
    const gcdump = [peer("dotnet-gcdump"), "collect", "-p", pid, "-o", join(scratch(scope), "a")];
    printRatio(`${title}, gcdump`, ours, await medianTime(1, gcdump));
  });
}
