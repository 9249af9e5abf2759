// .NET 11 prefers DOTNET_PROFILER and its like to the variables that begin with CORECLR_.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { callsCommand, profiler, profilerEnvironment, startCalls, WAYS } from "./flowing.ts";
import { CLRLENS, clrlens, refuses, scratch, succeed } from "./harness.ts";
import { guidOf, runLogged } from "./hosting.ts";

const older = (digit, way = WAYS.AT_JIT) => profilerEnvironment(way, digit);
const newer = (digit, way = WAYS.AT_JIT) =>
  Object.fromEntries(
    Object.entries(older(digit, way)).map(([name, value]) => [
      name.replace("CORECLR_", "DOTNET_"),
      value,
    ]),
  );

test("doctor names the profiler that each runtime loads", async (t) => {
  for (const [runtime, env, digit, status] of [
    [11, { ...older(1), ...newer(2) }, 2, "loaded"],
    [10, { ...older(1), ...newer(2) }, 1, "loaded"],
    [11, { ...older(1), DOTNET_ENABLE_PROFILING: "0" }, 1, "ignored"],
    [10, newer(2), 2, "ignored"],
  ]) {
    const target = await startCalls(t, runtime, { env });
    assert.equal(await target.ask("Sum 1"), status === "loaded" ? `${digit}` : "0");
    const { clients } = JSON.parse(await clrlens("doctor", target.pid, "--json"));
    assert.deepEqual(
      clients.map((client) => [client.guid, client.status]),
      [[guidOf(profiler(WAYS.AT_JIT, digit)), status]],
    );
  }
});

test("run hosts such a profiler, and flow names it as the slot's owner", async (t) => {
  const options = ["--profiler", profiler(WAYS.AT_REJIT, 3)];
  const env = newer(2);
  assert.equal((await runLogged(t, options, { env, runtime: 11 })).answer, "32");
  const off = { DOTNET_ENABLE_PROFILING: "0" };
  assert.equal((await runLogged(t, options, { env: off, runtime: 11 })).answer, "3");
  const { pid } = await startCalls(t, 11, { env });
  await refuses(["flow", pid], 1, /librewriter\.so/);
});

test("bisect's bare run loads no profiler", async (t) => {
  const command = ["sh", "-c", '[ "$("$@")" = 0 ]', "sh", ...callsCommand(11, "Sum", 1)];
  const options = ["--json", "--repeat", 1, "-o", join(scratch(t), "logs")];
  const found = await succeed([CLRLENS, "bisect", ...options, "--", ...command], { env: newer(2) });
  assert.equal(JSON.parse(found).culprits.length, 1, found);
});
