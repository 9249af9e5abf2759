// How often the first finding names the cause, and whether healthy programs get none. ROUNDS sets
// the number of rounds of each incident, and LOOKS that of the looks at each program.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { compilerCommand } from "./compiler.ts";
import { isOwnTrouble } from "./hangs.ts";
import { CLRLENS, launch, run, scratch } from "./harness.ts";
import {
  LASTING_INCIDENTS,
  N_PLUS_ONE,
  PASSING_INCIDENTS,
  SLOW_START,
  assertNamesCause,
  crashIncident,
  recordIncident,
  recordStart,
} from "./incidents.ts";
import { readCapture } from "./samples.ts";
import { CRASHES, serviceClient, serviceCommand, startBackends, startService } from "./service.ts";
import { IS_LONG } from "./stress.ts";

const ROUNDS = Number(process.env.ROUNDS ?? 20);
const LOOKS = Number(process.env.LOOKS ?? 500);

/** At most one round in twenty may miss. Each has a new service. */
function testRounds(name, round) {
  test(`${name}: the first finding names the cause`, async (t) => {
    const backends = await startBackends(t);
    const misses = [];
    for (let n = 0; n < ROUNDS; n++) {
      await t.test(`round ${n + 1}`, (t) =>
        round(t, backends, n).catch((error) => misses.push(error.message)),
      );
    }
    t.diagnostic(`${name}: ${ROUNDS - misses.length} of ${ROUNDS}`);
    assert.ok(misses.length <= ROUNDS / 20, misses.join("\n\n"));
  });
}

async function playIncident(t, backends, incident) {
  const service = await startService(t, { backends });
  assertNamesCause(await recordIncident(t, service, incident), incident);
}

/** Runs `stacks` again and again on what `start` launches, which is started anew when it ends. */
async function collectFindings(t, start) {
  const findings = [];
  let looks = 0;
  while (looks < LOOKS) {
    const { child, done } = start();
    t.after(() => child.kill("SIGKILL"));
    while (child.exitCode === null && child.signalCode === null && looks < LOOKS) {
      // A runtime that is starting or ending cannot be read.
      const { status, stdout } = await run([CLRLENS, "stacks", child.pid, "--json"]);
      if (status !== 0) continue;
      looks++;
      findings.push(...JSON.parse(stdout).findings.filter(isOwnTrouble));
    }
    child.kill("SIGKILL");
    await done;
  }
  t.diagnostic(`${findings.length} findings in ${looks} looks`);
  return findings;
}

/** Starts the service, sends it requests once it serves, and ends it two seconds later. */
function serveBriefly(t, backends) {
  const { command, env } = serviceCommand(backends);
  const service = launch(command, { env });
  const serve = () => {
    const url = /^ready (\S+)\n/m.exec(service.output.stdout)?.[1];
    if (!url) return;
    service.child.stdout.off("data", serve);
    const load = serviceClient(t, url).load();
    setTimeout(() => load.stop(0).then(() => service.child.kill("SIGKILL")), 2000);
  };
  service.child.stdout.on("data", serve);
  return service;
}

/** A compiler does run in one method for long, and may spend much of a short run in its GCs. */
const isTrueOfCompiler = ({ kind }) => ["busy-thread", "gc-heavy"].includes(kind);

if (IS_LONG) {
  for (const [name, incident] of Object.entries({ ...PASSING_INCIDENTS, ...LASTING_INCIDENTS })) {
    testRounds(name, (t, backends) => playIncident(t, backends, incident));
  }
  testRounds("N+1 queries", (t, backends) => playIncident(t, backends, N_PLUS_ONE));
  testRounds("crash", (t, backends, n) => {
    const names = Object.keys(CRASHES);
    return playIncident(t, backends, crashIncident(names[n % names.length]));
  });
  testRounds("slow start", async (t, backends) =>
    assertNamesCause(await recordStart(t, backends, ["--fault", "slow-start"]), SLOW_START),
  );

  test("healthy: the service, from its start", async (t) => {
    const backends = await startBackends(t);
    assert.deepEqual(await collectFindings(t, () => serveBriefly(t, backends)), []);
  });

  test("healthy: the C# compiler", async (t) => {
    const command = await compilerCommand(scratch(t));
    const findings = await collectFindings(t, () => launch(command));
    t.diagnostic(findings.map(({ summary }) => summary).join("\n"));
    assert.deepEqual(
      findings.filter((finding) => !isTrueOfCompiler(finding)),
      [],
    );
  });
}

test("one run of the C# compiler gives a few findings at most", async (t) => {
  const folder = scratch(t);
  const file = join(folder, "compiler.lens");
  const command = await compilerCommand(folder, IS_LONG ? 4000 : 300);
  const { stdout } = await run([CLRLENS, "record", "--no-report", "-o", file, "--", ...command]);
  const findings = (await readCapture(file)).of("finding").filter(isOwnTrouble);
  t.diagnostic(findings.map(({ summary }) => summary).join("\n"));
  assert.ok(findings.length <= 10, stdout);
  assert.doesNotMatch(stdout, /spins/);
});
