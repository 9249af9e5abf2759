// `stacks` on dumps, beside `dotnet-dump analyze`. The large one needs 10 GB of memory and of disk.
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { dump } from "../tests/e2e/dumping.ts";
import { CLRLENS, scratch, sleep, startScenario } from "../tests/e2e/harness.ts";
import { type Command, medianTime, peer, printRow, scoped, wanted } from "./lib/measure.ts";

const TARGETS: Record<string, Command> = {
  "a small process": ["Deadlock"],
  "1,000 threads": ["Contention", 1000],
  "a heap of 10 GB": ["Ballast", 10],
};
const ANALYSIS = ["setsymbolserver -disable", "clrstack -all", "exit"].flatMap((line) => [
  "-c",
  line,
]);

for (const [title, scenario] of Object.entries(TARGETS)) {
  if (!wanted(title)) continue;
  await scoped(async (scope) => {
    const target = await startScenario(scope, 10, scenario);
    await sleep(1000);
    const file: string = await dump(scope, target, "withheap");
    target.child.kill("SIGKILL");
    await target.done;

    const stacks = [CLRLENS, "stacks", file];
    const ours = await medianTime(11, stacks);
    const theirs = await medianTime(5, [peer("dotnet-dump"), "analyze", file, ...ANALYSIS]);
    const times = `${ours.toFixed(1)} ms; dotnet-dump ${theirs.toFixed(0)} ms`;
    printRow(
      title,
      `${times}: ${(theirs / ours).toFixed(1)} times`,
      "20 times",
      theirs / ours >= 20,
    );

    const usage = join(scratch(scope), "usage");
    await medianTime(1, ["/usr/bin/time", "--format=%M", `--output=${usage}`, ...stacks]);
    const megabytes = Number(readFileSync(usage, "utf8")) / 1024;
    const size = (statSync(file).size / 2 ** 20).toFixed(0);
    printRow(title, `${megabytes.toFixed(1)} MB for a dump of ${size} MB`, "50 MB", megabytes < 50);
  });
}
