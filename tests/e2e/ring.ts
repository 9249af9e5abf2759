// The memory that a `flow` shares with its agent, as common/wire/wire.h lays it out.
import { closeSync, openSync, readFileSync, readSync, writeSync } from "node:fs";

export const CATALOG = 4096;
export const CHUNKS = CATALOG + (16 << 20);
const [CHUNK_SIZE, CHUNK_HEAD] = [16 << 10, 32];

export function findRing(t, pid) {
  const [, range] = /^(\S+) .*memfd:clrlens-flow/m.exec(readFileSync(`/proc/${pid}/maps`, "utf8"));
  const fd = openSync(`/proc/${pid}/map_files/${range}`, "r+");
  t.after(() => closeSync(fd));
  const read = (offset, size) => {
    const bytes = Buffer.alloc(size);
    readSync(fd, bytes, 0, size, offset);
    return bytes;
  };
  const number = (offset) => read(offset, 4).readUInt32LE();
  return {
    fd,
    write: (offset, bytes) => writeSync(fd, bytes, 0, bytes.length, offset),
    catalog: () => read(CATALOG, Math.min(number(8), 0xffff)),
    chunks: () =>
      [0, 1, 2, 3]
        .map((i) => CHUNKS + i * CHUNK_SIZE)
        .map((at) => read(at, CHUNK_HEAD + number(at))),
  };
}
