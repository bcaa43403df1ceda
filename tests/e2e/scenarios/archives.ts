import assert from "node:assert/strict";
import { Valkey } from "../../../resources/valkey/kind.ts";
import { ValkeyRestore } from "../../../resources/valkey_restore/kind.ts";
import { Service } from "../../../runtime/mod.ts";
import { eventually } from "../../../runtime/testing.ts";
import { assertRandomMoments, startMarkers, writesIn } from "../../moments.ts";
import { outsideServer, VALKEY } from "../../programs.ts";
import { assertSeeded, fill, QUICK, seed } from "../../valkey.ts";
import {
  archiveStatus,
  archiving,
  askRestore,
  historyOf,
  podWith,
  restore,
  restoreOutcome,
} from "../archiving.ts";
import { backUp, outcome, storeFor } from "../backing.ts";
import { signal } from "../faults.ts";
import { fails, succeeds } from "../plugin.ts";
import { scenario } from "../scenario.ts";
import { Sharded } from "../sharding.ts";
import { VOLUME } from "../team.ts";

const SECURE = { tls: { rejectUnauthorized: false } };
const continuous = (store) => ({ s3: store.spec, continuous: true });

scenario("a FLUSHALL is found in the history and undone in place, with the same address and users", {
  pods: 4,
  seconds: 75,
}, async (team) => {
  const store = await storeFor(team);
  const cache = await team.ready({ replicas: 2, instance: VOLUME, backup: continuous(store) });
  await archiving(cache);
  const [address, login] = [(await team.kit.get(Service, "cache")).spec.clusterIP, await cache.login()];
  await cache.use(async (redis) => {
    await seed(redis);
    await redis.pipeline().set("last", "secret value").flushall().set("after", 1).exec();
  });

  const [{ position }] = await historyOf(cache, "--command flushall");
  const listed = await succeeds(team, "history cache --since 10m --key last");
  assert.match(listed, /^TIME +POSITION +DB +COMMAND\n\S+ +\S+ +0 +SET last\n\S+ +\S+ +0 +FLUSHALL$/);
  await fails(team, "restore cache --yes", /pass one of --time, --before and --backup/);
  await fails(team, `restore cache --before ${position}`, /nothing was changed/);
  const told = await succeeds(team, `restore cache --before ${position} --name undo --yes`);
  assert.match(
    told,
    /^cache has 10028 keys from s3:\/\/backups\/\S+\/archive\/\S+ as of 20\S+\nTo undo this, run: /,
  );

  await cache.assertSeeded();
  assert.deepEqual(await eventually(() => cache.use((redis) => redis.mget("last", "after"))), [
    "secret value",
    null,
  ]);
  await cache.roles();
  assert.deepEqual([(await team.kit.get(Service, "cache")).spec.clusterIP, await cache.login()], [
    address,
    login,
  ]);
  const { undoBackup } = (await team.kit.get(ValkeyRestore, "undo")).status;
  assert.equal((await outcome(team, undoBackup)).keys, 1);
  await archiveStatus(cache, ({ holes, problem }) => holes?.length === 1 && !problem);
  assert.equal((await cache.get()).status.replication.failovers, 0);
});

scenario(
  "a lone server with TLS restores to a time and back, and refuses what it can't restore with nothing changed",
  { pods: 3, seconds: 150, long: true },
  async (team) => {
    const store = await storeFor(team);
    const tls = { mode: "Managed", clientCertificates: "Optional" };
    const cache = await team.ready({
      instance: VOLUME,
      persistence: "RDB",
      tls,
      backup: continuous(store),
      networkPolicy: { allowedClients: [{ ipBlock: { cidr: "0.0.0.0/0" } }] },
    });
    const { folder } = await archiving(cache);
    const use = (work) => eventually(() => cache.use(work, SECURE));
    await use(async (redis) => (await seed(redis), redis.set("state", "good")));
    await cache.restartedBy(() => cache.requestRestart());
    await use((redis) => redis.set("restarted", 1));
    const [{ time }] = await historyOf(cache, "--key restarted");
    await use((redis) => redis.set("state", "bad"));
    assert.equal((await archiveStatus(cache, ({ to }) => to >= time)).holes, undefined);

    await using large = await outsideServer(VALKEY);
    await fill(large.redis, 100);
    await store.put("large.rdb", await large.dump());
    await large.redis.flushall();
    await seed(large.redis);
    await store.put(
      "damaged.rdb",
      (await large.dump()).map((byte, index) => index === 50_000 ? ~byte : byte),
    );
    await restore(cache, "early", { time: "2020-01-01T00:00:00Z" }, "NotInArchive");
    await restore(cache, "large", { s3: { bucket: "backups", key: "large.rdb" } }, "DataWouldNotFit");
    await restore(cache, "damaged", { s3: { bucket: "backups", key: "damaged.rdb" } }, "BackupDamaged");
    assert.equal(await use((redis) => redis.get("state")), "bad");

    const { undoBackup, restoredTo } = await restore(cache, "back", { time });
    assert.equal(restoredTo, time);
    assert.equal(await use((redis) => redis.get("state")), "good");
    await cache.assertSeeded(SECURE);
    await succeeds(team, `restore cache --backup ${undoBackup} --skip-backup --yes`);
    assert.equal(await use((redis) => redis.get("state")), "bad");

    const copy = await team.ready({
      name: "copy",
      bootstrap: { s3: { ...store.spec, prefix: folder, time } },
    });
    await copy.assertSeeded();
    assert.equal(await copy.use((redis) => redis.get("state")), "good");
    assert.match((await copy.get()).status.bootstrappedFrom, new RegExp(`/archive/\\S+ as of ${time}$`));
    assert.ok((await copy.reasons()).includes("Restored"));
  },
);

scenario("a standby follows the bucket alone, and archives under its own name once it is promoted", {
  pods: 6,
  seconds: 110,
  long: true,
}, async (team) => {
  const store = await storeFor(team);
  const source = await team.ready({ backup: continuous(store) });
  const { folder } = await archiving(source);
  await source.use(seed);
  const s3 = { bucket: "backups", prefix: "mistyped", follow: true };
  const standby = await team.apply({
    name: "standby",
    replicas: 2,
    instance: VOLUME,
    backup: continuous(store),
    bootstrap: { s3 },
  });
  assert.match(await standby.condition("Ready", "NotInArchive"), /mistyped holds no archive/);
  await standby.edit({ bootstrap: { s3: { prefix: folder } } });
  assert.match(await standby.condition("Ready", "Following", "2m"), /in sync with the archive as of 20/);
  await assert.rejects(
    eventually(() => standby.use((redis) => redis.ping())).then(() =>
      standby.use((redis) => redis.set("early", 1))
    ),
    /READONLY/,
  );

  const forced = await team.apply({
    name: "forced",
    tls: { mode: "Managed" },
    bootstrap: { s3: { ...store.spec, prefix: folder, follow: true } },
  });
  const workload = await source.startWorkload();
  for (const container of ["standby", "agent", "valkey"]) {
    await standby.kill(container);
    await source.use((redis) => redis.set("marker", container));
    await eventually(() => standby.use(async (redis) => await redis.get("marker") === container), "90s");
  }
  await workload.stop();
  await source.use((redis) => redis.set("last", 1));
  await historyOf(source, "--key last");
  await team.kubectl("delete", "valkey", "cache", "--cascade=foreground");

  await standby.edit({ bootstrap: { s3: { follow: false } } });
  await standby.roles();
  await standby.assertSeeded();
  assert.deepEqual(await standby.use((redis) => workload.lost(redis)), []);
  await archiving(standby);
  await standby.use((redis) => redis.incr("last"));
  assert.equal((await historyOf(standby, "--key last --values")).length, 1);

  await eventually(() => forced.use((redis) => redis.get("last"), SECURE));
  await store.whileKilled(async () => {
    await forced.condition("Ready", "StoreUnreachable");
    await forced.assertSeeded(SECURE);
    await forced.edit({ bootstrap: null });
    await eventually(async () =>
      (await forced.condition("Ready", "StoreUnreachable")).includes("force-promote")
    );
    await succeeds(team, "switchover forced --force --yes");
    assert.equal(await eventually(() => forced.use((redis) => redis.incr("last"), SECURE)), 2);
  });
});

scenario("shards are restored to one moment, in place and as a new instance", {
  pods: 11,
  seconds: 200,
  long: true,
}, async (team) => {
  const store = await storeFor(team);
  const sharded = await Sharded.start(team, { backup: continuous(store) });
  const { cache, client } = sharded;
  const { folder } = await archiving(cache);
  const keys = Array.from({ length: 300 }, (_, index) => `step:${index}`);
  for (const key of keys) await client.set(key, 1).then(() => client.get(key));
  await historyOf(cache, `--key ${keys.at(-1)}`);
  const writes = await eventually(async () => {
    const all = await historyOf(cache, "--key step:*");
    return all.length === keys.length && all;
  });
  const { position, time } = writes.find((write) => write.keys[0] === "step:150");
  const stepsIn = async (redis) =>
    (await Promise.all(keys.map((key) => redis.get(key)))).flatMap((value, index) =>
      value ? keys[index] : []
    );
  const isEarlier = (write) =>
    write.position.split("-")[1] === position.split("-")[1]
      ? Number(write.keys[0].slice(5)) < 150
      : write.time < time;
  const expected = keys.filter((key) => isEarlier(writes.find((write) => write.keys[0] === key)));

  await askRestore(cache, "undo", { before: position });
  await team.kit.until(ValkeyRestore, "undo", ({ status }) => status?.undoBackup, "3m");
  await cache.kill("valkey", (await cache.get()).status.shards[0].primary);
  await restoreOutcome(cache, "undo");
  await sharded.assertWhole();
  assert.deepEqual(await eventually(() => stepsIn(client)), expected);

  await cache.edit({ shards: 4 });
  await sharded.until(
    ({ shards, resharding }) => shards.length === 4 && shards[3].slots > 0 && !resharding,
    "5m",
  );
  await archiveStatus(cache, ({ problem }) => !problem);
  await eventually(() => client.set("resharded", 1));
  await historyOf(cache, "--key resharded");
  const { problem } = await restore(cache, "other-slots", { time }, "NotInArchive");
  assert.match(problem.message, /shard-3 has no snapshot as early as/);
  await team.kubectl("delete", "valkey", "cache", "--cascade=foreground");
  const copy = new Sharded(
    await team.apply({
      name: "copy",
      shards: 3,
      replicas: 1,
      bootstrap: { s3: { ...store.spec, prefix: folder, before: position } },
    }),
  );
  await copy.settled();
  assert.deepEqual(await stepsIn(await copy.connect()), expected);
  await copy.assertWhole();
});

scenario("a hundred random positions match the acknowledged writes, across failovers and kills", {
  pods: 4,
  seconds: 240,
  long: true,
}, async (team) => {
  const store = await storeFor(team);
  const cache = await team.ready({ replicas: 3, instance: VOLUME, backup: continuous(store) });
  const { prefix } = await archiving(cache);
  await cache.use(seed);
  const workload = await cache.startWorkload();
  await using writer = startMarkers(
    team.cleanup.use(await cache.connect({ ...QUICK, autoResendUnfulfilledCommands: false })),
  );
  const faults = [
    ([primary]) => cache.kill("valkey", primary).then(() => cache.movedFrom(primary)),
    async () => signal(team.kit, await podWith(cache, "archiver"), "SIGKILL", "archiver"),
    ([, replica]) => cache.switchTo(replica),
    () =>
      store.whileKilled(() => archiveStatus(cache, ({ problem }) => problem?.reason === "StoreUnreachable")),
    async () => team.kubectl("delete", "pod", await podWith(cache, "archiver"), "--force"),
    ([primary]) => team.deletePods(primary),
    ([primary]) => cache.kill("valkey", primary).then(() => cache.movedFrom(primary)),
  ];
  for (const fault of faults) {
    await fault(await cache.roles());
    await workload.allResumed();
    const [count, now] = [writer.markers.length, Date.now()];
    await eventually(() => writer.markers.length > count + 15);
    await eventually(async () => (await writesIn(store, prefix, { since: now })).length > 0, "2m");
  }
  await Promise.all([writer.stop(), workload.stop()]);
  await historyOf(cache, `--key ${writer.markers.at(-1).key}`);
  assert.equal((await archiveStatus(cache)).holes, undefined);
  const checked = await assertRandomMoments(store, prefix, { workload, markers: writer.markers, count: 100 });
  assert.ok(checked.replids >= 4, JSON.stringify(checked));
  console.log(checked);
});

scenario("a restore ends with the new data whatever is killed at each of its steps", {
  pods: 4,
  seconds: 300,
  long: true,
  takes: "controller",
}, async (team, operator) => {
  const store = await storeFor(team);
  const cache = await team.seeded({ replicas: 2, backup: { s3: store.spec } });
  await cache.use(async (redis) => (await fill(redis, 20), redis.wait(1, 10_000)));
  await backUp(team, "good");
  const primary = async () =>
    (await team.kit.until(Valkey, "cache", ({ status }) => status.primary, "2m")).status.primary;
  const reached = (name, reason) =>
    team.kit.until(
      ValkeyRestore,
      name,
      ({ status }) => status?.problem?.reason === reason || status?.completedAt,
      "3m",
    );
  const rounds = {
    controller: () => operator.stop().then(operator.start),
    store: () => store.whileKilled(() => {}),
    server: async () => cache.kill("valkey", await primary()),
    agent: async () => cache.kill("agent", await primary()),
    pods: () =>
      team.kubectl("delete", "pods", "-l=app.kubernetes.io/component in (restore, backup)", "--force"),
  };
  for (const [name, fault] of Object.entries(rounds)) {
    await cache.roles();
    await eventually(() =>
      cache.use(async (
        redis,
      ) => (await redis.pipeline().flushall().set("old", 1).exec(), redis.wait(1, 10_000)))
    );
    await askRestore(cache, name, { backup: { name: "good" } });
    for (const step of ["Checking", "BackingUp", "Replacing"]) {
      await reached(name, step);
      await fault();
    }
    await restoreOutcome(cache, name);
    for (const pod of await cache.roles()) {
      const { podIP: host } = JSON.parse(await team.kubectl("get", "pod", pod, "-o=json")).status;
      await eventually(() => cache.use((redis) => assertSeeded(redis).then(() => true), { host }));
      assert.equal(
        await cache.use((redis) => redis.exists("old"), { host }),
        0,
        `${pod} after killing the ${name}`,
      );
    }
  }
});
