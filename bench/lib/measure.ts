// What the benchmarks of the sampler share.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { ROOT, succeed, tool } from "../../tests/e2e/harness.ts";

export const peer = (name: string): string => join(ROOT, "build/peers", name);

export interface Scope {
  after(cleanUp: () => unknown): void;
}

/** Gives `body` what the test harness needs in order to end its processes afterwards. */
export async function scoped<T>(body: (scope: Scope) => Promise<T>): Promise<T> {
  const cleanUps: (() => unknown)[] = [];
  try {
    return await body({ after: (cleanUp) => cleanUps.push(cleanUp) });
  } finally {
    for (const cleanUp of cleanUps.reverse()) await cleanUp();
  }
}

export const cpuMicroseconds = (pid: number): number =>
  Number(execFileSync(tool("cpu_time"), [`${pid}`], { encoding: "utf8" }));

export const mean = (values: number[]): number => values.reduce((a, b) => a + b) / values.length;

export const median = (values: number[]): number =>
  [...values].sort((a, b) => a - b)[values.length >> 1];

/** Half the width of the mean's 95% confidence interval. */
export function margin(values: number[]): number {
  const centre = mean(values);
  const freedom = values.length - 1;
  const variance = (mean(values.map((value) => (value - centre) ** 2)) * values.length) / freedom;
  const studentT = 1.96 + 2.4 / freedom + 3.3 / freedom ** 2; // within 2% from 4 degrees up
  return studentT * Math.sqrt(variance / values.length);
}

/** Runs only the cases whose title matches the benchmark's first argument, if it has one. */
export const wanted = (title: string): boolean => new RegExp(process.argv[2] ?? "").test(title);

export function printRow(title: string, figure: string, target: string, met: boolean): void {
  console.log(
    `${title.padEnd(44)} ${figure.padEnd(52)} target ${target}: ${met ? "met" : "MISSED"}`,
  );
}

export type Command = (string | number)[];

/** The median time of running the commands one after the other, in milliseconds. */
export async function medianTime(rounds: number, ...commands: Command[]): Promise<number> {
  const times: number[] = [];
  for (let round = 0; round < rounds; round++) {
    const start = performance.now();
    for (const command of commands) await succeed(command, { stdio: ["ignore", "ignore", "pipe"] });
    times.push(performance.now() - start);
  }
  return median(times);
}
