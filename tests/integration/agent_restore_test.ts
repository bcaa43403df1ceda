import assert from "node:assert/strict";
import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { FILES } from "../../resources/valkey/agent_protocol.ts";
import { USERS } from "../../resources/valkey/security/acl.ts";
import { eventually } from "../../runtime/testing.ts";
import { API_HOST } from "../../tools/cluster/layout.ts";
import { readMounted } from "../../valkey/agent/mounted.ts";
import { configureTemporaryServer } from "../../valkey/transfer/temporary_server.ts";
import { authority } from "../authority.ts";
import { freePort, launch, outsideServer, VALKEY } from "../programs.ts";
import { assertSeeded, client, fill, infoField, seed } from "../valkey.ts";
import { Sidecar } from "./sidecar.ts";

async function dumpOf(write) {
  await using server = await outsideServer(VALKEY);
  await write(server.redis);
  return await server.dump();
}

/** Starts a temporary server on the file, and gives the agent its order, as the controller would. */
function order(sidecar, dump) {
  const [data, port] = [Deno.makeTempDirSync(), freePort()];
  Deno.writeFileSync(join(data, "dump.rdb"), dump);
  const config = join(data, "valkey.conf");
  configureTemporaryServer(readMounted(sidecar.paths.mounted), "undo-0", { run: data, data, config }, port);
  const server = launch(VALKEY, [config]);
  const orders = [{
    id: crypto.randomUUID(),
    shard: 0,
    podUid: "uid",
    host: API_HOST,
    port,
    username: "undo-0",
  }];
  const request = (load) =>
    sidecar.mount({}, { [FILES.restore]: JSON.stringify({ restoreUid: "r", load, orders }) });
  const reached = (state) =>
    eventually(async () => {
      const { restore } = await sidecar.report();
      return restore?.id === orders[0].id && restore.state === state && restore;
    }).catch(async () =>
      assert.fail(
        `not ${state}: ${Deno.inspect([await sidecar.report(), sidecar.logs.slice(-20)], { depth: 5 })}`,
      )
    );
  request(false);
  return {
    reached,
    load: () => request(true),
    withdraw: () => sidecar.mount({}, { [FILES.restore]: "null" }),
    [Symbol.asyncDispose]: () => server[Symbol.asyncDispose]().then(() => rmSync(data, { recursive: true })),
  };
}

const SEEDED = await dumpOf(seed);

for (const persistence of ["AOF", "AOF+RDB", "RDB", "None"]) {
  Deno.test(`with persistence ${persistence}, a restore changes nothing until it is told to, and loads once`, async () => {
    await using sidecar = await Sidecar.start({ persistence });
    await sidecar.user.set("old", 1);
    await sidecar.user.function(
      "LOAD",
      "#!lua name=old\nredis.register_function('old', function() return 1 end)",
    );
    await using restore = order(sidecar, SEEDED);
    assert.equal((await restore.reached("fetched")).keys, 10_027);
    assert.deepEqual(await sidecar.user.keys("*"), ["old"]);

    restore.load();
    const { replid } = await restore.reached("loaded");
    assert.equal((await sidecar.report()).server.replids[0], replid);
    await sidecar.settled();
    await eventually(() => sidecar.user.set("after", 1));
    await sidecar.stopAgent();
    sidecar.startAgent();
    await restore.reached("loaded");
    await sidecar.settled();
    restore.withdraw();
    if (persistence === "None") assert.ok(!existsSync(join(sidecar.paths.data, "dump.rdb")));
    else await sidecar.replacePod(persistence === "RDB" ? "SIGTERM" : "SIGKILL");
    await sidecar.booted();
    await assertSeeded(sidecar.user);
    assert.deepEqual(await sidecar.user.mget("old", "after"), [null, "1"]);
    assert.deepEqual(await sidecar.user.function("LIST", "LIBRARYNAME", "old"), []);
  });
}

Deno.test("a full, fenced primary restores, its replica syncs afresh, and a blocked client gets the restored entry", async () => {
  const port = freePort();
  await using sidecar = await Sidecar.start({ maxmemory: 20 * 2 ** 20 }, port);
  await using replica = await outsideServer(VALKEY, {
    primaryuser: USERS.replication,
    primaryauth: "replication-secret",
  });
  await replica.redis.replicaof(API_HOST, port);
  await eventually(async () => await infoField(replica.redis, "master_link_status") === "up");
  await assert.rejects(fill(sidecar.user, 30), /OOM/);
  await sidecar.control("CONFIG", "SET", "min-replicas-to-write", 1);
  using worker = client({ path: sidecar.paths.socket, maxRetriesPerRequest: null, commandTimeout: 60_000 });
  // The fence refuses BLPOP until the replica is in sync, both now and after the restore.
  const job = eventually(() => worker.blpop("jobs", 0), "30s");
  await eventually(async () => await infoField(sidecar.user, "blocked_clients") === "1");

  await using restore = order(sidecar, await dumpOf((redis) => redis.rpush("jobs", "restored", "next")));
  restore.load();
  const { replid } = await restore.reached("loaded");
  assert.deepEqual(await job, ["jobs", "restored"]);
  await eventually(async () =>
    await infoField(replica.redis, "master_replid") === replid && await replica.redis.dbsize() === 1
  );
});

Deno.test("a restore is copied over TLS, and refused if it doesn't fit in memory or on the volume", async () => {
  await using sidecar = await Sidecar.start(
    { persistence: "AOF", maxmemory: 20 * 2 ** 20 },
    freePort(),
    "16m",
  );
  await sidecar.change({}, await (await authority()).issue());
  await sidecar.user.set("old", 1);
  for (
    const [mebibytes, message] of [[30, /takes 3\dmb, and this instance's maxmemory is 20mb/], [
      10,
      /volume of pod-0 has no room/,
    ]]
  ) {
    await using restore = order(sidecar, await dumpOf((redis) => fill(redis, mebibytes)));
    restore.load();
    const { problem } = await restore.reached("refused");
    assert.equal(problem.reason, "DataWouldNotFit");
    assert.match(problem.message, message);
  }
  await using restore = order(sidecar, SEEDED);
  await restore.reached("fetched");
  restore.withdraw();
  await eventually(async () => !(await sidecar.report()).restore);
  assert.deepEqual([...Deno.readDirSync(sidecar.paths.data)].map(({ name }) => name), ["appendonlydir"]);
  assert.deepEqual(await sidecar.user.keys("*"), ["old"]);
});

Deno.test("a server that is killed while it loads a restore comes back with the new data, and none of the old", async () => {
  await using sidecar = await Sidecar.start({ persistence: "AOF" });
  await sidecar.user.set("old", 1);
  await using restore = order(sidecar, SEEDED);
  await restore.reached("fetched");
  await sidecar.control(
    "CONFIG",
    "SET",
    "key-load-delay",
    200,
    "loading-process-events-interval-bytes",
    1024,
  );
  restore.load();
  await eventually(async () => await infoField(sidecar.user, "loading") === "1");
  await sidecar.stopServer("SIGKILL");
  restore.withdraw();
  await sidecar.replacePod("SIGKILL");
  await sidecar.booted();
  await assertSeeded(sidecar.user);
  assert.equal(await sidecar.user.exists("old"), 0);
});

Deno.test("a server that was demoted refuses its order for good, and keeps its data if it is promoted again", async () => {
  await using sidecar = await Sidecar.start({ persistence: "AOF" });
  await sidecar.user.set("old", 1);
  await using restore = order(sidecar, SEEDED);
  await restore.reached("fetched");
  await sidecar.control("REPLICAOF", "127.0.0.1", 1);
  restore.load();
  await restore.reached("refused");
  await sidecar.control("REPLICAOF", "NO", "ONE");
  await sidecar.until(({ role }) => role === "primary");
  await restore.reached("refused");
  assert.deepEqual(await sidecar.user.keys("*"), ["old"]);
});

Deno.test("a server that loads, syncs with a primary that has the old data, and is promoted again loads again", async () => {
  await using sidecar = await Sidecar.start({ persistence: "AOF" });
  const login = [USERS.replication, "on", ">replication-secret", "+@all"];
  await using successor = await outsideServer(VALKEY, { "repl-diskless-sync-delay": 0 });
  await successor.redis.acl("SETUSER", ...login);
  await successor.redis.set("old", 1);
  await using restore = order(sidecar, SEEDED);
  restore.load();
  const { replid } = await restore.reached("loaded");
  await sidecar.settled();

  await sidecar.stopAgent();
  await sidecar.control("REPLICAOF", API_HOST, successor.redis.options.port);
  await eventually(() => sidecar.user.get("old"));
  await sidecar.control("REPLICAOF", "NO", "ONE");
  sidecar.startAgent();
  assert.notEqual((await restore.reached("loaded")).replid, replid);
  await sidecar.settled();
  await assertSeeded(sidecar.user);
  assert.equal(await sidecar.user.exists("old"), 0);
});
