// Starts tests/targets/Workers, and records it while its threads come and go.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { CLRLENS, launch, published, run, scratch, sleep, startTarget, until } from "./harness.ts";
import { memoryOf } from "./watching.ts";

/** `runtime` is "6", or a build in tests/targets/Runtimes. */
export const startWorkers = (t, runtime) =>
  runtime === "6"
    ? startTarget(t, [published("workers-6/Workers")])
    : startTarget(t, [published("workers-from-8/Workers")], {
        env: { DOTNET_ROOT_X64: published(`runtimes/${runtime}`) },
        timeout: 3_600_000,
      });

/** Records the default events until the returned function is called, which gives the file. */
export async function startRecordingEvents(t, pid) {
  const file = join(scratch(t), "capture.lens");
  const options = ["--interval", "100ms", "--duration", "1h", "--no-report", "-o", file];
  const { child, done } = launch([CLRLENS, "record", pid, ...options], { timeout: 3_600_000 });
  t.after(() => (child.kill("SIGKILL"), done));
  await until("the first chunk", () => existsSync(file));
  await sleep(300);
  return async () => {
    await sleep(300);
    child.kill("SIGINT");
    assert.equal((await done).status, 0);
    return file;
  };
}

/** Gives the runtime time to send its events and free its buffers. */
export async function settledMemory(pid) {
  await sleep(500);
  return memoryOf(pid, "RssAnon");
}

/** The parts of a capture's records that match, without parsing what may be a million of them. */
async function grepCapture(file, pattern) {
  const script = `"$0" export "$1" --format jsonl --max-disk none | grep -oP "$2"`;
  const { stdout } = await run(["bash", "-c", script, CLRLENS, file, pattern]);
  return stdout.split("\n").slice(0, -1);
}

/** The threads are numbered from 0, and each throws its number. */
export async function assertEachThrewOnce(file, count) {
  const seen = new Uint8Array(count);
  for (const number of await grepCapture(file, '"message":"\\K\\d+')) seen[Number(number)]++;
  const wrong = [...seen.keys()].filter((number) => seen[number] !== 1);
  const some = wrong.slice(0, 10).map((number) => `${seen[number]} of thread ${number}`);
  assert.equal(wrong.length, 0, `${wrong.length} threads are miscounted: ${some.join(", ")}`);
}

/** Runs `threads` threads in all, and returns the bytes by which the recorded target has grown. */
export async function growthByChurn(t, runtime, threads, perSecond) {
  const target = await startWorkers(t, runtime);
  const finish = await startRecordingEvents(t, target.pid);
  await target.ask(`churn 3000 ${perSecond}`);
  const before = await settledMemory(target.pid);
  const total = Number(await target.ask(`churn ${threads} ${perSecond}`));
  const growth = (await settledMemory(target.pid)) - before;
  await assertEachThrewOnce(await finish(), total);
  return growth;
}
