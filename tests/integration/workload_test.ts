import assert from "node:assert/strict";
import { Cluster } from "ioredis";
import { rightsOf } from "../../resources/valkey/security/acl.ts";
import { eventually } from "../../runtime/testing.ts";
import { freePort, outsideServer, REDIS_7_0, REDIS_7_4, VALKEY } from "../programs.ts";
import { client, infoField } from "../valkey.ts";
import { assertPopulated, populate, Workload } from "../workload/mod.ts";

const LOGIN = { username: "app", password: "secret" };

/** Starts a server with a ReadWrite user. `connect` logs in as that user. */
async function serverWithUser(program = VALKEY, directives = {}) {
  const server = await outsideServer(program, {
    password: "admin",
    "enable-debug-command": "yes",
    ...directives,
  });
  const rights = program === VALKEY ? rightsOf({ role: "ReadWrite" }) : "~* &* +@all -@admin";
  await server.redis.acl("SETUSER", LOGIN.username, "on", `>${LOGIN.password}`, ...rights.split(" "));
  return { ...server, connect: (options) => client({ ...server.options, ...LOGIN, ...options }) };
}

const written = (workload, count) => eventually(() => workload.writes.length >= count);

Deno.test("the data set and the workload run on Valkey and on Redis, over either protocol", async () => {
  for (const [program, protocol] of [[VALKEY, 3], [VALKEY, 2], [REDIS_7_4, 3], [REDIS_7_0, 3]]) {
    const options = { fieldExpiries: program !== REDIS_7_0 };
    await using server = await serverWithUser(program);
    using redis = server.connect({ protocol, db: 3 });
    await populate(redis, options);
    await populate(redis, options);
    await server.redis.debug("RELOAD");
    const changes = await infoField(server.redis, "rdb_changes_since_last_save");
    await assertPopulated(redis, options);
    assert.equal(await infoField(server.redis, "rdb_changes_since_last_save"), changes);
    assert.match(await redis.client("INFO"), / db=3 /);

    await using workload = new Workload((own) => server.connect({ protocol, ...own }), {
      pause: 1,
      ...options,
    });
    await written(workload, 60);
    await workload.assertKept();
    assert.deepEqual(workload.errorReplies, []);
  }
});

Deno.test("the check of the data set notices each kind of damage", async () => {
  await using server = await serverWithUser();
  const damages = [
    [/transaction/, (redis) => redis.del("populated:transaction")],
    [/script/, (redis) => redis.rpush("populated:script", "b")],
    [/session/, (redis) => redis.persist("populated:session")],
    [/fields/, (redis) => redis.call("HPERSIST", "populated:fields", "FIELDS", 1, "token")],
    [/stream/, (redis) => redis.xack("populated:stream", "billing", "2-0")],
    [/database 1/, (redis) => redis.multi().select(1).flushdb().select(0).exec()],
    [/library/, (redis) => redis.function("FLUSH")],
    [/value 7/, (redis) => redis.del("populated:{7}:7")],
  ];
  for (const [message, damage] of damages) {
    await populate(server.redis);
    await damage(server.redis);
    await assert.rejects(assertPopulated(server.redis), message);
  }
});

Deno.test("the workload's check names the write that was dropped, doubled or damaged", async (test) => {
  const dropField = (redis, { key, name }) => redis.hdel(key, name);
  const damages = {
    "a dropped transaction": ["transaction", async (redis, [balance, entry]) => {
      await dropField(redis, balance);
      await redis.lrem(entry.key, 0, entry.name);
    }],
    "half a script": ["script", (redis, [balance]) => dropField(redis, balance)],
    "a doubled increment": ["counter", (redis, [{ key }]) => redis.incrby(key, 7)],
    "a doubled job": ["job", (redis, [{ key, name }]) => redis.rpush(key, name)],
    "a lost expiry": ["expiry", (redis, [{ key }]) => redis.persist(key)],
    "a lost expiry of a field": [
      "fieldExpiry",
      (redis, [{ key, name }]) => redis.call("HPERSIST", key, "FIELDS", 1, name),
    ],
    "a lost pending entry": ["delivery", async (redis, [{ key }]) => {
      await redis.xack(key, "workers", (await redis.xpending(key, "workers"))[1]);
    }],
    "a lost database": ["database", (redis) => redis.multi().select(1).flushdb().select(0).exec()],
  };
  await using server = await serverWithUser();
  for (const [name, [kind, damage]] of Object.entries(damages)) {
    await test.step(name, async () => {
      await using workload = new Workload(server.connect, { pause: 1 });
      await written(workload, 45);
      await workload.stop();
      await workload.assertKept();
      const write = workload.writes.find((each) => each.kind === kind);
      await damage(server.redis, write.facts);
      assert.deepEqual((await workload.lost()).map(({ facts }) => facts), [write.facts]);
      await assert.rejects(workload.assertKept(), new RegExp(`1 of \\d+ writes differ:\n{"kind":"${kind}"`));
    });
  }
});

Deno.test("a closed connection doubles no write and doesn't count as an error reply, but a refusal does", async () => {
  await using server = await serverWithUser();
  await using workload = new Workload((own) => server.connect({ retryStrategy: () => 5, ...own }), {
    pause: 0,
  });
  for (let round = 0; round < 15; round++) {
    await workload.resumed();
    await server.redis.client("KILL", "USER", LOGIN.username);
  }
  await workload.allResumed();
  assert.deepEqual(workload.errorReplies, []);

  await server.redis.config("SET", "min-replicas-to-write", 1);
  await eventually(() => workload.errorReplies.some(({ text }) => /NOREPLICAS/.test(text)));
  await server.redis.config("SET", "min-replicas-to-write", 0);
  await workload.assertKept();
});

Deno.test("the workers sit blocked, and a failover may lose only what WAIT did not confirm", async () => {
  await using primary = await serverWithUser();
  await using replica = await serverWithUser(VALKEY, { primaryauth: "admin" });
  await replica.redis.replicaof(primary.host, primary.port);
  let current = primary;
  const connect = (own) => {
    const redis = current.connect(own);
    return redis.on("close", () => redis.options.port = current.port);
  };
  await using workload = new Workload(connect, { wait: true, pause: 5 });
  await eventually(() => workload.writes.filter(({ confirmed }) => confirmed).length > 40);
  await eventually(async () => /blmove/.test(await primary.redis.client("LIST", "FLAGS", "b")));
  await eventually(async () => /xreadgroup/.test(await primary.redis.client("LIST", "FLAGS", "b")));

  await replica.redis.replicaof("NO", "ONE");
  await written(workload, workload.writes.length + 4);
  current = replica;
  await primary.redis.replicaof(replica.host, replica.port);
  await primary.redis.config("SET", "primaryauth", "admin");
  await primary.redis.client("KILL", "USER", LOGIN.username);
  await workload.assertKept();
  assert.ok((await workload.lost()).length > 0);
  await assert.rejects(workload.assertKept(false), /writes differ/);
});

Deno.test("on a cluster, the workload follows slots to a shard that lacks its function, and doubles no write", async () => {
  await using stack = new AsyncDisposableStack();
  const start = async () => {
    const bus = freePort();
    return {
      bus,
      ...stack.use(await serverWithUser(VALKEY, { "cluster-enabled": "yes", "cluster-port": bus })),
    };
  };
  const [first, second] = [await start(), await start()];
  await first.redis.cluster("ADDSLOTSRANGE", 0, 16383);
  await first.redis.cluster("MEET", second.host, second.port, second.bus);
  for (const { redis } of [first, second]) {
    await eventually(async () => /state:ok[^]*known_nodes:2/.test(await redis.cluster("INFO")));
  }
  const connect = (own) =>
    new Cluster([{ host: first.host, port: first.port }], {
      redisOptions: { ...LOGIN, ...own },
      clusterRetryStrategy: () => 5,
    }).on("error", () => {});
  const cluster = stack.adopt(connect(), (each) => each.disconnect());
  await populate(cluster);
  await using workload = new Workload(connect, { pause: 0 });
  await workload.allResumed();

  const target = await second.redis.cluster("MYID");
  await first.redis.config("SET", "primaryauth", "admin");
  await first.redis.cluster("MIGRATESLOTS", "SLOTSRANGE", 0, 8191, "NODE", target);
  await eventually(async () => (await first.redis.cluster("SLOTS")).length === 2);
  await second.redis.function("FLUSH");
  await eventually(async () => (await second.redis.function("LIST")).length > 0);
  for (let round = 0; round < 10; round++) {
    await workload.resumed();
    await [first, second][round % 2].redis.client("KILL", "USER", LOGIN.username);
  }
  await workload.assertKept();
  assert.deepEqual(workload.errorReplies, []);
  await assertPopulated(cluster);
});

Deno.test("WAIT covers a command that has blocked only after another write, as the manual warns", async () => {
  await using primary = await outsideServer(VALKEY, { "repl-diskless-sync-delay": 0 });
  await using replica = await outsideServer(VALKEY, {});
  await replica.redis.replicaof(primary.host, primary.port);
  using worker = client(primary.options);
  await eventually(async () => await worker.set("before", 1) && await worker.wait(1, 200));
  await replica.redis.client("PAUSE", 60_000, "WRITE");

  const taken = worker.blmove("jobs", "taken", "LEFT", "RIGHT", 0);
  await eventually(async () => Number(await infoField(primary.redis, "blocked_clients")) === 1);
  await primary.redis.rpush("jobs", "job");
  await taken;
  assert.deepEqual([await worker.wait(1, 200), await replica.redis.exists("taken")], [1, 0]);
  await worker.set("after", 1);
  assert.equal(await worker.wait(1, 200), 0);
});
