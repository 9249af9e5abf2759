// Checks the frames of tests/targets/Shapes, however it is deployed.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { published, ROOT, stacksOf, startTarget } from "./harness.ts";

/** For a framework-dependent build, `runtime` picks one of tests/targets/Runtimes. */
export function startShapes(t, build, { runtime = undefined, env = {} } = {}) {
  const root = runtime && { DOTNET_ROOT_X64: published(`runtimes/${runtime}`) };
  return startTarget(t, [published(`shapes-${build}/Shapes`)], {
    // Without a delay, hot methods are compiled again at once.
    env: {
      DOTNET_TC_BackgroundWorkerTimeoutMs: "0",
      DOTNET_TC_CallCountingDelayMs: "0",
      ...root,
      ...env,
    },
  });
}

export const framesOf = (snapshot, name) =>
  snapshot.threads.find((thread) => thread.name === name).frames;

const brackets = (list) => (list ? `<${list}>` : "");

/** "name<type's arguments>/<method's>(parameters)", without the slash if the method has none. */
export const spell = (frame) =>
  frame.name +
  brackets(frame.type_arguments) +
  (frame.method_arguments ? `/<${frame.method_arguments}>` : "") +
  (frame.signature ?? "");

/** The application's frames that each thread must have, leaf first. */
const SOURCE = {
  plain: [
    "Shapes.Source.Plain(string item, int count, ref long total, out List<Nullable<int>> rest, int[,][] grid, byte* raw)",
    "Shapes.Source.Start.lambda#0()",
  ],
  exact: [
    "Shapes.Box+Lid.Open<int, double>/<KeyValuePair<long, byte>>(int content, double lid, KeyValuePair<long, byte> key)",
  ],
  shared: [
    "Shapes.Box+Lid.Open<T, int>/<KeyValuePair<TKey, char>>(T content, int lid, KeyValuePair<TKey, char> key)",
  ],
  async: ["Shapes.Machines.Fetch(int id)"],
  overload: ["Shapes.Machines.Fetch(string name)"],
  "generic-async": ["Shapes.Box.Send<int>/<long>(int key, long body)"],
  iterator: ["Shapes.Machines.Count(int limit)"],
  closures: [
    "Shapes.Machines.Closures.Inner(int depth)",
    "Shapes.Machines.Closures.lambda#0(int delay)",
    "Shapes.Machines.Closures.lambda#1(string text)",
    "Shapes.Machines.Closures(int captured)",
  ],
  explicit: [
    "Shapes.Box.System.Collections.Generic.IEnumerable<System.Int32>.GetEnumerator<int>()",
  ],
  constructor: ["Shapes.Source+Built..ctor()"],
  callback: ["Shapes.Source.Compare(int* left, int* right)", "Shapes.Source.Sort()"],
  "top-level": ["Program.Main.Helper()", "Program.Main.lambda#0()"],
  dynamic: ["DynamicClass.Conjured(Func<int>, string)"],
  emitted: ["Made.Outer+Inner.Forward1(Func<int> next)"],
  "emitted-large": ["Made.Outer+Inner.Forward4999(Func<int> next)"],
};

/** A trimmer drops the names of parameters. */
const unnamed = (text) => text.replace(/(?<!ref|out|,) [a-z]+(?=[,)])/g, "");

function checkSource(snapshot, trimmed) {
  for (const [thread, frames] of Object.entries(SOURCE)) {
    const shape = trimmed ? unnamed : (text) => text;
    const wanted = frames.map(shape);
    const found = framesOf(snapshot, thread)
      .filter((frame) => frame.application)
      .map((frame) => shape(spell(frame)));
    assert.deepEqual(
      [...new Set(found)].filter((text) => wanted.includes(text)),
      wanted,
      `${thread}: ${found.join("\n")}`,
    );
  }
}

function lineMarked(mark) {
  const source = readFileSync(join(ROOT, "tests/targets/Shapes/Source.cs"), "utf8");
  return source.split("\n").findIndex((line) => line.includes(mark)) + 1;
}

/** Every frame that the runtime's own StackTrace gives a line must have that name and line. */
function checkLines(snapshot, traces) {
  let compared = 0;
  for (const [thread, trace] of Object.entries<{ type; method; file; line }[]>(traces)) {
    if (thread.endsWith("-lock")) trace[0].line = lineMarked(`${thread} waits here`);
    // StackTrace leaves out the frame of a catch block, and on .NET 8 it can end at a dynamic method.
    if (thread === "catch") trace.unshift({ ...trace[0], line: lineMarked("catch waits here") });
    if (thread === "dynamic") continue;
    const wanted = trace
      .filter((frame) => frame.file)
      .map((frame) => `${frame.type}.${frame.method} ${frame.file}:${frame.line}`);
    const found = framesOf(snapshot, thread)
      .filter((frame) => frame.file && frame.name !== "Shapes.Parking.Park")
      .map((frame) => `${frame.metadata_name ?? frame.name} ${frame.file}:${frame.line}`);
    assert.deepEqual(found, wanted, thread);
    compared += wanted.length;
  }
  assert.ok(compared >= 30, `only ${compared} lines`);
}

function checkOwners(snapshot) {
  for (const thread of snapshot.threads) {
    for (const { kind, name, module, application } of thread.frames) {
      assert.doesNotMatch(name, /^\[(unknown|truncated)/, thread.name);
      if (kind !== "managed" || /^(ILStub|Dynamic)Class\./.test(name)) continue;
      const own = /^(Shapes|Program|Made)\./.test(name);
      assert.equal(Boolean(application), own, name);
      assert.match(module, own ? /^(Shapes\.dll|Proxies)$/ : /^System\..*\.dll$/, name);
    }
  }
}

export async function checkShapes(target, { trimmed = false, pid = target.pid } = {}) {
  const snapshot = await stacksOf(pid);
  checkOwners(snapshot);
  checkSource(snapshot, trimmed);
  checkLines(snapshot, JSON.parse(target.ready.slice("ready ".length)));
  return snapshot;
}
