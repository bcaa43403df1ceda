import assert from "node:assert/strict";
import { PersistentVolumeClaim, Pod } from "../../../runtime/mod.ts";
import { cutOff, loseNode } from "../faults.ts";
import { succeeds } from "../plugin.ts";
import { scenario } from "../scenario.ts";
import { Sharded } from "../sharding.ts";
import { VOLUME } from "../team.ts";

const WHOLE_NODE = { takes: "node", long: true, pods: 9 };

scenario("when the primary's Node is deleted, the instance returns to three servers elsewhere", {
  ...WHOLE_NODE,
  seconds: 70,
}, async (team) => {
  const cache = await team.seeded({ replicas: 3 });
  const workload = await cache.startWorkload({ wait: true });
  const [primary] = await cache.roles();
  const node = await cache.nodeOf(primary);
  {
    await using _lost = await loseNode(node, "delete");
    await cache.readyWithout(node);
    assert.ok((await cache.reasons()).includes("NodeLost"));
  }
  await cache.roles();
  await workload.assertIntact();
});

scenario("a node that isn't ready is named, and its replicas are rebuilt after rebuildAfter or on request", {
  ...WHOLE_NODE,
  seconds: 130,
}, async (team) => {
  const valkeyClassName = await team.ownClass({ rebuildAfter: "10s" });
  const [timed, asked] = await Promise.all([
    team.diskless({ name: "timed", valkeyClassName }),
    team.seeded({ name: "asked", replicas: 3 }),
  ]);
  const [, replica] = await asked.roles();
  const node = await asked.nodeOf(replica);
  const { podIP } = (await team.kit.get(Pod, replica)).status;
  const { uid } = (await team.kit.get(PersistentVolumeClaim, `data-${replica}`)).metadata;
  const password = async () => (await team.secret("asked-valet-passwords"))["replication-password"];
  const old = await password();
  const workload = await asked.startWorkload();
  {
    await using _lost = await loseNode(node);
    assert.match(
      await asked.problemOf(replica, "NodeLost"),
      new RegExp(`${node} has not been ready.*rebuild`),
    );
    await timed.readyWithout(node);
    assert.equal((await team.kit.get(Pod, replica)).status.podIP, podIP);
    assert.match(await succeeds(team, `rebuild ${replica} --yes`), /is in sync again/);
    assert.notEqual((await team.kit.get(PersistentVolumeClaim, `data-${replica}`)).metadata.uid, uid);
    // The old server still runs, and this is all that it could log in with when its node returns.
    assert.equal(await asked.admits("valet-replication", old), false);
    assert.equal(await asked.admits("valet-replication", await password()), true);
  }
  await timed.assertSeeded();
  await workload.assertIntact();
});

scenario("four shards survive the node with two primaries, and are rebuilt when it is out of service", {
  ...WHOLE_NODE,
  seconds: 180,
}, async (team) => {
  const sharded = await Sharded.start(team, { shards: 4, instance: VOLUME });
  const { cache } = sharded;
  await cache.condition("SurvivesNodeLoss");
  const workload = await sharded.startWorkload({ wait: true });
  const node = await sharded.busiestNode();
  {
    await using _cut = await cutOff(node);
    await sharded.until(({ shards, servers }) =>
      shards.every(({ primary }) => servers.find(({ name }) => name === primary).node !== node)
    );
    await workload.allResumed();
  }
  await sharded.assertWhole();
  {
    const node = await sharded.busiestNode();
    const { failovers } = (await cache.get()).status.replication;
    await using _lost = await loseNode(node, "taint");
    await cache.readyWithout(node);
    assert.ok((await cache.get()).status.replication.failovers > failovers);
  }
  await sharded.assertWhole();
  await workload.assertKept();
  assert.ok(!(await cache.reasons()).includes("FailoverBlocked"));
});
