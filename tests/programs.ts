// Real servers for tests. Each listens on the control plane's address, which pods can reach and the host can't.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { eventually } from "../runtime/testing.ts";
import { API_HOST, CONDA, CONDA_EARLIER, CONDA_TESTS, DEBIAN } from "../tools/cluster/layout.ts";
import { client } from "./valkey.ts";

export const REDIS_7_0 = join(DEBIAN, "usr/bin/redis-server");
export const REDIS_7_4 = join(CONDA_TESTS, "bin/redis-server");
export const VALKEY = join(CONDA, "bin/valkey-server");
export const VALKEY_9_0 = join(CONDA_EARLIER, "bin/valkey-server");

const BLOCK = 200;

function listenerOn(hostname, port) {
  try {
    return Deno.listen({ hostname, port });
  } catch (error) {
    if (!(error instanceof Deno.errors.AddrInUse)) throw error;
  }
}

/**
 * Test files that run in parallel share a process, so each claims a block of ports by listening on the first.
 * The blocks lie below the ports that the kernel gives to Services and to clients.
 */
function claimBlock() {
  for (let first = 20_000; first < 30_000; first += BLOCK) {
    if (listenerOn("127.0.0.1", first)) return first;
  }
  throw new Error("every block of ports from 20000 to 29999 is claimed; end some test runs");
}

let lastPort = claimBlock();

/** Skips a port that a server of an interrupted run still holds. */
export function freePort() {
  while (true) {
    if (++lastPort % BLOCK === 0) lastPort = claimBlock() + 1;
    using listener = listenerOn(API_HOST, lastPort);
    if (listener) return lastPort;
  }
}

/** Runs a program in a folder of its own, until it is disposed of. */
export function launch(program, args, { files = {}, env } = {}) {
  const folder = Deno.makeTempDirSync();
  for (const [name, text] of Object.entries(files)) Deno.writeTextFileSync(join(folder, name), text);
  let child, exited;
  const running = {
    folder,
    start() {
      child = spawn(program, args, { cwd: folder, env: { ...Deno.env.toObject(), ...env }, stdio: "ignore" });
      exited = once(child, "exit");
      running.pid = child.pid;
    },
    kill: () => (child.kill("SIGKILL"), exited),
    async [Symbol.asyncDispose]() {
      await running.kill();
      rmSync(folder, { recursive: true, force: true, maxRetries: 10 });
    },
  };
  running.start();
  return running;
}

/** A Redis or a Valkey that Valet doesn't run, with a client of its own. */
export async function outsideServer(program, { password, tls, ...directives } = {}) {
  const port = freePort();
  const listening = tls
    ? {
      port: 0,
      "tls-port": port,
      "tls-cert-file": "tls.crt",
      "tls-key-file": "tls.key",
      "tls-auth-clients": "no",
    }
    : { port };
  const flags = {
    bind: API_HOST,
    "protected-mode": "no",
    save: "",
    requirepass: password ?? "",
    "repl-diskless-sync-delay": 0,
  };
  const args = Object.entries({ ...flags, ...listening, ...directives }).flatMap((
    [name, value],
  ) => [`--${name}`, String(value)]);
  const server = launch(program, args, { files: tls });
  const options = { host: API_HOST, port, password, tls: tls && { rejectUnauthorized: false } };
  // By default, ioredis sleeps for as long as a loading server estimates, which can be seconds too long.
  const redis = client({ ...options, maxLoadingRetryTime: 20 });
  await eventually(() => redis.ping());
  return {
    ...{ host: API_HOST, port, redis, options },
    dump:
      async () => (await eventually(() => redis.save()), Deno.readFileSync(join(server.folder, "dump.rdb"))),
    [Symbol.asyncDispose]: () => (redis.disconnect(), server[Symbol.asyncDispose]()),
  };
}
