// Many crashes, dumps, stops and threads. The short forms are dumps.test.ts, interruptions.test.ts
// and events_churn.test.ts.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import {
  CALLS,
  LOADS,
  SETUPS,
  assertCollectWorks,
  assertUninterrupted,
  crashWhileRecorded,
  startCalling,
  startHarm,
  startRecorder,
} from "./harm.ts";
import { BUILDS, CLRLENS, launch, scratch, sleep, stacksOf } from "./harness.ts";
import { SAMPLERS, sum } from "./samples.ts";
import { IS_LONG, seededRandom } from "./stress.ts";
import { growthByChurn } from "./workers.ts";

for (const [name, setup] of Object.entries(SETUPS)) {
  for (const [load, threads] of Object.entries(LOADS)) {
    const crashes = IS_LONG ? 50 : Number(load === "quiet");
    if (!crashes) continue;
    test(`${crashes} crashes leave their dumps, ${load}, ${name}`, async (t) => {
      const random = seededRandom();
      for (let round = 0; round < crashes; round++) {
        const options = { ...setup, runtime: BUILDS[random(BUILDS.length)] };
        const how = setup.crashes[random(setup.crashes.length)];
        await t.test(`${how} on ${options.runtime}`, (t) =>
          crashWhileRecorded(t, how, threads, options),
        );
      }
    });
  }

  if (!IS_LONG) continue;
  test(`dotnet-dump collects 20 times from a busy process, ${name}`, async (t) => {
    const target = await startHarm(t, LOADS.busy, setup);
    await startRecorder(t, target.pid, setup);
    for (let round = 0; round < 20; round++) await assertCollectWorks(t, target, setup);
  });
}

for (const [sampler, prefix] of Object.entries(SAMPLERS)) {
  test(`no call fails or waits twice under watch and stacks, with ${sampler}`, async (t) => {
    const names = [...CALLS, "signalled", "patient_recv"];
    const target = await startCalling(t, names);
    const options = ["--on", "crash", "-o", join(scratch(t), "captures")];
    const watcher = launch([...prefix, CLRLENS, "watch", target.pid, ...options]);
    t.after(() => (watcher.child.kill("SIGKILL"), watcher.done));
    for (const end = Date.now() + (IS_LONG ? 60_000 : 1500); Date.now() < end; await sleep(100))
      await stacksOf(target.pid);
    assert.equal(watcher.child.exitCode, null, watcher.output.stderr);
    const calls = await assertUninterrupted(target, names);
    const { longest } = calls.find((call) => call.name === "patient_recv");
    t.diagnostic(`${sum(calls.map((call) => call.made))} calls; 400 ms took up to ${longest} ms`);
    assert.ok(longest < 800, `a wait of 400 ms took ${longest} ms`);
  });
}

if (IS_LONG) {
  test("a million threads that throw and end do not grow the target", async (t) => {
    const growth = await growthByChurn(t, "10.0.15", 1_000_000, 2500);
    t.diagnostic(`the target grew by ${growth} bytes`);
    assert.ok(growth < 8 << 20, `the target grew by ${growth} bytes`);
  });
}
