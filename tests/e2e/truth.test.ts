// Real programs at work: nearly every stack must reach its thread's start.
import assert from "node:assert/strict";
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { clrlens, launch, published, scratch, startTarget, succeed, CLRLENS } from "./harness.ts";
import { SAMPLERS, sum } from "./samples.ts";

/** Judges the samples of running threads alone too, since those of idle ones are easy. */
async function assertComplete(t, file, expectedFrame) {
  for (const mode of ["wall", "cpu"]) {
    const lines = (await clrlens("export", file, "--format", "collapsed", "--mode", mode))
      .trim()
      .split("\n");
    const count = (some) => sum(some.map((line) => Number(line.slice(line.lastIndexOf(" ")))));
    const cut = lines.filter((line) => line.startsWith("[truncated]"));
    t.diagnostic(`${mode}: ${count(cut)} of ${count(lines)} samples truncated`);
    assert.ok(count(lines) > 2000);
    assert.ok(
      count(cut) <= count(lines) / 1000,
      cut.map((line) => line.slice(0, 150) + line.slice(line.lastIndexOf(" "))).join("\n"),
    );
    assert.ok(lines.some((line) => expectedFrame.test(line)));
  }
}

async function compilerCommand(folder) {
  const newest = async (list) =>
    [
      ...(await succeed(["dotnet", list])).matchAll(
        /^(?:Microsoft.NETCore.App )?(\d\S+) \[(.*)\]$/gm,
      ),
    ]
      .map(([, version, root]) => join(root, version))
      .at(-1);
  const runtime = await newest("--list-runtimes");
  const references = readdirSync(runtime).filter((name) =>
    /^System\.(Private\.CoreLib|Runtime|Linq|Collections)\.dll$/.test(name),
  );
  const classes = Array.from(
    { length: 1200 },
    (_, i) => `
    public record R${i}(int A, string B) {
      public async Task<int> M(List<R${i}> all) {
        await Task.Yield();
        return all.Where(r => r.A > ${i}).Select(r => r with { B = $"{r.A}" }).Sum(r => r.B.Length);
      }
    }`,
  );
  const source = join(folder, "big.cs");
  writeFileSync(
    source,
    `using System.Collections.Generic; using System.Linq; using System.Threading.Tasks;${classes.join("")}`,
  );
  const compiler = join(await newest("--list-sdks"), "Roslyn/bincore/csc.dll");
  return [
    "dotnet",
    compiler,
    "-nologo",
    "-optimize",
    "-target:library",
    `-out:${folder}/big.dll`,
    ...references.map((name) => `-r:${join(runtime, name)}`),
    source,
  ];
}

for (const [sampler, prefix] of Object.entries(SAMPLERS)) {
  const recordInto = (file, ...args) =>
    succeed([
      ...prefix,
      CLRLENS,
      "record",
      "--interval",
      "1ms",
      "--no-report",
      "-o",
      file,
      ...args,
    ]);

  test(`${sampler}: the C# compiler`, async (t) => {
    const folder = scratch(t);
    const file = join(folder, "csc.lens");
    await recordInto(file, "--", ...(await compilerCommand(folder)));
    await assertComplete(t, file, /Microsoft\.CodeAnalysis\.CSharp\.Binder\./);
  });

  test(`${sampler}: Kestrel with Server GC under load`, async (t) => {
    const shop = await startTarget(t, ["dotnet", published("shop/Shop.dll")], {
      env: { DOTNET_gcServer: "1" },
    });
    const load = launch(["wrk", "-t1", "-c16", "-d5s", `${shop.ready.split(" ")[1]}/cart`]);
    const file = join(scratch(t), "shop.lens");
    await recordInto(file, shop.pid, "--duration", "5s");
    assert.doesNotMatch((await load.done).stdout, /Non-2xx|Socket errors/);
    await assertComplete(t, file, /Shop\.Cart.*LoadAsync/);
  });
}
