// Names for what has none of its own: stubs, expressions, inlined methods, threads, native code.
import assert from "node:assert/strict";
import { copyFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { allBlocked } from "./hangs.ts";
import {
  clrlens,
  published,
  scratch,
  stacksOf,
  startScenario,
  startTarget,
  succeed,
  until,
} from "./harness.ts";
import { names, record } from "./samples.ts";
import { readEvents, startService, startWatch } from "./watching.ts";

const NEWEST_BUILDS = ["8.0.22", "9.0.23", "10.0.15", "11.0.0"];

function startOn(t, build, args, env = {}) {
  return startTarget(t, [published("scenarios-from-8/Scenarios"), ...args], {
    env: { DOTNET_ROOT_X64: published(`runtimes/${build}`), ...env },
  });
}

async function framesByThread(pid) {
  await allBlocked(pid);
  const { threads } = await stacksOf(pid);
  return Object.fromEntries(threads.map(({ name, frames }) => [name, frames]));
}

/** Records until some sample of the thread has this leaf, and returns that capture. */
const recordUntil = (t, pid, thread, leaf) =>
  until(`a sample in ${leaf}`, async () => {
    const capture = await record(t, [pid, "--interval", "2ms", "-d", "200ms"]);
    return capture.samplesOf(thread).some(({ frames }) => leaf.test(frames[0].name)) && capture;
  });

for (const build of NEWEST_BUILDS) {
  test(`.NET ${build}: inlined methods have frames where the runtime recorded them`, async (t) => {
    const { pid } = await startOn(t, build, ["Inlining"], { DOTNET_RichDebugInfo: "1" });
    const own = (await framesByThread(pid)).inlined.filter(({ name }) => name.includes("Inlining"));
    assert.deepEqual(
      own.map(({ name, line, inlined }) => [name.split(".").at(-1), line, inlined]),
      [
        ["Park", 58, undefined],
        ["Leaf", 53, true],
        ["Middle", parseInt(build) < 10 ? 45 : undefined, true],
        ["Outer", 30, undefined],
      ],
    );
    assert.match(
      await clrlens("stacks", pid, "--full"),
      /Leaf\(\) {2}Naming\.cs:53 {2}\(inlined\)/,
    );
  });

  test(`.NET ${build}: an expression is named for what it refers to`, async (t) => {
    const threads = await framesByThread((await startOn(t, build, ["Expressions"])).pid);
    const nameIn = (thread) =>
      threads[thread].find((frame) => /^DynamicClass\.lambda_method/.test(frame.metadata_name))
        ?.name;
    assert.deepEqual(["method", "field", "framework"].map(nameIn), [
      "[expression: Scenarios.Expressions+Order.Total]",
      "[expression: Scenarios.Expressions+Order]",
      "[expression: System.Math.Abs]",
    ]);
  });

  test(`.NET ${build}: stubs are named for what they do`, async (t) => {
    const stores = await startOn(t, build, ["Stores"]);
    await recordUntil(t, stores.pid, "stores", /^\[stub: GC write barrier\]$/);
    stores.child.kill("SIGKILL");
    const edges = await startOn(t, build, ["Edges"]);
    await recordUntil(t, edges.pid, "dispatch", /^\[stub: interface call\]$/);
  });

  test(`.NET ${build}: a first call is in the runtime's frame for it`, async (t) => {
    const { pid } = await startOn(t, build, ["FirstCall"]);
    const stack = names((await framesByThread(pid)).first);
    const caller = stack.indexOf("Scenarios.FirstCall.Call");
    assert.equal(stack[caller - 1], "[runtime: prepare method]", stack.join("\n"));
  });
}

test("the code that calls a handler is named for that endpoint", async (t) => {
  const service = await startService(t);
  service.begin("/spin?ms=60000");
  await until("the endpoint's frame", async () => {
    const { threads } = await stacksOf(service.pid);
    const handler = /^\[endpoint: Program\.Main\.lambda#\d+\]$/;
    return threads.some(({ frames }) => frames.some(({ name }) => handler.test(name)));
  });
});

test("a thread has its whole name, live and in a capture", async (t) => {
  const given = ["OrderProcessor-Inbound", "OrderProcessor-Outbound", "обработчик-заказов"];
  const target = await startScenario(t, 10, ["ThreadNames", ...given]);
  const { threads } = await stacksOf(target.pid);
  const capture = await record(t, [target.pid, "--samples", 2]);
  for (const listed of [threads, capture.of("thread")])
    assert.deepEqual(
      names(listed)
        .filter((name) => /^(Order|обр)/.test(name))
        .sort(),
      given,
    );
});

test("unnamed native time goes to its managed caller, and a debug file names it", async (t) => {
  const folder = scratch(t);
  const [source, library] = [join(folder, "ant.c"), join(folder, "ant.so")];
  async function build(symbol) {
    writeFileSync(
      source,
      `static void ${symbol}(void) { for (;;); } void spin_ant(void) { ${symbol}(); }`,
    );
    await succeed(["cc", "-shared", "-Wl,--build-id", "-o", library, source]);
    await succeed(["objcopy", "--only-keep-debug", library, join(folder, symbol)]);
    await succeed(["strip", library]);
  }
  await build("of_another_build");
  await build("hidden");
  const { pid } = await startScenario(t, 10, ["Libraries", folder, "ant"]);

  copyFileSync(join(folder, "of_another_build"), `${library}.dbg`);
  const { summary } = await until("a summary of the CPU's time", async () => {
    const capture = await recordUntil(t, pid, "ant", /^ant\.so\+0x/);
    return capture.summary.includes("Hottest methods") && capture;
  });
  const hottest = summary.split("Hottest methods")[1].split("\n\n")[0];
  assert.match(
    hottest,
    /% {2}Scenarios\.Libraries\.Start\.lambda#\d {2}\(mostly in unnamed native/,
  );
  assert.doesNotMatch(hottest, /\+0x/);

  copyFileSync(join(folder, "hidden"), `${library}.dbg`);
  await recordUntil(t, pid, "ant", /^hidden$/);
});

test("code that is freed before its stack is read never gets another's name", async (t) => {
  const target = await startScenario(t, 10, ["Successors"]);
  const watch = await startWatch(t, [target.pid, "--on", "exception:never"]);
  await until("addresses to be reused", async () => Number(await target.ask("")) > 60);
  const exceptions = await until("the exceptions", async () => {
    const thrown = (await readEvents(await watch.save())).of("exception");
    return thrown.length > 60 && thrown;
  });
  for (const { exception, frames } of exceptions) {
    const { message } = exception;
    const thrower = frames[names(frames).indexOf("Scenarios.Successors.Run") - 1].name;
    assert.ok(
      [`DynamicClass.Job_${message}`, "[unknown]"].includes(thrower),
      `${message}: ${thrower}`,
    );
  }
});

test("a closure of F# is named for the function that holds it", async (t) => {
  const { pid } = await startTarget(t, [published("pantry/Pantry")]);
  const isClosure = ({ name, metadata_name }) =>
    /^Pantry\.main\.lambda@\d+/.test(name) && /^Pantry\+main@.*\.Invoke$/.test(metadata_name);
  await until("a closure of main", async () =>
    (await stacksOf(pid)).threads.some(({ frames }) => frames.some(isClosure)),
  );
});
