// One round of each incident. stress_incidents.test.ts has twenty.
import assert from "node:assert/strict";
import { test } from "node:test";
import {
  LASTING_INCIDENTS,
  PASSING_INCIDENTS,
  SLOW_START,
  assertNamesCause,
  crashIncident,
  recordIncident,
  recordStart,
} from "./incidents.ts";
import { startBackends, startService } from "./service.ts";

test("the first finding names the cause", async (t) => {
  const backends = await startBackends(t);

  await t.test("slow start", async (t) => {
    const summary = await recordStart(t, backends, ["--fault", "slow-start"]);
    assertNamesCause(summary, SLOW_START);
    assert.match(summary, /^CPU time: .*JIT \d+%.*type loading \d+%/m);
    assert.match(
      summary,
      /^ {2}Threads waited .* for the JIT.* longest in:\n(.*\n)*? +[\d.]+ m?s {2}\S/m,
    );
  });

  for (const [name, incident] of Object.entries(LASTING_INCIDENTS)) {
    await t.test(name, async (t) => {
      const service = await startService(t, { backends });
      const summary = await recordIncident(t, service, incident);
      assertNamesCause(summary, incident);
      if (name === "leaked connections") assert.match(summary, /last used for: SELECT count/);
    });
  }

  const service = await startService(t, { backends });
  const incidents = { ...PASSING_INCIDENTS, crash: crashIncident("timer-exception") };
  for (const [name, incident] of Object.entries(incidents)) {
    await t.test(name, async (t) => {
      const summary = await recordIncident(t, service, incident);
      assertNamesCause(summary, incident);
    });
  }
});
