import assert from "node:assert/strict";
import { Valkey } from "../../../resources/valkey/kind.ts";
import { Pod } from "../../../runtime/mod.ts";
import { eventually } from "../../../runtime/testing.ts";
import { outsideServer, REDIS_7_0, REDIS_7_4 } from "../../programs.ts";
import { assertSeeded, FROM_REDIS, seed } from "../../valkey.ts";
import { storeFor } from "../backing.ts";
import { scenario } from "../scenario.ts";
import { VOLUME } from "../team.ts";

async function seededFile(program, more = () => {}) {
  await using server = await outsideServer(program);
  await seed(server.redis, FROM_REDIS);
  await more(server.redis);
  return await server.dump();
}

async function deletePods(team, cache) {
  const before = (await cache.get()).status.servers.map(({ uid }) => uid);
  await team.deletePods("-l=app.kubernetes.io/component=server");
  await team.kit.until(
    Valkey,
    cache.name,
    ({ status }) => status.servers.every(({ uid, runId }) => runId && !before.includes(uid)),
    "2m",
  );
  await cache.roles();
}

scenario(
  "an RDB is restored into an AOF instance before it is Ready, and only once",
  { pods: 2, seconds: 50 },
  async (team) => {
    const store = await storeFor(team);
    await store.put("dump.rdb", await seededFile(REDIS_7_0));
    const spec = {
      replicas: 2,
      instance: VOLUME,
      bootstrap: { s3: { ...store.spec, key: "dump.rdb" } },
    };
    const cache = await team.apply(spec);
    // All the data is there by the time the first write is accepted.
    await eventually(() => cache.use((redis) => redis.set("first", 1)), "2m");
    await cache.use((redis) => assertSeeded(redis, FROM_REDIS));
    await cache.roles();
    await cache.use(async (redis) => (await redis.set("seed:0", "changed"), redis.wait(1, 5_000)));
    const kept = () => eventually(() => cache.use((redis) => redis.mget("first", "seed:0", "seed:9999")));
    await deletePods(team, cache);
    assert.deepEqual(await kept(), ["1", "changed", "value 9999"]);
    assert.deepEqual((await cache.pod()).spec.initContainers.map(({ name }) => name), ["agent"]);

    await team.kubectl("delete", "valkey", "cache", "--cascade=foreground");
    await team.apply(spec);
    await cache.roles();
    assert.deepEqual(await kept(), ["1", "changed", "value 9999"]);
    assert.equal((await cache.get()).status.bootstrap, "Skipped");
    const skipped = (await team.kit.events("cache")).find(({ reason }) => reason === "BootstrapSkipped");
    assert.match(`${skipped.type}: ${skipped.message}`, /^Warning: .*kubectl valet restore cache/);
  },
);

scenario("a truncated file and an unknown type are named, and a file of Redis 7.4 loads", {
  pods: 1,
  seconds: 45,
  long: true,
}, async (team) => {
  const store = await storeFor(team);
  const whole = await seededFile(REDIS_7_4);
  assert.equal(new TextDecoder().decode(whole.subarray(0, 9)), "REDIS0012");
  await store.put("whole.rdb", whole);
  await store.put("cut.rdb", whole.subarray(0, 50_000));
  await store.put(
    "fields.rdb",
    await seededFile(
      REDIS_7_4,
      (redis) => redis.pipeline().hset("h", "f", 1).call("HEXPIRE", "h", 9999, "FIELDS", 1, "f").exec(),
    ),
  );
  const cache = await team.apply({
    instance: VOLUME,
    persistence: "RDB",
    bootstrap: { s3: { ...store.spec, key: "cut.rdb" } },
  });
  assert.match(await cache.condition("Ready", "BackupDamaged"), /cut.rdb is truncated/);
  await cache.edit({ bootstrap: { s3: { key: "fields.rdb" } } });
  assert.match(await cache.condition("Ready", "DataUnreadable"), /foreign type.*version 12/);
  await cache.edit({ bootstrap: { s3: { key: "whole.rdb" } } });
  await cache.ready();
  await cache.assertSeeded({}, FROM_REDIS);
  // The file on the volume is still Redis's.
  await cache.restartedBy(() => cache.kill("valkey"));
  await cache.assertSeeded({}, FROM_REDIS);
});

scenario("a failed restore outlasts the instance's deletion, and can be given up", {
  pods: 1,
  seconds: 40,
  long: true,
}, async (team) => {
  const store = await storeFor(team);
  const damaged = await seededFile(REDIS_7_0);
  damaged[damaged.length - 1] ^= 1;
  await store.put("dump.rdb", damaged);
  const spec = { instance: VOLUME, bootstrap: { s3: { ...store.spec, key: "dump.rdb" } } };
  const cache = await team.apply(spec);
  assert.match(await cache.condition("Ready", "DataUnreadable"), /CRC/);
  await team.kubectl("delete", "valkey", "cache", "--cascade=foreground");
  await team.apply({ ...spec, bootstrap: { backup: { name: "absent" } } });
  await cache.condition("Ready", "BackupUnavailable");
  await cache.edit({ bootstrap: { backup: null, s3: { ...store.spec, prefix: "nothing" } } });
  await cache.condition("Ready", "BackupMissing");
  await cache.edit({ bootstrap: null });
  await cache.ready();
  assert.equal(await eventually(() => cache.use((redis) => redis.set("a", 1))), "OK");
});

scenario("a bootstrap is never applied over a running instance or a retained volume", {
  pods: 1,
  seconds: 45,
  long: true,
}, async (team) => {
  const store = await storeFor(team);
  await using source = await outsideServer(REDIS_7_0);
  await source.redis.set("theirs", 1);
  await store.put("dump.rdb", await source.dump());
  const sources = [{ s3: { ...store.spec, key: "dump.rdb" } }, {
    server: { host: source.host, port: source.port },
  }];
  const cache = await team.seeded();
  const assertUntouched = async () => {
    await cache.ready();
    await cache.assertSeeded();
    assert.deepEqual([
      await cache.use((redis) => redis.get("theirs")),
      (await cache.get()).status.bootstrap,
    ], [null, "Skipped"]);
  };
  await cache.edit({ bootstrap: sources[1] });
  await cache.restartedBy(() => team.kit.delete(Pod, "cache-0"));
  await assertUntouched();
  for (const bootstrap of sources) {
    await team.kubectl("delete", "valkey", "cache", "--cascade=foreground");
    // A volume whose server never had a replica has no epoch, so only its files show that it has data.
    await team.kubectl("annotate", "pvc", "data-cache-0", "valet.db/epoch-");
    await team.apply({ instance: VOLUME, bootstrap });
    await assertUntouched();
  }
});
