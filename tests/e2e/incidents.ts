// Incidents on the realistic service, under paced load. In each, `record` runs with no options, and
// the first finding of its summary must name the cause.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { limitCpu } from "./cpu_limits.ts";
import { isOwnTrouble } from "./hangs.ts";
import { CLRLENS, jsonLines, launch, run, scratch, sleep, until } from "./harness.ts";
import { CRASHES, INCIDENTS, serviceCommand } from "./service.ts";

export interface Incident {
  /** What the first finding must be. An empty `method` is not checked. */
  kind: string;
  summary: RegExp;
  method: string;
  /** What `record` needs in order to see it. */
  options?: string[];
  /** Starts the trouble in a running service. It must end with the test `t`. */
  begin: (t, service) => Promise<unknown>;
}

/** One of INCIDENTS, whose request comes `rate` times a second. */
export function switched(name, rate, kind, summary): Incident {
  const [request, method] = INCIDENTS[name];
  const begin = async (t, service) => {
    await service.fault(name);
    const load = service.load({ rate, mix: [request] });
    t.after(async () => {
      const stopped = load.stop();
      // A service that only this test had has been ended already.
      if (!service.child.killed) await service.mend(name);
      await stopped;
    });
  };
  return { kind, summary, method, begin };
}

/** Those that leave the service healthy afterwards, so that they can share one. */
export const PASSING_INCIDENTS: Record<string, Incident> = {
  "exception storm": switched("exception-storm", 10, "exception-storm", /FormatException/),
  "large objects": switched("large-objects", 15, "gc-heavy", /large object heap/),
  "high CPU": switched("high-cpu", 20, "busy-thread", /run in .*BestBundle/),
  "CPU quota": {
    kind: "cpu-starved",
    summary: /a quota of 0\.05 CPUs throttled the process \d+% of the time/,
    method: "",
    begin: async (t, service) => {
      limitCpu(t, service.pid, 5);
      const load = service.load({ rate: 50 });
      t.after(() => load.stop());
    },
  },
  "sync over async": switched("sync-over-async", 40, "pool-starvation", /blocked on a task/),
};

/** Their requests hang for good, so each needs a service of its own. */
function hanging(name, summary): Incident {
  const [request, method] = INCIDENTS[name];
  const begin = async (_t, service) => {
    await service.fault(name);
    service.load({ rate: 10, mix: [request] });
  };
  return { kind: "request-stall", summary, method, begin };
}

export const LASTING_INCIDENTS: Record<string, Incident> = {
  "silent peer": hanging("silent-peer", /for a socket to 127\.0\.0\.1:\d+/),
  "lost semaphore": hanging("lost-semaphore", /for a SemaphoreSlim/),
  "leaked connections": hanging("leaked-connections", /the Npgsql pool for 127\.0\.0\.1\/store/),
};

export const N_PLUS_ONE: Incident = {
  ...switched("n-plus-one", 10, "repeated-query", /GET \/orders sent the same query 20 times/),
  options: ["--event", "sql"],
};

export const crashIncident = (name): Incident => ({
  kind: "crash",
  summary: /Store\.Api/,
  method: CRASHES[name],
  begin: async (t, service) => {
    service.load({ rate: 10 });
    await service.fault(name);
  },
});

/** The findings of a summary, in its order. */
export function findingsIn(summary) {
  const section = /^Findings\n((?: .*\n)+)/m.exec(summary)?.[1] ?? "";
  return [...section.matchAll(/^ {2}([a-z-]+), [^:]*: (.*)\n((?: {6}.*\n)*)/gm)].map(
    ([, kind, text, rest]) => ({ kind, summary: text, method: /Look at (.*)/.exec(rest)?.[1] }),
  );
}

async function hasFinding(file, kind) {
  const { stdout } = await run([CLRLENS, "export", file, "--format", "jsonl"]);
  return jsonLines(stdout).some((record) => record.type === "finding" && record.kind === kind);
}

/** Ends the recording a second after it has a finding of that kind, and gives its summary. */
async function finish(recorder, file, kind) {
  const deadline = Date.now() + 30_000;
  const isOver = () => recorder.child.exitCode !== null || Date.now() > deadline;
  do await sleep(1000);
  while (!isOver() && !(await hasFinding(file, kind)));
  if (!isOver()) await sleep(1000);
  recorder.child.kill("SIGINT");
  return (await recorder.done).stdout;
}

function startRecorder(t, args, options = {}) {
  const file = join(scratch(t), "incident.lens");
  const recorder = launch([CLRLENS, "record", "--no-report", "-o", file, ...args], options);
  t.after(() => {
    recorder.child.kill("SIGKILL");
    return recorder.done;
  });
  return { recorder, file };
}

/** Records the service through an incident, and gives the summary. */
export async function recordIncident(t, service, incident: Incident) {
  const { recorder, file } = startRecorder(t, [service.pid, ...(incident.options ?? [])]);
  await until("the recording to begin", () => existsSync(file));
  await incident.begin(t, service);
  return finish(recorder, file, incident.kind);
}

export const SLOW_START = {
  kind: "jit-heavy",
  summary: /The JIT took \d+% of the CPU time/,
  method: "Store.Api.Faults.Rules.CompileAll",
};

/** Records the service from its start until it serves, and gives the summary. */
export async function recordStart(t, backends, args = []) {
  const { command, env } = serviceCommand(backends);
  const { recorder } = startRecorder(t, ["--", ...command, ...args], { env, detached: true });
  await until("the service", () => /^ready /m.test(recorder.output.stdout), 90_000);
  process.kill(-recorder.child.pid, "SIGINT");
  const { stdout, stderr } = await recorder.done;
  return stdout + stderr;
}

export function assertNamesCause(summary, { kind, summary: pattern, method }) {
  const [first] = findingsIn(summary).filter(isOwnTrouble);
  assert.equal(first?.kind, kind, summary);
  assert.match(first.summary, pattern, summary);
  if (method) assert.equal(first.method, method, summary);
}
