// What tracing costs a call, how many calls `flow` can take, and what it leaves behind.
import { statSync } from "node:fs";
import { join } from "node:path";
import { readFlow, startCalls, startFlow } from "../tests/e2e/flowing.ts";
import { RUNTIMES, scratch, sleep, ROOT } from "../tests/e2e/harness.ts";
import { type Scope, median, printRow, scoped, wanted } from "./lib/measure.ts";

type Target = Awaited<ReturnType<typeof startCalls>>;

const CLOCK_LIBRARY = join(ROOT, "build/agent/profilers/libclock.so");
const HOT = ["--filter", "Function == Hot.Add", "--budget", "none"];

async function measure(
  title: string,
  runtime: number,
  body: (scope: Scope, target: Target, title: string) => Promise<void>,
): Promise<void> {
  if (!wanted(title)) return;
  await scoped(async (scope) => {
    const target = await startCalls(scope, runtime);
    await target.ask("Warm");
    await body(scope, target, title);
  });
}

/** The calls written and dropped, from what `flow -o` says at its end. */
function counts(stderr: string): { written: number; dropped: number } {
  return {
    written: Number(/(\d+) calls are in/.exec(stderr)?.[1]),
    dropped: Number(/(\d+) calls of process \d+ were dropped/.exec(stderr)?.[1] ?? 0),
  };
}

/** The machine's speed drifts, so a loop's time is given as a multiple of an untouched twin's. */
async function timeOver(target: Target, twin: Target): Promise<number> {
  const time = async (one: Target): Promise<number> => Number(await one.ask("Time 5 5000000 0"));
  const ratios: number[] = [];
  while (ratios.length < 201) ratios.push((await time(target)) / (await time(twin)));
  return median(ratios);
}

/** The median times of a call and of two rdtsc, over batches that take turns. */
async function typicalCall(target: Target): Promise<number[]> {
  const batches: number[][] = [];
  while (batches.length < 501) {
    const times = await target.ask(`TimeAgainstClock 1 ${CLOCK_LIBRARY}`);
    batches.push(times.split(" ").map(Number));
  }
  return [0, 1].map((column) => median(batches.map((times) => times[column])));
}

for (const runtime of RUNTIMES) {
  for (const values of [false, true]) {
    const title = `flow, a call with${values ? " 3 values" : "out values"}, .NET ${runtime}`;
    await measure(title, runtime, async (scope, target) => {
      const view = values ? ["-o", "/dev/null"] : ["--no-values"];
      const flow = await startFlow(scope, [target.pid, ...HOT, "--json", "--summary", ...view]);
      await target.ask("Warm");
      const [traced, clock] = await typicalCall(target);
      const { lost } = readFlow(await flow.stop());
      if (lost) throw new Error("calls were dropped, and those cost less");
      const figure = `${traced.toFixed(1)} ns; two rdtsc ${clock.toFixed(1)} ns: ${(traced / clock).toFixed(2)} times`;
      if (values) console.log(`${title.padEnd(44)} ${figure}`);
      else printRow(title, figure, "1.5 times", traced / clock <= 1.5);
    });
  }

  await measure(
    `flow, speed afterwards, .NET ${runtime}`,
    runtime,
    async (scope, target, title) => {
      const twin = await startCalls(scope, runtime);
      await twin.ask("Warm");
      const before = await timeOver(target, twin);
      const flow = await startFlow(scope, [target.pid, ...HOT, "--summary"]);
      await target.ask("Warm");
      await flow.stop();
      await sleep(200);
      const after = await timeOver(target, twin);
      const change = 100 * (after / before - 1);
      const figure = `${before.toFixed(4)} times its twin, then ${after.toFixed(4)}: ${change.toFixed(2)}%`;
      printRow(title, figure, "1%", change <= 1);
    },
  );
}

// A run's first calls also pay for compiling the method, and for touching the ring's pages.
for (const values of [false, true]) {
  const title = `flow, a first burst with${values ? " 3 values" : "out values"}`;
  await measure(title, 10, async (scope, target) => {
    const view = values ? ["-o", "/dev/null"] : ["--no-values"];
    const times: number[] = [];
    while (times.length < 7) {
      const flow = await startFlow(scope, [target.pid, ...HOT, "--summary", ...view]);
      times.push(Number(await target.ask("Time 1 100000 0")));
      await flow.stop();
    }
    console.log(`${title.padEnd(44)} ${median(times).toFixed(1)} ns for each of 100,000 calls`);
  });
}

for (const runtime of RUNTIMES) {
  await measure(
    `flow, the default budget, .NET ${runtime}`,
    runtime,
    async (scope, target, title) => {
      const twin = await startCalls(scope, runtime);
      const batches = async (one: Target, ms: number): Promise<number> =>
        Number(await one.ask(`Batches ${ms}`));
      for (const one of [target, twin]) await batches(one, 1000);
      const flow = await startFlow(scope, [target.pid, "-o", "/dev/null"]);
      await batches(target, 1000);
      const ratios: number[] = [];
      while (ratios.length < 41)
        ratios.push((await batches(twin, 50)) / (await batches(target, 50)));
      await flow.stop();
      const change = 100 * (median(ratios) - 1);
      printRow(title, `${change.toFixed(1)}% more time than its twin`, "10%", change <= 10);
    },
  );
}

for (const values of [false, true]) {
  const kind = values ? "with 3 values" : "without values";
  const options = [...HOT, ...(values ? [] : ["--no-values"])];

  await measure(`flow, to a file, ${kind}`, 10, async (scope, target, title) => {
    const file = join(scratch(scope), "calls.lens");
    const flow = await startFlow(scope, [target.pid, ...options, "-o", file]);
    // More than it can take, so that the time is that of reading and writing alone.
    const start = performance.now();
    await target.ask("Steady 5000000 6");
    const { written } = counts((await flow.stop()).stderr);
    const rate = written / (performance.now() - start) / 1000;
    const figure = `${rate.toFixed(1)} million calls a second, ${(statSync(file).size / written).toFixed(1)} bytes each`;
    printRow(title, figure, "2 million", rate >= 2);
  });

  await measure(`flow, a burst, ${kind}`, 10, async (scope, target, title) => {
    const flow = await startFlow(scope, [
      target.pid,
      ...options,
      "-o",
      join(scratch(scope), "calls.lens"),
    ]);
    flow.child.kill("SIGSTOP");
    await target.ask("Sum 500000");
    flow.child.kill("SIGCONT");
    const { written, dropped } = counts((await flow.stop()).stderr);
    printRow(
      title,
      `${written} written, ${dropped} dropped, with the reader stopped`,
      "none dropped",
      written === 500_000,
    );
  });
}
