// A stop must not make a system call fail, or start its timeout over.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { CALLS, assertUninterrupted, startCalling, startHarm, startRecorder } from "./harm.ts";
import { CLRLENS, scratch, sleep, stacksOf, succeed, until } from "./harness.ts";
import { SAMPLERS, isComplete, names, record, threadFile, tidOf } from "./samples.ts";

// "signalled" counts as interrupted unless it fails exactly when a real signal's handler has run.
const ALL = [...CALLS, "signalled"];

test("no call fails under record or stacks, and a real signal still interrupts", async (t) => {
  const target = await startCalling(t, ALL);
  const options = ["--duration", "1500ms", "--interval", "1ms", "--no-report", "-o"];
  for (const prefix of Object.values(SAMPLERS))
    await succeed([
      ...prefix,
      CLRLENS,
      "record",
      target.pid,
      ...options,
      join(scratch(t), "a.lens"),
    ]);
  for (let round = 0; round < 5; round++) await stacksOf(target.pid);
  await assertUninterrupted(target, ALL);
});

test("no call fails when clrlens is killed during a stop", async (t) => {
  const calls = ["epoll_pwait2", "signalled"];
  const target = await startCalling(t, calls);
  for (let round = 0; round < 5; round++) {
    const recorder = await startRecorder(t, target.pid, { interval: "200us" });
    await sleep(20);
    recorder.child.kill("SIGKILL");
    await recorder.done;
  }
  await assertUninterrupted(target, calls);
});

/** The frames from the one of varying size to the thread's own method; null if none is provable. */
const WAITERS = {
  stackalloc: ["WaitBelowStackalloc", "Work"],
  alloca0: ["wait_below_alloca", "Work"],
  alloca1: ["local_waiter", "wait_below_alloca", "Work"],
  alloca2: ["exported_waiter", "wait_below_alloca", "Work"],
  alloca3: null,
};

for (const runtime of ["8.0.0", "9.0.23", "10.0.15", "11.0.0"]) {
  test(`threads in epoll_wait below alloca are walked without a stop, on ${runtime}`, async (t) => {
    const { pid } = await startHarm(t, Object.keys(WAITERS), { runtime });
    const fileOfEach = (file) =>
      Object.keys(WAITERS).map((name) => threadFile(pid, tidOf(pid, name), file));
    const EPOLL_WAIT = /^232 /;
    await until("the waits", () => fileOfEach("syscall").every((text) => EPOLL_WAIT.test(text)));
    const before = fileOfEach("schedstat");
    const { threads } = await stacksOf(pid);
    const capture = await record(t, [pid, "--duration", "100ms"]);
    assert.deepEqual(fileOfEach("schedstat"), before, "a thread was woken");

    for (const [name, expected] of Object.entries(WAITERS)) {
      const shown = threads.find((thread) => thread.name === name);
      for (const { frames } of [shown, capture.samplesOf(name).at(-1)]) {
        const own = names(frames).flatMap(
          (frame) => /\w*(waiter|alloc|[Ff]rames|\bWork\b)\w*/.exec(frame)?.[0] ?? [],
        );
        assert.deepEqual(own, expected ?? ["local_waiter"], name);
        assert.equal(isComplete(frames), expected !== null, name);
      }
    }
  });
}
