// Async methods of every language, and those that .NET 11 itself makes async, are one call each.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import {
  assertWellFormed,
  callsCommand,
  launchFlow,
  outline,
  readFlow,
  startCalls,
  startFlow,
  traceCommands,
  TRACED,
  UNLIMITED,
} from "./flowing.ts";
import { published, scratch, startTarget, until } from "./harness.ts";

for (const program of ["tasks-fsharp/Tasks.FSharp", "tasks-visual-basic/Tasks.VisualBasic"]) {
  test(program, async (t) => {
    const target = await startTarget(t, [published(program)]);
    assert.equal(await target.ask(""), "9");
    const { answers, calls, named } = await traceCommands(t, target, [""], UNLIMITED);
    assert.deepEqual(answers, ["9"]);
    assertWellFormed(calls);
    const callees = (call) => calls.filter(({ parent }) => parent === call.id);
    const values = ({ args, result, async }) => [args, result, !!async];
    const [load] = named("Load");
    assert.deepEqual([load, ...callees(load)].map(values), [
      [{ id: 7 }, 9, true],
      [{ id: 7 }, 7, false],
      [{ item: 7 }, 7, true],
    ]);
    const [save] = named("Save");
    assert.deepEqual([save, ...callees(save)].map(values), [
      [{ name: "tea" }, undefined, true],
      [{ id: 3 }, 3, false],
    ]);
    assert.equal(named("Fail")[0].exception.message, "no");
    for (const block of named("Block").filter((call) => !call.async)) {
      const [task] = callees(block);
      assert.deepEqual([block, task, ...callees(task)].map(values), [
        [{ id: 1 }, 1, false],
        [{}, 1, true],
        [{ id: 1 }, 1, false],
      ]);
    }
    assert.deepEqual(named("MoveNext"), []);
    assert.ok(!calls.some((call) => call.unfinished || call.partial));
  });
}

for (const build of [10, "async"]) {
  test(`build ${build}: handlers after an await stay in their call`, async (t) => {
    const target = await startCalls(t, build);
    assert.equal(await target.ask("Recover 4"), "4");
    const commands = ["Recover 5", "Orders 200"];
    const traced = await traceCommands(t, target, commands, [...TRACED, ...UNLIMITED]);
    const { answers, calls, named } = traced;
    assert.deepEqual(answers, ["5", "40200"]);
    assertWellFormed(calls);
    const [recovers] = named("Recovers");
    assert.equal(outline(calls, recovers), "Recovers(Relayed(Fails(Fail)) Step Step Step)");
    assert.deepEqual([recovers.args, recovers.result, recovers.async], [{ id: 5 }, 5, true]);
    assert.equal(named("Fails")[0].exception.message, "after await");
    assert.equal(named("Order").length, 200);
    for (const order of named("Order")) {
      assert.equal(outline(calls, order), "Order(Step Price(Step) Step Pooled(Step) Generic)");
      assert.equal(order.result, 2 * order.args.id);
    }
    assert.ok(!calls.some((call) => call.unfinished || call.partial));
    assert.equal(await target.ask("Recover 6"), "6");
  });
}

test("an async method has its arguments even if its start was inlined into running code", async (t) => {
  const target = await startCalls(t, 10);
  await target.ask("BeginPolling");
  const flow = await startFlow(t, [target.pid, "--json", "--filter", "Function == Awaits.Polled"]);
  await until("three calls", () => flow.output.stdout.split('"result":10').length > 3);
  const call = readFlow(await flow.stop()).calls.findLast(({ result }) => result);
  assert.deepEqual([call.args, call.partial], [{ id: 7, label: "tea" }, undefined]);
});

test("the whole of .NET 11 can be traced", async (t) => {
  const all = ["--filter", "true", ...UNLIMITED, "-o", join(scratch(t), "all.lens")];
  const launched = await launchFlow(all, callsCommand("async", "OtherAwaits"));
  assert.deepEqual([launched.stdout, launched.status], ["late\n", 0], launched.stderr);
  assert.doesNotMatch(launched.stderr, /crashed|IL cannot|IL is invalid/);
});
