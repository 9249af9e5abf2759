// A small filesystem that only the test's own commands see.
import { statfsSync } from "node:fs";
import { scratch, startTarget, succeed } from "./harness.ts";

export const KB = 1024;
export const MB = 1024 * KB;

/** Commands after `inside` find it at `path`, and the test itself at `outside`. */
export async function smallDisk(t, size) {
  const path = scratch(t);
  const script = `mount -t tmpfs -o size=${size} none "$0" && echo ready && exec sleep 600`;
  const { pid } = await startTarget(t, ["unshare", "--mount", "sh", "-c", script, path]);
  const outside = `/proc/${pid}/root${path}`;
  const free = () => {
    const { bavail, bsize } = statfsSync(outside);
    return bavail * bsize;
  };
  return {
    path,
    outside,
    inside: ["nsenter", "--target", pid, "--mount"],
    free,
    fillTo: (bytes) => succeed(["fallocate", "-l", free() - bytes, `${outside}/filler`]),
  };
}
