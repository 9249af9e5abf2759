// The masker's throughput, beside sed with one expression for passwords; and its growth with length.
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { tool } from "../tests/e2e/harness.ts";
import { median, printRow } from "./lib/measure.ts";

const SIZE = 32e6;
const SED = ["sed", "-E", "s/(password|pwd|secret|token|api_?key)([=:] ?)[^;& ]+/\\1\\2***/gI"];

const LINES = {
  messages: [
    "Request finished HTTP/1.1 GET http://shop:8080/products/17 - 200 - application/json 3.2ms",
    "The connection pool has been exhausted, either raise 'Max Pool Size' or 'Timeout'",
    "Cannot connect with Host=db;Port=5432;Username=store;Password=plum;Database=replica",
    "Cache miss for key=42, so the product is read from the database",
  ],
  "JSON payloads": [
    '{"id":1048,"customer":"ada","total":19.5,"lines":[{"product":"tea","count":2}],"paid":true}',
    '{"scheme":"http","host":"carrier","port":80,"pathAndQuery":"/quote?to=1011&api_key=plum"}',
  ],
};

/** Beginnings of secrets, which make the masker look ahead the most. */
const HOSTILE = ["sk-", "a://b:", "token ", "key:", "\\", "Bearer "];

const fill = (text: string, size: number) => Buffer.alloc(size, text);

/** The CPU time of all children that have ended. */
function childSeconds(): number {
  const fields = readFileSync("/proc/self/stat", "utf8").split(") ")[1].split(" ");
  return (Number(fields[13]) + Number(fields[14])) / 100;
}

/** The median CPU time of three runs. */
function seconds(command: string[], input: Buffer): number {
  const times = [0, 1, 2].map(() => {
    const start = childSeconds();
    const result = spawnSync(command[0], command.slice(1), {
      input,
      env: { ...process.env, LC_ALL: "C" },
      stdio: ["pipe", "ignore", "inherit"],
    });
    if (result.status !== 0) throw new Error(`${command[0]} failed`);
    return childSeconds() - start;
  });
  return median(times);
}

const rate = (time: number) => `${(SIZE / 1e6 / time).toFixed(0)} MB/s`;

for (const [name, lines] of Object.entries(LINES)) {
  const input = fill(`${lines.join("\n")}\n`, SIZE);
  const [own, other] = [[tool("mask_lines")], SED].map((command) => seconds(command, input));
  const figure = `${rate(own)}; sed ${rate(other)}; ${(other / own).toFixed(1)} times`;
  printRow(name, figure, "as fast", own <= other);
}

for (const start of HOSTILE) {
  const [short, long] = [SIZE / 4, SIZE].map((size) =>
    seconds([tool("mask_lines")], fill(start, size)),
  );
  const figure = `${rate(long)}; ${(long / short).toFixed(1)} times as long`;
  printRow(`one line of '${start}', 8 and 32 MB`, figure, "6 times", long / short <= 6);
}
