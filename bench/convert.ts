// Converting a .nettrace file, beside `dotnet-trace convert`; and how exports grow with a capture.
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { CLRLENS, ROOT, launch, scenarioCommand, sleep, tool } from "../tests/e2e/harness.ts";

const DOTNET_TRACE = join(ROOT, "build/peers/dotnet-trace");
const folder = mkdtempSync(join(tmpdir(), "clrlens-bench-"));

/** Runs a command three times, and gives the median in seconds. */
function seconds(command: string[]): number {
  const times = [0, 1, 2].map(() => {
    const start = performance.now();
    const result = spawnSync(command[0], command.slice(1), { encoding: "utf8" });
    if (result.status !== 0) throw new Error(`${command.join(" ")}\n${result.stderr}`);
    return (performance.now() - start) / 1000;
  });
  return times.sort((a, b) => a - b)[1];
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

const exporting = (file: string, format: string, output: string): string[] => [
  CLRLENS,
  "export",
  file,
  "--format",
  format,
  "-o",
  output,
];

async function compareWithDotnetTrace(): Promise<void> {
  const file = await traceFor(8);
  console.log(`Converting ${(statSync(file).size / 1e6).toFixed(1)} MB of nettrace`);
  for (const [ours, theirs] of [
    ["speedscope", "Speedscope"],
    ["chrome", "Chromium"],
  ]) {
    const own = seconds(exporting(file, ours, join(folder, "own")));
    const peer = seconds([
      DOTNET_TRACE,
      "convert",
      file,
      "--format",
      theirs,
      "-o",
      join(folder, "peer"),
    ]);
    console.log(
      `  to ${ours}: ${own.toFixed(3)} s, dotnet-trace ${peer.toFixed(2)} s: ` +
        `${(peer / own).toFixed(0)} times as fast (target: 3)`,
    );
  }
}

function measureGrowth(): void {
  const [small, large] = ["60", "600"].map((length) => {
    const file = join(folder, `${length}.lens`);
    spawnSync(tool("make_capture"), [file, length, "200"]);
    return file;
  });
  console.log("Exporting 1 and 10 minutes of 200 threads");
  for (const format of ["collapsed", "speedscope", "pprof", "chrome", "nettrace", "jsonl"]) {
    const [short, long] = [small, large].map((file) =>
      seconds(exporting(file, format, "/dev/null")),
    );
    console.log(
      `  to ${format}: ${short.toFixed(3)} s and ${long.toFixed(3)} s: ` +
        `grows ${(long / short).toFixed(1)} times (target: at most 10)`,
    );
  }
}

try {
  await compareWithDotnetTrace();
  measureGrowth();
} finally {
  rmSync(folder, { recursive: true });
}
