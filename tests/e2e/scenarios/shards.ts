import assert from "node:assert/strict";
import {
  NetworkPolicy,
  PersistentVolumeClaim,
  Pod,
  PodDisruptionBudget,
  StatefulSet,
} from "../../../runtime/mod.ts";
import { eventually } from "../../../runtime/testing.ts";
import { EARLIER_IMAGE, VALKEY_IMAGE } from "../../../tools/cluster/layout.ts";
import { kubectl } from "../../access.ts";
import { authority } from "../../authority.ts";
import { fill } from "../../valkey.ts";
import { backUp, keyIn, storeFor } from "../backing.ts";
import { cutOff, freeze } from "../faults.ts";
import { succeeds } from "../plugin.ts";
import { scenario } from "../scenario.ts";
import { Sharded } from "../sharding.ts";
import { VOLUME } from "../team.ts";

const slotsOf = ({ shards }) => shards.map(({ slots }) => slots);
const listed = async ({ kit }, kind) => (await kit.client.list(kind, { namespace: kit.namespace })).items;
const addresses = async (team) => (await listed(team, Pod)).map(({ status }) => status.podIP);

scenario("shards re-form at new addresses, and again from their volumes alone", {
  pods: 6,
  seconds: 70,
  long: true,
}, async (team) => {
  const sharded = await Sharded.start(team, { instance: VOLUME });
  const { servers, ...status } = await sharded.settled();
  assert.deepEqual(slotsOf(status), [5462, 5461, 5461]);
  assert.equal(new Set(servers.map(({ shard, node }) => `${shard} ${node}`)).size, 6);
  assert.equal(new Set(servers.filter(({ role }) => role === "primary").map(({ node }) => node)).size, 3);
  assert.equal((await listed(team, PodDisruptionBudget)).length, 3);
  const ids = () => eventually(async () => (await sharded.client.cluster("NODES")).match(/^\w{40}/gm).sort());
  const [workload, before, known] = [await sharded.startWorkload(), await addresses(team), await ids()];

  await sharded.restartedBy(() => team.deletePods("--all"));
  assert.deepEqual((await addresses(team)).filter((address) => before.includes(address)), []);
  await workload.assertKept();
  await sharded.assertWhole();
  assert.deepEqual(await ids(), known);

  await team.kubectl("delete", "valkey", "cache", "--cascade=foreground");
  await team.apply({ shards: 3, replicas: 1, instance: VOLUME, bootstrap: { backup: { name: "gone" } } });
  const again = await sharded.settled();
  assert.deepEqual([again.servers.length, again.bootstrap], [3, "Skipped"]);
  await sharded.connect();
  await sharded.assertWhole();
  assert.deepEqual(await workload.lost(sharded.client), []);
});

scenario("3 shards become 4 and then 3 under load, though the controller and a source are killed midway", {
  pods: 8,
  seconds: 120,
  takes: "controller",
  long: true,
}, async (team, operator) => {
  // The delay makes each move last, so that the kills land in it.
  const valkeyClassName = await team.ownClass({ configuration: { "rdb-key-save-delay": 1_000 } });
  const sharded = await Sharded.start(team, { valkeyClassName, instance: VOLUME });
  const workload = await sharded.startWorkload();
  const kills = [];
  for (const [shards, source] of [[4, 0], [3, 3]]) {
    const victim = (await sharded.primaries())[source];
    await sharded.cache.edit({ shards });
    await sharded.until(({ resharding }) => resharding?.slotsLeft > 0 && resharding.slotsLeft < 4096);
    const from = Date.now();
    await Promise.all([sharded.cache.kill("valkey", victim), operator.kill()]);
    kills.push({ from, to: Date.now() });
    assert.ok((await sharded.cache.get()).status.resharding.slotsLeft > 0);
    assert.deepEqual(
      slotsOf(await sharded.settled()),
      shards === 4 ? [4096, 4096, 4096, 4096] : [5462, 5461, 5461],
    );
    await sharded.assertWhole();
  }
  // With "panic", a source that is killed midway may be unable to replay its AOF.
  assert.equal(await sharded.cache.value("propagation-error-behavior"), "ignore");
  await workload.stop();
  // Replication is asynchronous, so a crash may lose the writes of its last moment.
  assert.deepEqual(
    (await workload.lost()).filter(({ at }) =>
      !kills.some(({ from, to }) => at > from - 1_000 && at < to + 1_000)
    ),
    [],
  );
  await eventually(async () => (await listed(team, PersistentVolumeClaim)).length === 6, "1m");
  assert.equal((await listed(team, StatefulSet)).length, 3);
  assert.ok((await sharded.cache.reasons()).includes("ShardRemoved"));
});

scenario(
  "a diskless primary that restarts at once is held back until its replica has taken over, in a rollout too",
  { pods: 6, seconds: 130, long: true },
  async (team) => {
    const versions = [{ name: "9.0", image: EARLIER_IMAGE }, { name: "9.1", image: VALKEY_IMAGE }];
    const sharded = await Sharded.start(team, { valkeyClassName: await team.ownClass({ versions }) });
    const { cache } = sharded;
    const [first] = await sharded.primaries();
    await sharded.restartedBy(() => cache.kill("valkey", first), [first]);
    assert.equal((await sharded.settled()).replication.failovers, 1);
    await sharded.assertWhole();

    const victim = (await sharded.primaries())[2];
    const { version } = await sharded.restartedBy(async () => {
      await cache.edit({ version: "9.1" });
      await sharded.until(({ servers }) =>
        servers.some(({ shard, unavailable }) => shard === 0 && unavailable)
      );
      await cache.kill("valkey", victim);
    });
    assert.equal(version, "9.1.0");
    assert.equal((await sharded.settled()).replication.failovers, 2);
    await sharded.assertWhole();

    // A new pod has a new node id, and the cluster forgets the old one.
    const gone = (await sharded.primaries())[1];
    await sharded.restartedBy(() => team.deletePods(gone, "--force", "--grace-period=0"), [
      gone,
    ]);
    await sharded.assertWhole();

    const lost = (await sharded.settled()).servers.filter(({ shard }) => shard === 0).map(({ name }) => name);
    await sharded.restartedBy(() => team.deletePods(...lost), lost);
    assert.ok((await cache.reasons()).includes("SlotsLost"));
    assert.deepEqual(slotsOf(await sharded.settled()), [5462, 5461, 5461]);
  },
);

scenario("shards take TLS, users, directives and a size live, and a restart and a drain lose no write", {
  pods: 6,
  seconds: 130,
  takes: "node",
  long: true,
  kubernetes: "1.33",
}, async (team) => {
  const sharded = await Sharded.start(team, { instance: VOLUME, networkPolicy: { allowedClients: [] } });
  const { cache } = sharded;
  const [ca, runs] = [await authority(), (await sharded.settled()).servers.map(({ runId }) => runId)];
  await assert.rejects(cache.edit({ shards: null }), /spec.shards.*can't be added or removed/);
  const [{ spec: { ingress } }] = await listed(team, NetworkPolicy);
  assert.deepEqual(ingress.map(({ ports }) => ports[0].port), [6379, 9121, 16379, 6378]);
  assert.deepEqual(ingress[2].from, [{ podSelector: { matchLabels: { "valet.db/instance": "cache" } } }]);
  await team.putSecret("tls", await ca.issue(["cache"], { purposes: ["serverAuth"] }));
  await cache.edit({ tls: { mode: "CustomCertificate", customCertificate: { serverTLSSecret: "tls" } } });
  assert.match(await cache.condition("Ready", "CertificateUnusable"), /clientAuth/);
  await team.putSecret("tls", await ca.issue(["cache"], { purposes: ["serverAuth", "clientAuth"] }));
  await cache.edit({
    users: [{ name: "app", role: "ReadWrite", storeCredsToSecret: "app" }],
    configuration: { "maxmemory-policy": "allkeys-lru" },
    instance: { memory: { size: "256Mi" } },
  });
  assert.deepEqual((await sharded.settled()).servers.map(({ runId }) => runId), runs);
  const client = await sharded.connect({
    ...await team.login("app"),
    tls: { ca: ca.root, servername: "cache" },
  });
  await eventually(() => client.nodes().length === 6);
  for (const node of client.nodes()) {
    assert.match(await node.info("memory"), /maxmemory:187904819\r[^]*allkeys-lru/);
  }

  const workload = await sharded.startWorkload();
  await sharded.restartedBy(() => cache.requestRestart());
  const node = await cache.nodeOf((await sharded.primaries())[0]);
  {
    await using _cordon = { [Symbol.asyncDispose]: () => kubectl("uncordon", node) };
    await kubectl("cordon", node);
    await sharded.until(({ servers }) =>
      servers.every((each) => each.node !== node || each.role === "replica")
    );
  }
  const leaving = (await sharded.primaries())[1];
  await sharded.restartedBy(() => team.deletePods(leaving), [leaving]);
  await workload.assertKept();
  assert.deepEqual(workload.errorReplies, []);
  assert.equal((await sharded.settled()).replication.failovers, 0);
  await sharded.assertWhole("--tls", "--insecure");

  const replica = (await sharded.settled()).servers.find(({ role }) => role === "replica").name;
  assert.equal(await succeeds(team, `switchover cache --to ${replica}`), `${replica} is the primary`);
  assert.match(
    await succeeds(team, "status cache"),
    new RegExp(`SHARD +PRIMARY +SLOTS +RANGES\\n0 +${replica} +5462 +0-5461`),
  );
  const input = "get seed:1\nget seed:2\nget seed:3\nget seed:4\n";
  assert.equal(await succeeds(team, "cli cache", { input }), "value 1\nvalue 2\nvalue 3\nvalue 4");
  const { podIP } = (await team.kit.get(Pod, replica)).status;
  assert.match(
    await (await fetch(`http://${podIP}:9121/metrics`)).text(),
    /^redis_cluster_slots_ok 16384$/m,
  );
});

scenario("shards survive a lost node, and with most primaries silent they wait to be forced", {
  pods: 6,
  seconds: 60,
  takes: "node",
  long: true,
}, async (team) => {
  const sharded = await Sharded.start(team);
  const { cache } = sharded;
  const [first] = await sharded.primaries();
  {
    await using _cut = await cutOff(await cache.nodeOf(first));
    await sharded.until(({ shards }) => shards[0].primary !== first);
  }
  await sharded.until(({ servers }) => servers.every(({ unavailable }) => !unavailable));
  await sharded.assertWhole();

  const [one, other] = await sharded.primaries();
  {
    await using _one = await freeze(team.kit, one);
    await using _other = await freeze(team.kit, other);
    await cache.annotate(
      "force-promote",
      /force-promote=(.*)/.exec(await cache.condition("Available", "FailoverBlocked"))[1],
    );
    await sharded.until(({ shards }) => shards[0].primary !== one && shards[1].primary !== other);
  }
  await sharded.assertWhole();
});

scenario("a backup of shards restores into as many, and a shrink that wouldn't fit doesn't start", {
  pods: 6,
  seconds: 100,
  long: true,
}, async (team) => {
  const store = await storeFor(team);
  const sharded = await Sharded.start(team, { shards: 4, replicas: 1, backup: { s3: store.spec } });
  const status = await backUp(team, "all");
  const { files } = JSON.parse(Buffer.from(await store.get(keyIn(status))));
  assert.deepEqual(files.map(({ slots }) => slots), ["0-4095", "4096-8191", "8192-12287", "12288-16383"]);
  assert.match(await store.checked(keyIn(status).replace("manifest.json", files[3].name)), /RDB looks OK/);

  await fill(sharded.client, 200);
  await sharded.cache.edit({ shards: 3 });
  assert.match(
    await sharded.cache.condition("Ready", "ShrinkWouldNotFit"),
    /^spec.shards: .* go back to 4$/,
  );
  assert.deepEqual(slotsOf((await sharded.cache.get()).status), [4096, 4096, 4096, 4096]);
  await team.kubectl("delete", "valkey", "cache", "--cascade=foreground");

  const copy = new Sharded(
    await team.apply({ name: "copy", shards: 3, instance: VOLUME, bootstrap: { backup: { name: "all" } } }),
  );
  assert.match(await copy.cache.condition("Ready", "ShardsDiffer"), /set spec.shards to 4/);
  await copy.cache.edit({ shards: 4 });
  assert.equal((await copy.settled()).bootstrap, "Done");
  await copy.connect();
  await copy.assertWhole();
  await copy.client.set("later", "kept");
  await copy.restartedBy(() => team.deletePods("--all"));
  assert.equal(await eventually(() => copy.client.get("later")), "kept");
  await copy.cache.edit({ shards: 3, replicas: 2 });
  await copy.assertWhole();
});
