// Runs each fuzzer from its seeds: briefly, or for FUZZ_SECONDS. What they find is kept in build/fuzz/found.
import assert from "node:assert/strict";
import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { ROOT, run, scratch } from "../e2e/harness.ts";
import { SEED } from "../e2e/stress.ts";
import { SEEDS } from "./seeds.ts";

const SECONDS = Number(process.env.FUZZ_SECONDS ?? 0);
const FOUND = join(ROOT, "build/fuzz/found");
const LIMITS = ["-timeout=20", "-rss_limit_mb=2048", "-malloc_limit_mb=512", "-close_fd_mask=1"];

describe("fuzzers", { concurrency: 2 }, () => {
  for (const [, name] of readdirSync(join(ROOT, "tests/fuzz"))
    .join()
    .matchAll(/(\w+)_fuzzer\.c/g)) {
    test(name, async (t) => {
      const [cwd, seeds] = [scratch(t), scratch(t)];
      (await SEEDS[name](t)).forEach((bytes, i) => writeFileSync(join(seeds, `${i}`), bytes));
      // Only long runs build on each other.
      const corpus = SECONDS ? join(ROOT, "build/fuzz/corpus", name) : scratch(t);
      for (const folder of [corpus, FOUND]) mkdirSync(folder, { recursive: true });
      // Each input of the heap's fuzzer reads a whole heap.
      const runs = name === "heap" ? 100 : 2000;
      const length = SECONDS ? `-max_total_time=${SECONDS}` : `-runs=${runs}`;
      const options = [
        ...LIMITS,
        length,
        // A search for leaks misses threads while others end. The one at exit is made all the same.
        `-detect_leaks=${Number(name !== "channel")}`,
        `-seed=${SEED}`,
        "-entropic_scale_per_exec_time=1",
        `-artifact_prefix=${FOUND}/${name}-`,
      ];
      const fuzzer = join(ROOT, `build/fuzz/tests/fuzz/${name}_fuzzer`);
      const { status, stderr } = await run([fuzzer, ...options, corpus, seeds], {
        cwd,
        timeout: (SECONDS + 600) * 1000,
      });
      assert.equal(status, 0, stderr.replace(/^#\d+\t.*\n/gm, "").slice(0, 6000));
      const [, inputs, edges] = /^#(\d+)\s+DONE\s+cov: (\d+)/m.exec(stderr);
      t.diagnostic(`${name}: ${inputs} inputs, ${edges} edges`);
      assert.ok(edges > 40);
    });
  }
});
