// The packaged unit and the example's, under a real systemd. `make test-systemd` runs this.
import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { ROOT, jsonLines, published, until } from "../e2e/harness.ts";
import { startGuest } from "./guest.ts";

const PACKAGES = join(ROOT, "build/packages");
const PACKAGE = readdirSync(PACKAGES).find((name) => name.endsWith(".deb"));
const FILES = {
  "/opt/clrlens.deb": join(PACKAGES, PACKAGE),
  "/opt/9": published("scenarios-9"),
  "/opt/6": published("legacy-6"),
};
const ENDINGS = "/opt/9/Scenarios Endings";

/** Emulation is slow, so each wait is long. */
const PATIENCE = 90_000;

/** What the tests do in the guest, where `sh` runs commands. */
function actionsIn(sh) {
  const journalOf = (unit) => sh(`journalctl --no-pager --output=cat --unit=${unit}`);
  const says = (unit, pattern) =>
    until(pattern, async () => pattern.exec(await journalOf(unit)), PATIENCE).catch(async (error) =>
      assert.fail(`${error.message}\n${await journalOf(unit)}`),
    );

  /** Runs a program as the service and the process `name`. It reads the pipe /run/NAME.in. */
  const startService = async (name, command, user = "DynamicUser=yes") => {
    const [program, ...args] = command.split(" ");
    await sh(`set -e; ln -s ${program} /opt/${name}; mkfifo -m 666 /run/${name}.in
      printf '%s\\n' [Service] ${user} PrivateTmp=yes LimitCORE=0 StandardOutput=journal \\
        StandardInput=file:/run/${name}.in 'ExecStart=/opt/${name} ${args.join(" ")}' \\
        >/run/systemd/system/${name}.service
      systemd-run --quiet sh -c 'exec sleep infinity <>/run/${name}.in'
      systemctl start ${name}`);
    await says(name, /^ready/m);
  };

  /** Waits for a unit's first capture, checks that a crash gave it, and returns its path. */
  const crashSavedBy = async (unit, summary) => {
    const [, path] = await says(unit, /^Capture: (.*)/m);
    const lines = await sh(`clrlens export ${path} --format jsonl | grep '^{"type":"trigger"'`);
    const [{ trigger, detail }] = jsonLines(lines);
    assert.equal(trigger, "crash");
    assert.match(detail, summary);
    return path;
  };

  /** Checks too that it has never failed. */
  const assertState = async (unit, state) => {
    const shown = await sh(`systemctl show --value -p ActiveState,Result,NRestarts ${unit}`);
    assert.deepEqual(
      shown.trim().split("\n").sort(),
      ["0", state, "success"],
      await journalOf(unit),
    );
  };
  return { says, startService, crashSavedBy, assertState };
}

test("under systemd", async (t) => {
  const sh = await startGuest(t, FILES);
  const { says, startService, crashSavedBy, assertState } = actionsIn(sh);
  await sh("dpkg --install /opt/clrlens.deb");
  const kept = [];

  await t.test("an instance with a dash in its name saves a crash in its folder", async () => {
    const unit = "clrlens-watch@my-shop";
    await sh(`systemctl enable --now ${unit}`);
    await says(unit, /waiting for a \.NET process named 'my-shop'/);
    await startService("my-shop", ENDINGS);
    await says(unit, /^armed$/m);
    await sh("echo throw >/run/my-shop.in");
    const path = await crashSavedBy(unit, /InvalidDataException in Scenarios\.Endings\.End/);
    assert.match(path, /^\/var\/lib\/clrlens-watch\/my-shop\/[^/]+$/);
    await assertState(unit, "active");
    await sh(`systemctl stop ${unit}`);
    await assertState(unit, "inactive");
    kept.push(...(await sh("ls /var/lib/clrlens-watch/my-shop/*.lens")).trim().split("\n"));
    assert.equal(kept.length, 2, "the crash's capture, and the one that stopping leaves");
  });

  await t.test("with .NET 6 it warns of deadlock, and keeps its other triggers", async () => {
    const unit = "clrlens-watch@old-shop";
    await startService("old-shop", "/opt/6/Legacy");
    await sh(`systemctl start ${unit}`);
    await says(unit, /'deadlock' can never fire/);
    await says(unit, /^armed$/m);
    await sh("systemctl kill --signal=KILL old-shop");
    const path = await crashSavedBy(unit, /^old-shop/);
    assert.match(path, /^\/var\/lib\/clrlens-watch\/old-shop\/[^/]+$/);
    await assertState(unit, "active");
    await sh(`systemctl stop ${unit}`);
    kept.push(path);
  });

  await t.test("the example runs as its user, and deletes only its own old files", async () => {
    const [unit, old] = ["clrlens-shop", "/var/lib/clrlens-shop/old.lens"];
    await sh(`set -e; useradd --system shop
      cp /usr/share/doc/clrlens/examples/deploy/${unit}.service /etc/systemd/system
      systemctl enable --now ${unit}`);
    await startService("Shop", ENDINGS, "User=shop");
    await says(unit, /^armed$/m);
    await sh(`touch --date='1 month ago' ${old} ${kept.join(" ")}; echo fail-fast >/run/Shop.in`);
    const path = await crashSavedBy(unit, /FailFast in Scenarios\.Endings\.End/);
    assert.equal(await sh(`stat --format='%U %a' ${path}`), "shop 600\n");
    await sh(`systemctl stop ${unit}`);
    await assertState(unit, "inactive");
    await sh(`test ! -e ${old}`);
    assert.equal(await sh(`stat --format=%U ${kept.join(" ")}`), "root\nroot\nroot\n");
  });
});
