// --max-disk and the disk's reserve, for the commands that write one file.
import assert from "node:assert/strict";
import { readFileSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { deflateSync, gunzipSync, gzipSync } from "node:zlib";
import { KB, MB, smallDisk } from "./disks.ts";
import { CLRLENS, clrlens, refuses, run, scratch, startScenario, succeed } from "./harness.ts";
import { madeUp } from "./made_up.ts";
import { version6Trace } from "./nettrace_v6.ts";
import { readEvents } from "./watching.ts";

const FORMATS = ["collapsed", "speedscope", "pprof", "chrome", "nettrace", "jsonl"];

function leb(value) {
  const bytes = [];
  for (; value >= 0x80; value = Math.floor(value / 0x80)) bytes.push((value % 0x80) | 0x80);
  return Buffer.from([...bytes, value]);
}

const u32 = (value) => Buffer.from(new Uint32Array([value]).buffer);
const crc32 = (bytes) => gzipSync(bytes).subarray(-8, -4);
const record = (type, body) => Buffer.concat([leb(type), leb(body.length), body]);
const numbers = (type, ...fields) => record(type, Buffer.concat(fields.map(leb)));
const sample = (tid, time, count, stack) => numbers(7, 1, tid, time, count, 0, 0, stack, 0);

/** A capture of one chunk, with an interval of 10 ms, one frame, and stack 1 of that frame. */
function writeCapture(t, records) {
  const body = Buffer.concat([
    numbers(4, 0, 10e6),
    record(1, Buffer.from("Shop.Tree.Descend")),
    numbers(2, 1, 1, 1),
    numbers(3, 1, 1),
    ...records,
    numbers(13),
  ]);
  const packed = deflateSync(body);
  const magic = Buffer.from("c14c4e4b", "hex");
  const header = Buffer.concat([magic, u32(packed.length), u32(body.length), crc32(packed)]);
  const file = join(scratch(t), "app.lens");
  writeFileSync(
    file,
    Buffer.concat([Buffer.from("CLRLENS\n"), u32(1), header, crc32(header), packed]),
  );
  return file;
}

const briefly = (...args) => run(["prlimit", "--cpu=5", CLRLENS, ...args]);

async function assertRefusedAtOnce(file, format) {
  const { status, stdout, stderr } = await briefly("export", file, "--format", format);
  assert.match(stderr, /would take at least [\d.]+ [GT]B, and the limit is 2 GB.*--max-disk/);
  assert.deepEqual([status, stdout], [1, ""]);
}

describe("disk space", { concurrency: 3 }, () => {
  test("a sample of four billion repeats is refused where it would be spelled out", async (t) => {
    const file = writeCapture(t, [sample(1, 0, 4e9, 1)]);
    for (const format of ["jsonl", "nettrace"]) await assertRefusedAtOnce(file, format);
    for (const format of ["speedscope", "pprof", "chrome"])
      assert.equal((await briefly("export", file, "--format", format)).status, 0, format);
    const folded = await briefly("export", file, "--format", "collapsed");
    assert.equal(folded.stdout, "Shop.Tree.Descend 4000000000\n");
    const { status, stdout } = await briefly("report", file, "--text", "-o", `${file}.html`);
    assert.equal(status, 0);
    assert.match(stdout, /Shop\.Tree\.Descend/);
    assert.ok(statSync(`${file}.html`).size < MB);
  });

  test("so are deep stacks that thousands of threads repeat", async (t) => {
    const depth = 100_000;
    const samples = Array.from({ length: 40_000 }, (_, i) =>
      sample(1 + (i % 2000), Math.floor(i / 2000) * 10e6, 1, depth - i),
    );
    const file = writeCapture(t, [...Array(depth).fill(numbers(3, 1, 1)), ...samples]);
    for (const format of FORMATS.filter((one) => one !== "nettrace"))
      await assertRefusedAtOnce(file, format);
  });

  test("an export that just fits is written, and a larger one leaves no file", async (t) => {
    const file = await madeUp(t, "load", 2, 4, 2);
    for (const format of FORMATS) {
      const [folder, args] = [scratch(t), ["export", file, "--format", format]];
      const out = join(folder, "out");
      await clrlens(...args, "--max-disk", "none", "-o", out);
      const bytes = readFileSync(out);
      const unpacked = format === "pprof" ? gunzipSync(bytes) : bytes;
      await clrlens(...args, "--max-disk", `${Math.ceil(unpacked.length / KB)}KB`, "-o", out);
      assert.deepEqual(readFileSync(out), bytes);
      const less = `${Math.ceil(bytes.length / KB) - 1}KB`;
      await refuses([...args, "--max-disk", less, "-o", `${out}2`], 1, /larger --max-disk/);
      assert.deepEqual(readdirSync(folder), ["out"]);
    }
    await refuses(["export", file, "--format", "jsonl", "--max-disk", "lots"], 2, /--max-disk/);
    await refuses(["record", "Absent", "--max-disk", "0KB"], 2, /--max-disk/);
  });

  test("record ends at --max-disk, with a whole capture that says why", async (t) => {
    const { pid } = await startScenario(t, 10, ["Crowd", 1]);
    const file = join(scratch(t), "a.lens");
    const args = ["record", pid, "--max-disk", "12KB", "-o", file, "--duration", "1h"];
    const { status, stdout, stderr } = await run([CLRLENS, ...args]);
    assert.equal(status, 0, stderr);
    assert.match(stderr, /the recording ends here: .*limit of 12 KB; a larger --max-disk/);
    assert.match(stdout, /Scenarios\.Work\.Spin/);
    assert.ok(statSync(file).size <= 12 * KB);
    const { header, of } = await readEvents(file);
    assert.deepEqual([header.cut, of("end")[0].text], [false, "disk limit"]);
  });

  test("record, export and report leave a filesystem's reserve", async (t) => {
    const disk = await smallDisk(t, 20 * MB);
    await disk.fillTo(MB + 8 * KB);
    const { pid } = await startScenario(t, 10, ["Crowd", 1]);
    const file = await madeUp(t, "shop", 2, 50);
    const inDisk = (name) => ["-o", join(disk.path, name)];
    const unlimited = ["--max-disk", "none"];
    for (const args of [
      ["export", file, "--format", "jsonl", ...unlimited, ...inDisk("a.jsonl")],
      ["report", file, ...inDisk("a.html")],
      ["record", pid, "--duration", "1h", ...unlimited, ...inDisk("a.lens")],
    ]) {
      const { status, stderr } = await run([...disk.inside, CLRLENS, ...args]);
      assert.match(stderr, /the disk is full.*leaves the last 1 MB to others/);
      assert.equal(status, 1);
      assert.ok(disk.free() >= MB, `${disk.free()} bytes are free`);
    }
    assert.deepEqual(readdirSync(disk.outside).sort(), ["a.lens", "filler"]);
    const { of } = await readEvents(join(disk.outside, "a.lens"));
    assert.equal(of("end")[0].text, "disk full");
  });

  test("a .nettrace file that would take most of the free memory is refused", async (t) => {
    const folder = scratch(t);
    const file = join(folder, "big.nettrace");
    writeFileSync(file, version6Trace({ alternations: 1_000_000 }));
    writeFileSync(join(folder, "meminfo"), "MemTotal: 1000000 kB\nMemAvailable: 20000 kB\n");
    const mounts = `mount --bind "$0/meminfo" /proc/meminfo && exec "$@"`;
    const args = [CLRLENS, "export", file, "--format", "collapsed"];
    const { status, stderr } = await run([
      "unshare",
      "--mount",
      "sh",
      "-c",
      mounts,
      folder,
      ...args,
    ]);
    assert.match(stderr, /over half of the memory that this machine or container has free/);
    assert.equal(status, 1);
    assert.match(await succeed(args), /Cart.* 1000030\n/);
  });
});
