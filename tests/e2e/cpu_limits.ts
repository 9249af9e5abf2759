// Ways to keep a process from the CPUs.
import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, rmdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { launch, succeed } from "./harness.ts";

/** Moves a process into a new cgroup that may use `percent` of one CPU, until the test ends. */
export function limitCpu(t, pid, percent) {
  const unified = existsSync("/sys/fs/cgroup/cgroup.controllers");
  const groups = readFileSync(`/proc/${pid}/cgroup`, "utf8");
  const root = unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu";
  const home = join(root, (unified ? /^0::(.*)/m : /[:,]cpu[:,](?:.*:)?(.*)/).exec(groups)[1]);
  const folder = join(unified ? root : home, `clrlens-test-${randomUUID()}`);
  mkdirSync(folder);
  t.after(() => {
    const members = readFileSync(join(folder, "cgroup.procs"), "utf8").match(/\d+/g) ?? [];
    for (const member of members) writeFileSync(join(home, "cgroup.procs"), member);
    rmdirSync(folder);
  });
  if (unified) writeFileSync(join(folder, "cpu.max"), `${percent * 1000} 100000`);
  else writeFileSync(join(folder, "cpu.cfs_quota_us"), String(percent * 1000));
  writeFileSync(join(folder, "cgroup.procs"), String(pid));
}

/** The first and the last of the CPUs that the tests may use. */
export function outerCpus() {
  const [, list] = /^Cpus_allowed_list:(.*)/m.exec(readFileSync("/proc/self/status", "utf8"));
  const numbers = list.match(/\d+/g);
  return [numbers[0], numbers.at(-1)];
}

/** Confines a process to one CPU, and starts `count` others that spin there. Returns the CPU. */
export async function crowdCpu(t, pid, count) {
  const [cpu] = outerCpus();
  await succeed(["taskset", "--all-tasks", "--cpu-list", "--pid", cpu, pid]);
  for (let i = 0; i < count; i++) {
    const { child, done } = launch(["taskset", "-c", cpu, "sh", "-c", "while :; do :; done"]);
    t.after(() => {
      child.kill("SIGKILL");
      return done;
    });
  }
  return cpu;
}
