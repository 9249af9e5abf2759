// A target that damages its own runtime's structures.
import assert from "node:assert/strict";
import { test } from "node:test";
import { allBlocked, kinds } from "./hangs.ts";
import { stacksOf, startScenario } from "./harness.ts";
import { names, record } from "./samples.ts";
import { framesOf, spell } from "./shapes.ts";

const VICTIM = "Scenarios.Damage+Victim.Wait";
const WHOLE = `${VICTIM}<KeyValuePair<int, long>>()`;

const managed = (frames) => frames.filter((frame) => frame.kind === "managed").map(spell);

test("damage costs only the frame or finding concerned", async (t) => {
  // Tiering would have the runtime walk its own damaged list of threads.
  const target = await startScenario(t, 10, ["Damage"], { env: { DOTNET_TieredCompilation: "0" } });
  await allBlocked(target.pid);
  const sound = await stacksOf(target.pid);
  assert.ok(managed(framesOf(sound, "victim")).includes(WHOLE));
  assert.deepEqual(kinds(sound.findings), ["deadlock"]);

  /** Every frame must be as before, but for the victim's, which must be one of `allowed`. */
  function assertFrames(thread, frames, allowed) {
    const wanted = managed(framesOf(sound, thread));
    const found = managed(frames);
    const at = wanted.indexOf(WHOLE);
    if (at >= 0) assert.match(found.splice(at, 1, WHOLE)[0], allowed);
    assert.deepEqual(found, wanted, thread);
  }
  const THREADS = ["victim", "before", "cycle-0", "cycle-1"];
  const named = /Victim\.Wait<KeyValuePair<int, long>>\(\)$/;
  const unknown = /^\[unknown\]$/;

  for (const [damage, frame, findings, note] of [
    ["cyclic-threads", named, ["deadlock"]],
    ["cut-threads", named, []],
    ["no-threads", named, [], /list of threads is damaged.*deadlocks.*cannot be seen/],
    ["cyclic-type", /Victim\.Wait<T>\(\)$/, ["deadlock"]],
    ["wild-module", unknown, ["deadlock"]],
    ["other-method", unknown, ["deadlock"]],
  ] as const) {
    await t.test(damage, async (t) => {
      t.after(() => target.ask("repair"));
      await target.ask(damage);
      const snapshot = await stacksOf(target.pid);
      for (const thread of THREADS) assertFrames(thread, framesOf(snapshot, thread), frame);
      assert.deepEqual(kinds(snapshot.findings), findings);
      assert.match(snapshot.notes?.join() ?? "", note ?? /^$/);
    });
  }

  await t.test("memory that changes while it is read", async (t) => {
    await target.ask("tear");
    const allowed =
      /^(\[unknown\]|Scenarios\.Damage\+Victim\.Wait(<(T|KeyValuePair<int, long>)>)?\(\))$/;
    const seen = new Set();
    for (let look = 0; look < 30 || seen.size < 2; look++) {
      assert.ok(look < 300, "the damage never showed");
      const snapshot = await stacksOf(target.pid);
      for (const thread of THREADS) assertFrames(thread, framesOf(snapshot, thread), allowed);
      for (const { summary } of snapshot.findings) assert.doesNotMatch(summary, /owner ended/);
      seen.add(names(framesOf(snapshot, "victim")).includes(VICTIM));
    }
    const capture = await record(t, [target.pid, "--interval", "1ms", "--samples", 300]);
    for (const thread of THREADS)
      assertFrames(thread, capture.samplesOf(thread)[0].frames, allowed);
  });
});
