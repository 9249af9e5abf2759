// What a recorder tells others of its own triggers.
import assert from "node:assert/strict";
import { appendFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { scratch, startScenario } from "./harness.ts";
import { AT_ONCE, on, startWatch } from "./watching.ts";

test("a secret in a trigger reaches neither status nor --exec", async (t) => {
  const { pid } = await startScenario(t, 10, ["Idle", 1]);
  const [log, secret] = [join(scratch(t), "log"), ["moss", "Ladle", "7731"].join("")];
  writeFileSync(log, "");
  const hook = ["--exec", 'echo "hook: $CLRLENS_TRIGGER" >&2'];
  const trigger = on(`file:${log}~Password=${secret}`);
  const watch = await startWatch(t, [pid, ...AT_ONCE, "--count", "0", ...trigger, ...hook]);
  appendFileSync(log, `Password=${secret}\n`);
  await watch.says(/^hook: file:.*Password=.*\n/m);
  const status = JSON.stringify(await watch.status());
  assert.match(status, /Password=/);
  assert.ok(!(status + watch.output.stderr).includes(secret), status + watch.output.stderr);
});
