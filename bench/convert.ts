// Converting a .nettrace file, beside `dotnet-trace convert`; and how exports grow with a capture.
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { CLRLENS, launch, scenarioCommand, sleep, tool } from "../tests/e2e/harness.ts";
import { median, peer, printRow } from "./lib/measure.ts";

const folder = mkdtempSync(join(tmpdir(), "clrlens-bench-"));

/** Runs a command three times, and gives the median in seconds. */
function seconds(command: string[]): number {
  const times = [0, 1, 2].map(() => {
    const start = performance.now();
    const result = spawnSync(command[0], command.slice(1), { encoding: "utf8" });
    if (result.status !== 0) throw new Error(`${command.join(" ")}\n${result.stderr}`);
    return (performance.now() - start) / 1000;
  });
  return median(times);
}

/** Has the runtime trace a process with 200 parked threads and a busy one. */
async function traceFor(duration: number): Promise<string> {
  const file = join(folder, "busy.nettrace");
  const env = {
    DOTNET_EnableEventPipe: "1",
    DOTNET_EventPipeOutputPath: file,
    DOTNET_EventPipeConfig: "Microsoft-DotNETCore-SampleProfiler:0:4",
  };
  const { child, done } = launch(scenarioCommand(10, "Busy", "200"), { env });
  await sleep(duration * 1000);
  child.stdin.end();
  await done;
  return file;
}

const exportSeconds = (file: string, format: string, output: string): number =>
  seconds([CLRLENS, "export", file, "--format", format, "--max-disk", "none", "-o", output]);

async function compareWithDotnetTrace(): Promise<void> {
  const file = await traceFor(8);
  const size = `${(statSync(file).size / 1e6).toFixed(1)} MB`;
  const out = join(folder, "out");
  for (const [ours, theirs] of Object.entries({ speedscope: "Speedscope", chrome: "Chromium" })) {
    const own = exportSeconds(file, ours, out);
    const other = seconds([peer("dotnet-trace"), "convert", file, "--format", theirs, "-o", out]);
    const figure = `${own.toFixed(3)} s; dotnet-trace ${other.toFixed(2)} s; ${(other / own).toFixed(0)} times`;
    printRow(`${size} of nettrace to ${ours}`, figure, "3 times as fast", other / own >= 3);
  }
}

function measureGrowth(): void {
  const files = ["60", "600"].map((length) => {
    const file = join(folder, `${length}.lens`);
    spawnSync(tool("make_capture"), [file, length, "200"]);
    return file;
  });
  for (const format of ["collapsed", "speedscope", "pprof", "chrome", "nettrace", "jsonl"]) {
    const [short, long] = files.map((file) => exportSeconds(file, format, "/dev/null"));
    const figure = `${short.toFixed(3)} s and ${long.toFixed(3)} s; ${(long / short).toFixed(1)} times`;
    printRow(`200 threads, 1 and 10 min, to ${format}`, figure, "10 times", long / short <= 10);
  }
}

try {
  await compareWithDotnetTrace();
  measureGrowth();
} finally {
  rmSync(folder, { recursive: true });
}
