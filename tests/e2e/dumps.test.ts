// createdump needs ptrace too, and must never find one of our stops in its way.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import {
  LOADS,
  SETUPS,
  assertCollectWorks,
  assertCrashLeavesDump,
  crashWhileRecorded,
  startDumping,
  startHarm,
  startRecorder,
} from "./harm.ts";
import { until } from "./harness.ts";
import { childrenOf, readCapture, threadFile, tidOf } from "./samples.ts";

const RUNTIMES = ["8.0.22", "10.0.15", "11.0.0"];

for (const [index, [name, setup]] of Object.entries(SETUPS).entries()) {
  test(`a busy process that is sampled with ptrace leaves its crash dump, ${name}`, (t) =>
    crashWhileRecorded(t, setup.crashes[index % 2], LOADS.busy, {
      ...setup,
      runtime: RUNTIMES[index],
    }));
}

test("createdump waits for a tracer that gets no CPU in the middle of a stop", async (t) => {
  const target = await startDumping(t, ["spin"], {});
  const recorder = await startRecorder(t, target.pid, { interval: "200us" });
  const spinner = tidOf(target.pid, "spin");
  const isTraced = () => !/^TracerPid:\t0$/m.test(threadFile(target.pid, spinner, "status"));
  const [tracer] = childrenOf(recorder.child.pid);
  const stateOfTracer = () => /\) (.)/.exec(readFileSync(`/proc/${tracer}/stat`, "utf8"))[1];
  await until("the tracer to be caught in a stop", () => {
    for (let tries = 0; tries < 1000 && !isTraced();) tries++;
    process.kill(tracer, "SIGSTOP");
    while (!"TZ".includes(stateOfTracer()));
    if (isTraced()) return true;
    process.kill(tracer, "SIGCONT");
    return false;
  });
  await assertCrashLeavesDump(target, "fault");
});

test("dotnet-dump collects from a sampled process, and the sampling goes on", async (t) => {
  const target = await startHarm(t, ["spin", "spin", "nap"]);
  const recorder = await startRecorder(t, target.pid, { interval: "1ms" });
  await assertCollectWorks(t, target);
  await until("a stop after the dump", () => {
    const spinner = tidOf(target.pid, "spin");
    for (let tries = 0; tries < 1000; tries++)
      if (!/^TracerPid:\t0$/m.test(threadFile(target.pid, spinner, "status"))) return true;
    return false;
  });
  recorder.child.kill("SIGTERM");
  assert.equal((await recorder.done).status, 0);
  const capture = await readCapture(recorder.file);
  assert.deepEqual([...new Set(capture.of("process").map(({ sampler }) => sampler))], ["ptrace"]);
});
