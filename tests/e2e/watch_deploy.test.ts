// The recorder without root, and as examples/deploy runs it. Each test has a machine of its own:
// namespaces in which no other process, name or folder can be met.
import assert from "node:assert/strict";
import {
  chownSync,
  existsSync,
  readFileSync,
  readdirSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import {
  CLRLENS,
  ROOT,
  launch,
  published,
  run,
  scratch,
  startTarget,
  succeed,
  tool,
  until,
} from "./harness.ts";
import { childrenOf, names, readCapture } from "./samples.ts";

const INSTALLED = "/usr/local/bin/clrlens";
const STATE = "/var/lib/clrlens-shop";
const SHOP_USER = 65534;

const example = (name) => join(ROOT, "examples/deploy", name);
const asUser = (id) => ["setpriv", `--reuid=${id}`, `--regid=${id}`, "--clear-groups"];

/** It has clrlens installed, and `folder` as its STATE. `inside` is a prefix for commands. */
async function startMachine(t) {
  const folder = scratch(t);
  chownSync(folder, SHOP_USER, SHOP_USER);
  const script = `mount -t tmpfs none /usr/local/bin && install "$0" ${INSTALLED} &&
    mount -t tmpfs none /var/lib && mkdir ${STATE} && mount --bind "$1" ${STATE} &&
    echo ready && exec sleep 600`;
  const unshare = ["unshare", "--pid", "--net", "--mount-proc", "--kill-child"];
  const { pid } = await startTarget(t, [...unshare, "sh", "-c", script, CLRLENS, folder]);
  const init = String(childrenOf(pid)[0]);
  const inside = ["nsenter", "--target", init, "--pid", "--net", "--mount"];
  const captures = () =>
    readdirSync(folder).flatMap((file) =>
      file.endsWith(".html") ? join(folder, file.replace(/html$/, "lens")) : [],
    );
  return { folder, inside, captures };
}

/** Shop has a /tmp of its own, and files that only it sees. */
function startShop(t, { inside }) {
  const script = `mount --bind "$0" /mnt && mount -t tmpfs none /tmp &&
    exec ${asUser(SHOP_USER).join(" ")} bash -c "exec -a Shop /mnt/Scenarios Endings"`;
  return startTarget(t, [
    ...inside,
    "unshare",
    "--mount",
    "sh",
    "-c",
    script,
    published("scenarios-9"),
  ]);
}

async function assertShowsTheEnd(file, trigger) {
  const { of, samplesOf } = await readCapture(file);
  assert.equal(of("trigger")[0].trigger, trigger);
  assert.notEqual(of("process")[0].sampler, "eventpipe");
  assert.ok(of("exception").length);
  const frames = samplesOf("doomed").flatMap((sample) => names(sample.frames));
  assert.ok(frames.includes("Scenarios.Endings.LastMoments"));
}

/** Lets Shop crash under a recorder that began before it, and then ends that as a manager does. */
async function crashThenTerminate(t, machine, command, status) {
  const recorder = launch([...machine.inside, ...command]);
  await until("the recorder", () => recorder.output.stderr.includes("waiting for"));
  const shop = await startShop(t, machine);
  await until("its triggers", () => /^armed$/m.test(recorder.output.stderr));
  shop.child.stdin.write("fail-fast\n");
  const [file] = await until("a capture", () => machine.captures().length && machine.captures());
  await assertShowsTheEnd(file, "crash");

  const { pid } = JSON.parse(await succeed([...machine.inside, ...status, "--json"]));
  await succeed([...machine.inside, "sh", "-c", `kill -TERM ${pid}`]);
  const result = await recorder.done;
  assert.equal(result.status, 0, result.stderr);
  assert.doesNotMatch(result.stderr, /failed|cannot/);
  assert.equal(machine.captures().length, 2);
}

describe("deployments", { concurrency: true }, () => {
  test("a user watches their own process, and nobody else controls that recorder", async (t) => {
    const machine = await startMachine(t);
    const shop = await startShop(t, machine);
    const as = (prefix, ...args) => [...machine.inside, ...prefix, INSTALLED, ...args];
    const options = ["--on", "exception", "--after", "300ms", "-o", STATE];
    await succeed(as(asUser(SHOP_USER), "start", "Shop", ...options));

    const stranger = asUser(SHOP_USER - 1);
    assert.match((await run(as(stranger, "stop"))).stderr, /no recorder named 'default'/);
    assert.match((await run(as(stranger, "watch", "Shop", "-o", "/tmp"))).stderr, /no permission/);
    // One who only believes to be that user finds the recorder, which knows better.
    const believer = ["unshare", `--map-user=${SHOP_USER}`];
    assert.match((await run(as(believer, "stop", "--discard"))).stderr, /without an answer/);

    shop.child.stdin.write("live on\n");
    await assertShowsTheEnd(await until("a capture", () => machine.captures()[0]), "exception");
    await succeed(as(asUser(SHOP_USER), "stop", "--discard"));
  });

  test("the service's unit is valid, and its command works with its rights", async (t) => {
    const machine = await startMachine(t);
    const path = example("clrlens-shop.service");
    const verdict = await run([...machine.inside, "systemd-analyze", "verify", path]);
    assert.equal(verdict.status, 0, verdict.stderr);
    assert.doesNotMatch(verdict.stderr, /clrlens/);

    const unit = readFileSync(path, "utf8").replaceAll("\\\n", " ");
    const setting = (name) => new RegExp(`^${name}=(.*)`, "m").exec(unit)[1];
    const caps = setting("AmbientCapabilities").replaceAll("CAP_", "+").replaceAll(" ", ",");
    const rights = [...asUser(SHOP_USER), `--inh-caps=${caps}`, `--ambient-caps=${caps}`];
    const old = join(machine.folder, "old.lens");
    writeFileSync(old, "");
    utimesSync(old, 0, 0);
    const command = [...rights, "sh", "-c", `exec ${setting("ExecStart")} --after 0s`];
    const status = [...asUser(SHOP_USER), INSTALLED, "status", "--name", "shop"];
    await crashThenTerminate(t, machine, command, status);
    assert.ok(!existsSync(old));
  });

  test("the sidecar's command works with its rights, and without perf", async (t) => {
    const machine = await startMachine(t);
    chownSync(machine.folder, 0, 0);
    const pod = readFileSync(example("sidecar.yaml"), "utf8");
    const list = (key) => JSON.parse(new RegExp(` ${key}: (\\[.*\\])`).exec(pod)[1]);
    const args = pod.match(/(?<=^ +- )--.*/gm);
    const cap = Number(/^--max-disk=(\d+)MB$/m.exec(args.join("\n"))[1]);
    assert.ok(cap < 1024 * Number(/sizeLimit: (\d+)Gi/.exec(pod)[1]));
    const caps = ["-all", ...list("add").map((name) => `+${name}`)];
    const paths = { "/clrlens": INSTALLED, "/captures": STATE };
    const command = [
      ...[tool("deny"), "perf_event_open", "setpriv", `--bounding-set=${caps}`],
      ...[...list("command"), ...args, "--after", "0s"].map((word) => paths[word] ?? word),
    ];
    await crashThenTerminate(t, machine, command, [INSTALLED, "status"]);
  });
});
