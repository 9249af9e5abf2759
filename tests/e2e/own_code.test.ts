// The user's own projects are told from packages, however a program is deployed or looked at.
import assert from "node:assert/strict";
import { cpSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { launchBrowser, openReport, tab } from "./browser.ts";
import {
  CLRLENS,
  clrlens,
  NO_LEAK_CHECK,
  published,
  scratch,
  stacksOf,
  startTarget,
  succeed,
  tool,
  until,
} from "./harness.ts";
import { readCapture } from "./samples.ts";
import { PROJECTS, startService } from "./service.ts";

const LOCKED_OUT = [...NO_LEAK_CHECK, tool("deny"), "process_vm_readv,ptrace,perf_event_open"];
const FSHARP = /^Microsoft\.FSharp\./;

function originOf({ application, library }) {
  assert.ok(!(application && library));
  if (application) return "application";
  return library ? "library" : "framework";
}

/** The distinct origins of the managed frames with such a name. */
function originsOf(stacks, name) {
  const frames = stacks.flatMap(({ frames }) => frames);
  const named = frames.filter((frame) => frame.kind === "managed" && name.test(frame.name));
  return [...new Set(named.map(originOf))];
}

function assertOrigins(stacks, fsharp = "library") {
  assert.deepEqual(originsOf(stacks, /^Pantry\./), ["application"]);
  assert.deepEqual(originsOf(stacks, FSHARP), [fsharp]);
  assert.deepEqual(originsOf(stacks, /^(System\.|Interop\+)/), ["framework"]);
}

async function starve(t, command, where = "own") {
  const target = await startTarget(t, command);
  await target.ask(where);
  return until("starvation", async () => {
    const { threads, findings } = await stacksOf(target.pid);
    const finding = findings.find(({ kind }) => kind === "pool-starvation");
    return finding && { pid: target.pid, threads, finding };
  });
}

function copyOf(t, program) {
  const folder = scratch(t);
  cpSync(published(program), folder, { recursive: true, dereference: true });
  return folder;
}

/** Makes FSharp.Core a project, which shows that the file decides, and not a well-known name. */
function adoptPackages(file) {
  const text = readFileSync(file, "latin1");
  writeFileSync(file, text.replaceAll('"type": "package"', '"type": "project"'), "latin1");
}

const lockedOutStacks = async (pid) =>
  JSON.parse(await succeed([...LOCKED_OUT, CLRLENS, "stacks", pid, "--json"]));

describe("a package is not the application", { concurrency: 2 }, () => {
  for (const [program, deps] of [
    ["pantry", "Pantry.deps.json"],
    ["pantry-single", "Pantry"],
  ]) {
    test(`${program}: the finding names the caller of the package`, async (t) => {
      const { pid, threads, finding } = await starve(t, [published(`${program}/Pantry`)]);
      assertOrigins(threads);
      assertOrigins((await lockedOutStacks(pid)).threads);
      assert.equal(finding.method, "Pantry.fetch");
      assert.match(finding.summary, /by \S+FSharpAsync\.RunSynchronously in Pantry\.fetch/);
    });

    test(`${program}: deps.json decides, for the runtime's sampler too`, async (t) => {
      const folder = copyOf(t, program);
      adoptPackages(join(folder, deps));
      const { pid, threads } = await starve(t, [join(folder, "Pantry")]);
      assertOrigins(threads, "application");
      const snapshot = await lockedOutStacks(pid);
      assert.equal(snapshot.sampler, "eventpipe");
      assertOrigins(snapshot.threads, "application");
    });
  }

  test("deps.json is read as the process sees it", async (t) => {
    const [folder, mountPoint] = [copyOf(t, "pantry"), scratch(t)];
    adoptPackages(join(folder, "Pantry.deps.json"));
    const unprivileged = process.getuid() === 0 ? [] : ["--map-root-user"];
    const script = 'mount --bind "$0" "$1" && exec "$1/Pantry"';
    const command = ["unshare", "--mount", ...unprivileged, "sh", "-c", script, folder, mountPoint];
    assertOrigins((await starve(t, command)).threads, "application");
  });

  test("without deps.json, a well-known package is told by its name", async (t) => {
    const folder = copyOf(t, "pantry");
    rmSync(join(folder, "Pantry.deps.json"));
    const { threads, finding } = await starve(t, [join(folder, "Pantry")]);
    assertOrigins(threads);
    assert.equal(finding.method, "Pantry.fetch");
  });

  test("a stack with no own code is blamed on its package", async (t) => {
    const { finding } = await starve(t, [published("pantry/Pantry")], "library");
    assert.match(finding.method, FSHARP);
  });

  test("in a capture, and in an imported trace", async (t) => {
    const { pid } = await starve(t, [published("pantry/Pantry")]);
    const [capture, trace] = ["a.lens", "a.nettrace"].map((name) => join(scratch(t), name));
    await clrlens("record", pid, "--duration", "300ms", "-o", capture);
    await clrlens("export", capture, "--format", "nettrace", "-o", trace);
    for (const file of [capture, trace]) {
      assertOrigins((await readCapture(file)).samples);
      assert.match(
        await clrlens("report", file, "--text"),
        /threads waited[^]* {2}Pantry\.fetch\n/,
      );
    }
  });
});

test("the service's own projects, in its capture, text and page", async (t) => {
  const service = await startService(t);
  await service.fault("sync-over-async");
  service.load({ rate: 20, mix: ["product"] });
  const blocked = ({ frames }) => frames.some(({ name }) => name.endsWith("Client.Estimate"));
  await until("a blocked request", async () => (await stacksOf(service.pid)).threads.some(blocked));
  const file = join(scratch(t), "store.lens");
  await clrlens("record", service.pid, "--duration", "1s", "-o", file);
  service.child.kill("SIGKILL");

  const { samples } = await readCapture(file);
  const managed = samples.flatMap(({ frames }) => frames).filter(({ kind }) => kind === "managed");
  const named = managed.filter(({ name }) => !/^(\[|ILStubClass\.)/.test(name));
  for (const { name, module, application } of named) {
    assert.equal(application, PROJECTS.includes(module.replace(/\.dll$/, "")), name);
  }
  assert.deepEqual(originsOf(samples, /^Pipelines\.Sockets\./), ["library"]);
  assert.deepEqual(originsOf(samples, /^Microsoft\.AspNetCore\.Server\./), ["framework"]);

  const text = await clrlens("report", file, "--text");
  assert.match(text, /threads waited.*\n.*\n.* task +Store\.\S+ShippingClient\.Estimate\n/);
  assert.match(text, / signal +Pipelines\.Sockets\.\S+RunWorkLoop\n/);

  const browser = await launchBrowser();
  t.after(() => browser.close());
  const page = await openReport(t, browser, file.replace(/lens$/, "html"));
  await page.getByText("Wall time", { exact: true }).first().click();
  await tab(page, "Methods");
  await page.getByRole("columnheader", { name: /Total/ }).first().click();
  await page.locator(".name.library", { hasText: "RunWorkLoop" }).first().waitFor();
  await page.locator(".name.application", { hasText: "Estimate" }).first().waitFor();
});
