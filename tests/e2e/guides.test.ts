// Runs the commands of docs/guides.md, each beside the trouble that it is for.
import assert from "node:assert/strict";
import { copyFileSync, existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { after, test } from "node:test";
import { callsCommand, profiler, WAYS } from "./flowing.ts";
import { CLRLENS, launch, published, ROOT, run, scratch, until } from "./harness.ts";
import { renamed, startService } from "./watching.ts";

const UNRUN = new Map(
  readFileSync(join(ROOT, "docs/guides.md"), "utf8")
    .split(/^## /m)
    .slice(1)
    .map((section) => [
      section.split("\n")[0],
      [...section.matchAll(/^```sh\n(.*?)^```/gms)].map(([, script]) => script),
    ]),
);

after(() => assert.deepEqual([...UNRUN.values()].flat(), []));

/** `body` gets the service, and functions that take the section's next block of commands. */
function guide(title, body, prefix = []) {
  test(title, async (t) => {
    const cwd = scratch(t);
    const { name, path } = renamed(t, published("incidents/Incidents"));
    const { url, get } = await startService(t, {}, [...prefix, path]);
    t.after(() => run([CLRLENS, "stop", "--discard", "--name", name]));
    const begin = (env = {}) => {
      const script = UNRUN.get(title)
        .shift()
        .replaceAll("Shop.dll", "Incidents.dll")
        .replaceAll("Shop", name)
        .replaceAll("http://127.0.0.1:5000", url);
      const PATH = `${dirname(CLRLENS)}:${process.env.PATH}`;
      return launch(["bash", "-ec", script], { cwd, env: { PATH, ...env } });
    };
    const finish = async ({ done }) => {
      const { status, stdout, stderr } = await done;
      assert.equal(status, 0, stderr);
      return stdout;
    };
    await body({ cwd, name, get, begin, finish, next: (env) => finish(begin(env)) });
  });
}

guide("It hangs", async ({ cwd, get, next }) => {
  await get("/deadlock?cycle=true");
  assert.match(await next(), /^deadlock: 2 threads[^]*Look at Incidents\.Faults\./m);
  assert.match(await next(), /deadlock/);
  assert.ok(existsSync(join(cwd, "hang.html")));
});

guide("It uses too much CPU", async ({ cwd, get, next }) => {
  await get("/restock?ms=60000");
  assert.match(await next(), /Incidents\.Load\.Spin/);
  assert.ok(existsSync(join(cwd, "hot.html")));
  assert.match(await next(), /baseline/i);
});

guide("Its memory grows", async ({ next }) => {
  assert.match(await next(), /^Growth: +in [\d.]+ s, live objects [+-].*, native memory [+-]/m);
});

guide("A request is slow now and then", async ({ cwd, get, begin, finish, next }) => {
  const watch = begin();
  await until("the recorder", () => watch.output.stderr.includes("armed"));
  await get("/restock?ms=3500");
  await get("/checkout");
  const [, capture] = /^Capture: (.*)/m.exec(await finish(watch));
  const { stdout } = await run([CLRLENS, "report", capture, "--text"], { cwd });
  assert.match(stdout, /GET \/checkout/);
  assert.match(stdout, /held by thread \d+ "recount"/);
  assert.match(await next(), /gc-pause>500ms/);
  assert.equal(readdirSync(join(cwd, "incidents")).filter((f) => f.endsWith(".html")).length, 2);
});

guide("What does this request run?", async ({ next }) => {
  assert.match(await next(), /Incidents\.Stock\.Reserve\(\) → "reserved"/);
  assert.match(await next(), /Reserve/);
});

guide("A profiler breaks the application", async ({ cwd, next }) => {
  const [APM, library] = [profiler(WAYS.AT_JIT, 1), join(cwd, "coverage.so")];
  copyFileSync(APM.split("=")[1], library);
  const script = `#!/bin/sh\nexec prlimit --core=0 ${callsCommand(10, "Sum", 1).join(" ")}\n`;
  writeFileSync(join(cwd, "smoke-test"), script, { mode: 0o755 });
  const env = {
    APM,
    COVERAGE: profiler(WAYS.CRASHES, 0, library),
    CLRLENS_POLICY: join(cwd, "policy.json"),
  };
  assert.match(await next(env), /coverage\.so/);
  assert.match(await next(env), /^1$/m);
  assert.match(await next(), /no profiler/i);
});

guide(
  "It runs in a container",
  async ({ name, next }) => {
    const shown = await next();
    assert.match(shown, new RegExp(`^ *\\d+ .*${name}`, "m"));
    assert.match(shown, /Program\.Main|Program\.<Main>/);
  },
  [
    ...["unshare", "--pid", "--kill-child", "--mount-proc", "sh", "-c"],
    'mount -t tmpfs none /var/tmp && TMPDIR=/var/tmp exec "$0"',
  ],
);
