// Writes a small nettrace 6 file in the shape that `dotnet-trace collect-linux` gives it, since
// that command needs root and the kernel's user_events.
const fixed = (size, value) => Buffer.from(new BigUint64Array([BigInt(value)]).buffer, 0, size);

function leb(value) {
  const bytes = [];
  for (; value >= 0x80; value = Math.floor(value / 0x80)) bytes.push((value % 0x80) | 0x80);
  return Buffer.from([...bytes, value]);
}

const join = (...parts) => Buffer.concat(parts.flat());
const text = (value) => join(leb(Buffer.byteLength(value)), Buffer.from(value));
const sized = (size, body) => join(fixed(size, body.length), body);
const shortText = (value) => sized(2, Buffer.from(value));
const block = (kind, body) => join(fixed(3, body.length), fixed(1, kind), body);

const TYPES = [
  ["Universal.Events", "cpu"],
  ["Universal.System", "ExistingProcess"],
  ["Universal.System", "ProcessMapping"],
  ["Universal.System", "ProcessSymbol"],
];
const [CPU, PROCESS, MAPPING, SYMBOL] = [1, 2, 3, 4];
const START = 5_000_000;

function header() {
  const utc = [2025, 3, 2, 4, 5, 6, 7, 8].map((part) => fixed(2, part));
  const properties = ["HardwareThreadCount", "4", "ExpectedCPUSamplingRate", "1000000"].map(text);
  const noFields = fixed(4, 0);
  const types = TYPES.map(([provider, name], i) =>
    sized(2, join(leb(i + 1), text(provider), leb(i + 1), text(name), noFields)),
  );
  const thread = (index, pid, tid, name) =>
    sized(2, join(leb(index), leb(1), text(name), leb(2), leb(pid), leb(3), leb(tid)));
  return join(
    Buffer.from("Nettrace"),
    [0, 6, 0].map((part) => fixed(4, part)),
    block(1, join(utc, fixed(8, START), fixed(8, 1e7), fixed(4, 8), fixed(4, 2), properties)),
    block(3, join(fixed(2, 0), types)),
    block(6, join(thread(1, 40, 41, "worker"), thread(2, 50, 51, "helper"))),
    block(200, Buffer.from("a block of a later minor version")),
  );
}

function stacks(...all) {
  const each = all.map((stack) => sized(4, join(stack.map((address) => fixed(8, address)))));
  return block(5, join(fixed(4, 1), fixed(4, all.length), each));
}

/**
 * Process 40 has 30 samples in Cart.Add and then 10 in libc; process 50 has 5. In between, process
 * 40 goes from Cart.Add to its caller and back `alternations` times, a multiple of 1,000. With
 * `nested`, later mappings lie inside libc's: two before its samples, and one over the last 10.
 */
export function version6Trace({ alternations = 0, nested = false } = {}) {
  let ticks = START;
  const sequences = [0, 0, 0];
  const events = (compressed, rows) => {
    const first = ticks;
    const encoded = rows.map(([type, thread, stack, payload], i) => {
      ticks += 10_000;
      const sequence = ++sequences[thread];
      if (!compressed) {
        const fields = [
          [4, type],
          [4, sequence],
          [8, thread],
          [8, thread],
          [4, 0],
          [4, stack],
          [8, ticks],
          [4, 0],
        ];
        return sized(
          4,
          join(
            fields.map(([size, value]) => fixed(size, value)),
            sized(4, payload),
          ),
        );
      }
      const numbers = i
        ? [10_000]
        : [type, sequence - 1, thread, 0, thread, stack, ticks, 0, payload.length];
      return join(fixed(1, i ? 0 : 0x9f), numbers.map(leb), payload);
    });
    return block(
      2,
      join(fixed(2, 20), fixed(2, compressed), fixed(8, first), fixed(8, ticks), encoded),
    );
  };
  const samples = (count, thread, stack) =>
    events(1, Array(count).fill([CPU, thread, stack, leb(1)]));
  // A row with the flag 8 names its stack, and takes all but its time from the row before.
  const row = (stack) => join(fixed(1, 8), leb(stack), leb(10_000), leb(1));
  const pairs = join(Array(1000).fill(join(row(2), row(1))));
  const alternate = () => {
    const start = samples(1, 1, 2).subarray(4);
    ticks += 2000 * 10_000;
    sequences[1] += 2000;
    return block(2, join(start, pairs));
  };
  const process = (thread, name) => [
    PROCESS,
    thread,
    0,
    join(leb(1), shortText(name), shortText("")),
  ];
  const mapping = (thread, id, start, path, size = 0x1000) => [
    MAPPING,
    thread,
    0,
    join([id, start, start + size, 0x200].map(leb), shortText(path), leb(0)),
  ];
  const inner = [
    mapping(1, 4, 0x10002, "/usr/lib/first.so", 2),
    mapping(1, 5, 0x10006, "/usr/lib/second.so", 2),
    mapping(1, 6, 0x10800, "/usr/lib/newest.so", 0x100),
  ];
  const symbol = (thread, id, start, name) => [
    SYMBOL,
    thread,
    0,
    join([start + id, id, start, start + 0xff].map(leb), shortText(name)),
  ];
  return join(
    header(),
    events(0, [
      process(1, "Shop"),
      process(2, "other"),
      mapping(1, 1, 0x10000, "/usr/lib/libc.so.6"),
      mapping(1, 2, 0x20000, "/memfd:doublemapper (deleted)"),
      mapping(2, 3, 0x10000, "/usr/bin/other"),
      ...(nested ? inner : []),
    ]),
    stacks([0x20010, 0x10010], [0x10010]),
    samples(30, 1, 1),
    Array.from({ length: alternations / 1000 }, alternate),
    samples(5, 2, 2),
    block(4, join(fixed(8, ticks), fixed(4, 0), fixed(4, 0))),
    stacks([0x10810, 0x10010]),
    samples(10, 1, 1),
    events(0, [
      symbol(1, 1, 0x10000, "start_thread"),
      symbol(2, 3, 0x10000, "main"),
      symbol(
        1,
        2,
        0x20000,
        "instance int32[] [Shop] Shop.Cart`1[System.Int64]::Add(class [System.Runtime]System.String,int32[])[OptimizedTier1]",
      ),
    ]),
    block(7, join(leb(2), leb(sequences[2] + 3))),
    block(0, Buffer.alloc(0)),
  );
}
