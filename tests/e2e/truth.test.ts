// A real program at work: nearly every stack must reach its thread's start.
import { join } from "node:path";
import { test } from "node:test";
import { assertComplete, recordFinely } from "./checks.ts";
import { compilerCommand } from "./compiler.ts";
import { scratch } from "./harness.ts";
import { SAMPLERS } from "./samples.ts";

for (const [sampler, prefix] of Object.entries(SAMPLERS)) {
  test(`${sampler}: the C# compiler`, async (t) => {
    const folder = scratch(t);
    const file = join(folder, "csc.lens");
    await recordFinely(prefix, file, "--", ...(await compilerCommand(folder)));
    await assertComplete(t, file, /Microsoft\.CodeAnalysis\.CSharp\.Binder\./);
  });
}
