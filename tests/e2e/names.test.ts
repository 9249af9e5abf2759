import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { published, succeed, tool } from "./harness.ts";
import { checkShapes, startShapes } from "./shapes.ts";

const LATEST = { 8: "8.0.22", 9: "9.0.23", 10: "10.0.15" };

for (const [major, runtime] of Object.entries(LATEST)) {
  test(`.NET ${major}: ReadyToRun frames read like source`, async (t) => {
    await checkShapes(await startShapes(t, `precompiled-${major}`, { runtime }));
  });

  test(`.NET ${major}: optimised frames with inlining records read like source`, async (t) => {
    const env = { DOTNET_TieredCompilation: "0", DOTNET_RichDebugInfo: "1" };
    await checkShapes(await startShapes(t, "dependent", { runtime, env }));
  });
}

for (const runtime of ["8.0.0", ...Object.values(LATEST), "11.0.0"]) {
  test(`.NET ${runtime}: types, fields and statics are found by name`, async (t) => {
    const target = await startShapes(t, "dependent", { runtime });
    const { offsets, ...types } = JSON.parse(await target.ask("types"));
    const derived = types["Shapes.Types+Derived<System.String>"];
    const answers = [
      ...Object.entries(types).map(([name, address]) => [`name ${address}`, name]),
      ...Object.entries(offsets).map(([name, offset]) => [`field ${derived} ${name}`, `${offset}`]),
      [`field ${derived} Missing`, "none"],
      [`field ${types["Shapes.Types"]} Kept`, "none"],
      [
        `static ${types["Shapes.Types"]} Kept`,
        "System.Collections.Generic.Dictionary<System.String, System.Uri[]>",
      ],
      [`static ${types["Shapes.Types"]} Constant`, "none"],
      ["core System.Threading.Thread", types["System.Threading.Thread"]],
      ["core System.Thread", "0"],
      ["name 0", "none"],
      [`name ${(BigInt(`0x${derived}`) + 8n).toString(16)}`, "none"],
    ];
    const questions = answers.flatMap(([question]) => `${question}`.split(" "));
    const output = await succeed([tool("type_probe"), target.pid, ...questions]);
    assert.deepEqual(
      output.trimEnd().split("\n"),
      answers.map(([, answer]) => answer),
    );
  });
}

test("every method that a process has compiled or prepared gets a name", async (t) => {
  const target = await startShapes(t, "trimmed-10");
  const [methods, unnamed] = (await succeed([tool("name_all"), target.pid])).split(" ").map(Number);
  assert.ok(methods > 500, `${methods} methods`);
  assert.equal(unnamed, 0);
});

test("names, signatures and lines of whole assemblies equal System.Reflection.Metadata's", async () => {
  const framework = published("runtimes/10.0.15/shared/Microsoft.NETCore.App/10.0.15");
  const oracle = published("metadata-reader/MetadataReader.dll");
  const assemblies = [
    ...readdirSync(framework)
      .filter((name) => /^System\.(Private|Linq|Net|Text).*\.dll$/.test(name))
      .map((name) => join(framework, name)),
    oracle,
    published("scenarios-10/Scenarios.dll"),
    published("shapes-precompiled-10/Shapes.dll"),
    published("plugin-embedded/Plugin.dll"),
  ];
  const [found, wanted] = await Promise.all(
    [[tool("method_list")], ["dotnet", oracle]].map(async (command) =>
      (await succeed([...command, ...assemblies])).split("\n"),
    ),
  );
  wanted.forEach((line, i) => assert.equal(found[i], line));
  assert.equal(found.length, wanted.length);
  assert.ok(wanted.length > 80_000, `${wanted.length} methods`);
  assert.ok(wanted.filter((line) => line.endsWith(";")).length > 200);
});
