// Starts what tests/targets/Store needs, on loopback: PostgreSQL, Redis and a carrier's API.
import assert from "node:assert/strict";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { chownSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { launch, succeed, until } from "./harness.ts";

const NOBODY = 65534;
const IS_ROOT = process.getuid() === 0;

/** PostgreSQL refuses to run as root. SIGQUIT ends a server at once if the test is killed. */
const AS_SERVER = [
  "setpriv",
  ...(IS_ROOT ? [`--reuid=${NOBODY}`, `--regid=${NOBODY}`, "--clear-groups"] : []),
  "--pdeathsig=QUIT",
];

function postgresTool(name) {
  const newest = Math.max(...readdirSync("/usr/lib/postgresql").map(Number));
  return `/usr/lib/postgresql/${newest}/bin/${name}`;
}

/** A port below those that the kernel hands out, so that it stays free until it is used. */
async function freePort() {
  for (;;) {
    const port = randomInt(20_000, 32_000);
    const probe = createServer().listen(port, "127.0.0.1");
    try {
      await once(probe, "listening");
    } catch (error) {
      if (error.code === "EADDRINUSE") continue;
      throw error;
    }
    await once(probe.close(), "close");
    return port;
  }
}

/** Runs the command that `prepare` gives for a private folder, and waits until it is ready. */
async function startServer(t, prepare, stopSignal) {
  const cwd = mkdtempSync(join(tmpdir(), "clrlens-test-"));
  if (IS_ROOT) chownSync(cwd, NOBODY, NOBODY);
  let server = undefined;
  t.after(async () => {
    server?.child.kill(stopSignal);
    await server?.done;
    rmSync(cwd, { recursive: true, force: true, maxRetries: 3 });
  });
  server = launch([...AS_SERVER, ...(await prepare(cwd))], { cwd, timeout: 0 });
  await until("a server to start", () => {
    const log = server.output.stdout + server.output.stderr;
    assert.equal(server.child.exitCode, null, log);
    return /ready to accept connections/i.test(log);
  });
}

async function startPostgres(t, password) {
  const port = await freePort();
  const prepare = async (cwd) => {
    writeFileSync(join(cwd, "password"), password, { mode: 0o644 });
    const options = "-D data -U store --pwfile=password -A scram-sha-256 --no-sync --no-locale";
    await succeed([...AS_SERVER, postgresTool("initdb"), ...options.split(" ")], { cwd });
    return [postgresTool("postgres"), "-D", "data", "-F", "-h", "127.0.0.1", "-p", port, "-k", ""];
  };
  await startServer(t, prepare, "SIGQUIT");
  const psql = [postgresTool("psql"), "-XAt", "-h", "127.0.0.1", "-p", port, "postgres", "store"];
  const sql = (query) => succeed([...psql, "-c", query], { env: { PGPASSWORD: password } });
  return { port, sql };
}

async function startRedis(t, password) {
  const port = await freePort();
  const options = ["--bind", "127.0.0.1", "--port", port, "--save", "", "--requirepass", password];
  await startServer(t, () => ["redis-server", ...options], "SIGKILL");
  return { port };
}

/** Answers /quote at once, /slow after a second, and /silent never: those are kept in `ignored`. */
async function startCarrier(t, apiKey) {
  const ignored = [];
  const server = createServer((request, response) => {
    const { pathname, searchParams } = new URL(request.url, "http://carrier");
    const answer = () => response.setHeader("Content-Type", "application/json").end('{"price":4}');
    if (searchParams.get("api_key") !== apiKey) response.writeHead(401).end();
    else if (searchParams.get("postcode") === "nowhere") response.writeHead(422).end();
    else if (pathname === "/quote") answer();
    else if (pathname === "/slow") setTimeout(answer, 1000).unref();
    else ignored.push(request.url);
  });
  server.keepAliveTimeout = 0;
  t.after(() => server.close().closeAllConnections());
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { port: (server.address() as AddressInfo).port, ignored };
}

export async function startServers(t, { databasePassword, redisPassword, apiKey }) {
  const carrier = await startCarrier(t, apiKey);
  const redis = await startRedis(t, redisPassword);
  const postgres = await startPostgres(t, databasePassword);
  return { postgres, redis, carrier };
}
