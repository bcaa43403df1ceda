// These scenarios cover unplanned changes of primary.
import assert from "node:assert/strict";
import { Valkey } from "../../../resources/valkey/kind.ts";
import { ConfigMap, Pod, Service, StatefulSet } from "../../../runtime/mod.ts";
import { eventually } from "../../../runtime/testing.ts";
import { namespaceOf } from "../../../tools/cluster/network.ts";
import { cluster } from "../../access.ts";
import { infoField } from "../../valkey.ts";
import { chaos } from "../chaos/replicas.ts";
import { cutOff, freeze } from "../faults.ts";
import { scenario } from "../scenario.ts";

const told = async (team) => (await team.kit.events("cache")).map(({ message }) => message).join("\n");

/** Keeps the instance's new pods from being scheduled until each is released by name. */
async function gate(team) {
  const gates = (schedulingGates) =>
    team.kit.patch(StatefulSet, "cache", { spec: { template: { spec: { schedulingGates } } } });
  const { metadata: { generation } } = await gates([{ name: "example.com/test" }]);
  await team.kit.until(StatefulSet, "cache", ({ status }) => status.observedGeneration >= generation);
  return async (pod) => {
    await team.kit.until(Pod, pod, ({ spec }) => spec.schedulingGates, "1m");
    await team.kit.patch(Pod, pod, { spec: { schedulingGates: null } });
  };
}

/** Removes a pod as a crash of its node would, with no preStop hook and no switchover. */
async function destroy(cache, pod) {
  await cache.kill("valkey", pod);
  await cache.team.kubectl("delete", "pod", pod, "--grace-period=1", "--wait=false");
}

function killedPrimary(start) {
  return async (team) => {
    const cache = await start(team);
    const [primary] = await cache.roles();
    const workload = await cache.startWorkload({ wait: true });
    await cache.kill("valkey", primary);
    await cache.movedFrom(primary);
    await cache.roles();
    await workload.assertIntact();
    assert.match(await told(team), new RegExp(`since ${primary} stopped. Writes after offset \\d+`));
  };
}

scenario("a replica takes over from a diskless primary that restarts at once", {
  pods: 3,
  seconds: 25,
  outside: true,
}, killedPrimary((team) => team.diskless()));

scenario(
  "a replica takes over from a primary that restarts with an old snapshot",
  { pods: 2, seconds: 25, long: true },
  killedPrimary(
    async (team) => {
      const cache = await team.seeded({ replicas: 2, persistence: "RDB" });
      await cache.control("SAVE");
      return cache;
    },
  ),
);

scenario(
  "a replica that is syncing never wins, and with only that one left nothing is promoted unless forced",
  { pods: 3, seconds: 60, long: true },
  async (team) => {
    const valkeyClassName = await team.ownClass({ configuration: { "rdb-key-save-delay": 5_000 } });
    const cache = await team.diskless({ valkeyClassName });
    const [primary, syncing, whole] = await cache.roles();
    const workload = await cache.startWorkload({ wait: true });
    const midSync = async () => {
      const redis = await cache.at(syncing);
      await eventually(async () => await infoField(redis, "master_sync_in_progress") === "1", "1m");
    };
    await cache.kill("valkey", syncing);
    await midSync();
    await gate(team);
    await destroy(cache, primary);
    assert.equal(await cache.movedFrom(primary), whole);
    await workload.assertIntact();

    await midSync();
    // The server is frozen and not killed, since the kubelet could restart it empty, and nothing would then wait for it.
    await freeze(team.kit, whole);
    await team.kubectl("delete", "pod", whole, "--grace-period=1", "--wait=false");
    const [, request] = /force-promote=(.*)/.exec(await cache.condition("Available", "FailoverBlocked"));
    assert.equal(await infoField(await cache.at(syncing), "role"), "slave");
    await cache.annotate("force-promote", request);
    await cache.condition("Available");
    assert.match(
      await told(team),
      new RegExp(`${syncing} is the primary, since it was forced. It has 0 keys`),
    );
  },
);

scenario("a frozen primary is replaced while its pod shows Ready, and is parked when it resumes", {
  pods: 3,
  seconds: 30,
}, async (team) => {
  const cache = await team.diskless();
  const [primary] = await cache.roles();
  const workload = await cache.startWorkload({ wait: true });
  {
    await using _frozen = await freeze(team.kit, primary);
    await eventually(async () =>
      (await team.kit.get(Service, "cache")).spec.selector["statefulset.kubernetes.io/pod-name"] !== primary
    );
    await workload.resumed();
  }
  assert.notEqual(await cache.movedFrom(primary), primary);
  await cache.roles();
  await workload.assertIntact();
});

scenario("the Service moves while the old primary is Terminating, and while it is Pending", {
  pods: 3,
  seconds: 40,
  long: true,
}, async (team) => {
  const cache = await team.diskless();
  const [first] = await cache.roles();
  const workload = await cache.startWorkload({ wait: true });
  await team.kit.patch(Pod, first, { metadata: { finalizers: ["example.com/test"] } });
  await destroy(cache, first);
  const second = await cache.movedFrom(first).finally(async () => {
    await workload.resumed();
    await team.kit.patch(Pod, first, { metadata: { finalizers: null } });
  });
  await cache.roles();
  await gate(team);
  await destroy(cache, second);
  await cache.movedFrom(second);
  await workload.assertIntact();
});

scenario("two servers go on taking writes without their replica, and Available mode sets no fence", {
  pods: 2,
  seconds: 30,
  long: true,
}, async (team) => {
  const cache = await team.diskless({ replicas: 2 });
  const [primary, replica] = await cache.roles();
  const workload = await cache.startWorkload();
  {
    await using _frozen = await freeze(team.kit, replica);
    await team.kit.until(Valkey, "cache", ({ status }) => !status.replication.fenced);
    await workload.resumed();
  }
  await cache.edit({ failover: "Available" });
  await cache.roles();
  await workload.assertIntact();
  assert.equal(await cache.value("min-replicas-to-write"), "0");
  await using _frozen = await freeze(team.kit, primary);
  assert.equal(await cache.movedFrom(primary), replica);
  await cache.assertSeeded();
});

scenario("after a cold start in any order, the newest volume wins, with the record or without it", {
  pods: 3,
  seconds: 150,
  long: true,
}, async (team) => {
  const cache = await team.seeded({ replicas: 3 });
  const release = await gate(team);
  for (const [round, order] of ["012", "021", "102", "120", "201", "210"].entries()) {
    // The servers stop one after another, so that each volume has data of a different age.
    const [newest, ...others] = await cache.roles();
    for (const pod of [...others, newest]) {
      await eventually(() => cache.use((redis) => redis.set(`before ${pod}`, round)));
      await team.deletePods(pod);
    }
    if (round % 2) await team.kit.delete(ConfigMap, "cache-valet-roles");
    for (const pod of [...order].map((ordinal) => `cache-${ordinal}`)) {
      await release(pod);
      const redis = await cache.at(pod);
      const role = await eventually(() => infoField(redis, "role"), "1m");
      assert.ok(pod === newest || role === "slave");
    }
    assert.equal((await cache.roles())[0], newest);
    await cache.assertSeeded();
    assert.equal(await cache.use((redis) => redis.get(`before ${newest}`)), String(round));
    await cache.switchTo(others[round % 2]);
  }
});

scenario("a replica takes nothing from another instance's server at its primary's address", {
  pods: 3,
  seconds: 20,
  long: true,
}, async (team) => {
  const [cache, other] = await Promise.all([
    team.diskless({ replicas: 2 }),
    team.ready({ name: "other" }),
  ]);
  const [, replica] = await cache.roles();
  const [redis, otherServer] = [await cache.at(replica), await other.at("other-0")];
  await eventually(async () => {
    await redis.replicaof((await other.pod()).status.podIP, 6379);
    return (await otherServer.call("ACL", "LOG")).some((entry) => entry.includes("valet-replication"));
  });
  assert.deepEqual([
    await infoField(otherServer, "sync_full"),
    await infoField(otherServer, "sync_partial_ok"),
  ], [
    "0",
    "0",
  ]);
  await cache.switchTo(replica);
  await cache.assertSeeded();
});

scenario("no kind of chaos loses a confirmed write, or makes two primaries", {
  pods: 3,
  seconds: 120,
  takes: "controller",
  long: true,
}, async (team, operator) => {
  assert.ok((await chaos(team, operator, { seed: 1 })).primaries > 1);
});

scenario("a primary that is cut off acknowledges its last write before its successor's first", {
  pods: 4,
  seconds: 35,
  takes: "node",
}, async (team, operator) => {
  const [cache, bystander] = await Promise.all([team.diskless(), team.ready({ name: "bystander" })]);
  const spared = [await operator.leaderNode(), await bystander.nodeOf("bystander-0")];
  const { name: primary, node } = (await cache.get()).status.servers.find(({ node }) =>
    !spared.includes(node)
  );
  await cache.switchTo(primary);
  await cache.roles();

  // This client runs on the primary's own node, and prints when each of its writes was acknowledged.
  const { podIP } = (await team.kit.get(Pod, primary)).status;
  const { username, password } = await cache.login();
  const cli = `valkey-cli -h ${podIP} --user ${username} --pass ${password} --no-auth-warning`;
  const loop =
    `for i in $(seq 900); do r=$(${cli} SET near 1); [ "$r" = OK ] || break; date +%s%3N; sleep 0.02; done; echo "$r"`;
  const near = cluster.run(["nsenter", `--net=${cluster.fileOf(namespaceOf(node))}`, "sh", "-c", loop]);
  await eventually(() => cache.use((redis) => redis.get("near")));
  const workload = await cache.startWorkload({ wait: true });
  {
    await using _cut = await cutOff(node);
    const cutAt = Date.now();
    await workload.resumed();
    const [refusal, last] = (await near).trim().split("\n").reverse();
    assert.match(refusal, /NOREPLICAS/);
    assert.ok(cutAt < Number(last) && Number(last) < workload.writes.find(({ at }) => at > cutAt + 500).at);
    assert.equal(await bystander.use((redis) => redis.set("key", "value")), "OK");
  }
  await cache.movedFrom(primary);
  await cache.roles();
  await workload.assertIntact();
});

scenario(
  "a controller that starts after any step of a failover ends with one primary, which holds the data",
  { pods: 3, seconds: 100, takes: "stop", long: true },
  async (team, operator) => {
    const cache = await team.diskless();
    const workload = await cache.startWorkload({ wait: true });
    const record = async () =>
      JSON.parse((await team.kit.get(ConfigMap, "cache-valet-roles")).data["roles.json"]);
    const store = (next) =>
      team.kit.patch(ConfigMap, "cache-valet-roles", { data: { "roles.json": JSON.stringify(next) } });
    // The test carries out the controller's steps itself, since no signal could stop a controller between two of them.
    for (let count = 0; count <= 4; count++) {
      const [primary, ...replicas] = await cache.roles();
      await operator.whileStopped(async () => {
        const [last, clients] = [await record(), await Promise.all(replicas.map((pod) => cache.at(pod)))];
        await cache.kill("valkey", primary);
        const [{ synced: _, ...target }, other] = replicas.map((pod) =>
          last.attached.find(({ name }) => name === pod)
        );
        const steps = [
          () => clients[0].replicaof("127.0.0.1", 1),
          () => clients[1].replicaof("127.0.0.1", 1),
          async () => {
            const fork = {
              replid: last.replid,
              offset: Number(await infoField(clients[0], "master_repl_offset")),
            };
            await store({ epoch: last.epoch + 1, primary: target, fork, fenced: true, attached: [other] });
          },
          () =>
            clients[0].config("SET", "min-replicas-to-write", 1).then(() =>
              clients[0].replicaof("NO", "ONE")
            ),
        ];
        for (const step of steps.slice(0, count)) await step();
      });
      await cache.movedFrom(primary);
      const roles = await Promise.all(
        (await cache.roles()).map(async (pod) => infoField(await cache.at(pod), "role")),
      );
      assert.deepEqual(roles, ["master", "slave", "slave"]);
      await workload.resumed();
    }
    await workload.assertIntact();
  },
);
