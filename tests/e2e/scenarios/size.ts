import assert from "node:assert/strict";
import { Valkey } from "../../../resources/valkey/kind.ts";
import { conventionalKind } from "../../../runtime/kind.ts";
import { Pod } from "../../../runtime/mod.ts";
import { eventually } from "../../../runtime/testing.ts";
import { kubectl } from "../../access.ts";
import { seed } from "../../valkey.ts";
import { refuseUpdates } from "../admission_policy.ts";
import { scenario } from "../scenario.ts";
import { VOLUME } from "../team.ts";

const ResourceQuota = conventionalKind("v1", "ResourceQuota");
const memory = (size) => ({ instance: { memory: { size } } });
const anySize = (team) => team.ownClass({ sizingPolicies: [{ cores: { min: 1, max: 2 } }] });

/** Checks the memory that the kubelet says it has applied, and the memory that the server uses as its limit. */
async function assertMemory(cache, mebibytes) {
  const resources = await eventually(async () => (await cache.pod()).status.containerStatuses[0].resources);
  assert.deepEqual([resources.limits.memory, await cache.value("maxmemory")], [
    `${mebibytes}Mi`,
    String(Math.floor(0.7 * mebibytes * 2 ** 20)),
  ]);
}

scenario("CPU and memory change in place on a diskless instance, and never to less than its data needs", {
  pods: 1,
  seconds: 20,
  kubernetes: "1.34",
}, async (team) => {
  const cache = await team.ready({ configuration: { "maxmemory-policy": "allkeys-lru" } });
  const [runId, redis] = [await cache.runId(), await cache.attach()];
  await seed(redis);
  await cache.edit({ instance: { memory: { size: "320Mi" }, cpu: { cores: 2, coreFraction: 3 } } });
  await cache.ready();
  await assertMemory(cache, 320);
  assert.deepEqual((await cache.pod()).status.containerStatuses[0].resources, {
    requests: { cpu: "60m", memory: "320Mi", "ephemeral-storage": "64Mi" },
    limits: { cpu: "2", memory: "320Mi" },
  });
  // This value exceeds the old limit, which shows that the kernel has the new one too.
  await redis.setrange("big", 140e6, "x");

  await cache.edit(memory("192Mi"));
  assert.match(await cache.condition("Ready", "DataWouldNotFit"), /more than 70% of 192Mi/);
  await assertMemory(cache, 320);
  assert.equal(await redis.del("big"), 1);
  await cache.ready();
  await assertMemory(cache, 192);
  await cache.edit(memory(192 * 2 ** 20));
  await cache.ready();
  await cache.assertSeeded();
  assert.equal(await cache.runId(), runId);
  assert.equal((await cache.reasons()).filter((reason) => reason === "Resized").length, 2);
});

scenario("neither a new pod nor a recreated instance boots with less memory than its data needs", {
  pods: 1,
  seconds: 25,
  long: true,
}, async (team) => {
  const spec = { persistence: "RDB", configuration: { "maxmemory-policy": "allkeys-lru" } };
  const cache = await team.seeded(spec);
  await cache.use((redis) => redis.setrange("big", 50e6, "x"));
  await cache.edit(memory("64Mi"));
  await cache.condition("Ready", "DataWouldNotFit");
  await cache.restartedBy(() => team.kit.delete(Pod, "cache-0"), "DataWouldNotFit");
  await team.kit.delete(Valkey, "cache");
  await team.apply({ ...spec, instance: { ...VOLUME, memory: { size: "64Mi" } } });
  await cache.condition("Ready", "DataWouldNotFit");
  await cache.assertSeeded();
  await assertMemory(cache, 128);
});

scenario("a size that no node holds is a condition, restarts only on request, and reverting it recovers", {
  pods: 1,
  seconds: 35,
  long: true,
  kubernetes: "1.33",
}, async (team) => {
  const cache = await team.seeded({ valkeyClassName: await anySize(team) });
  const [runId, workload] = [await cache.runId(), await cache.startWorkload()];
  await cache.edit(memory("4Ti"));
  assert.match(
    await cache.condition("Ready", "NoRoomToResize"),
    /4Ti.*enough capacity: memory.*restarted-at/,
  );
  await cache.edit({ configuration: { timeout: 300 } });
  await eventually(async () => await cache.value("timeout") === "300");
  await assertMemory(cache, 128);
  await cache.edit(memory("128Mi"));
  await cache.ready();
  assert.deepEqual([(await cache.pod()).spec.containers[0].resources.limits.memory, await cache.runId()], [
    "128Mi",
    runId,
  ]);

  await cache.edit(memory("4Ti"));
  await cache.condition("Ready", "NoRoomToResize");
  await cache.restartedBy(() => team.kit.delete(Pod, "cache-0"), "NoRoomToResize");
  await cache.requestRestart();
  assert.match(await cache.condition("Ready", "Unschedulable"), /Insufficient memory/);
  await cache.restartedBy(() => cache.edit(memory("128Mi")));
  await workload.assertIntact();
});

scenario("where a pod can't be resized, a new size comes by restart, unless that would lose data", {
  pods: 2,
  seconds: 20,
  long: true,
}, async (team) => {
  // The policy refuses a resize as an older API server would.
  await using _refusal = await refuseUpdates(team, "", "pods/resize");
  const [cache, diskless] = await Promise.all([team.seeded(), team.ready({ name: "diskless" })]);
  const workload = await cache.startWorkload();
  await diskless.edit(memory("192Mi"));
  await diskless.condition("Ready", "RestartWouldLoseData");
  await diskless.edit(memory("128Mi"));
  await diskless.ready();
  await cache.restartedBy(() => cache.edit(memory("64Mi")));
  await workload.assertUnnoticed();
  await assertMemory(cache, 64);
});

scenario("maxmemory stays while a resize is deferred or a quota refuses it, and follows once there is room", {
  pods: 2,
  seconds: 25,
  takes: "node",
  long: true,
  kubernetes: "1.33",
}, async (team) => {
  const cache = await team.ready({ valkeyClassName: await anySize(team) });
  const runId = await cache.runId();
  const { nodeName } = (await cache.pod()).spec;
  // The pod asks for all that the node has, less the agent's share. That could fit, but not beside another pod.
  const allocatable = parseInt(
    await kubectl("get", "node", nodeName, "-o=jsonpath={.status.allocatable.memory}"),
  );
  const neighbour = await team.ownClass({
    podTemplate: { spec: { nodeSelector: { "kubernetes.io/hostname": nodeName } } },
  }, "neighbour");
  await team.ready({ name: "neighbour", valkeyClassName: neighbour });
  await cache.edit({
    ...memory(`${Math.floor(allocatable / 1024) - 100}Mi`),
    configuration: { timeout: 300 },
  });
  assert.match(await cache.condition("Ready", "NoRoomToResize"), /enough resource: memory/);
  assert.equal(await cache.value("timeout"), "300");
  await assertMemory(cache, 128);
  await cache.edit(memory("128Mi"));
  await cache.ready();

  await team.kit.create(ResourceQuota, "small", { spec: { hard: { "requests.memory": "400Mi" } } });
  await team.kit.until(ResourceQuota, "small", ({ status }) => status?.used);
  await cache.edit(memory("256Mi"));
  assert.match(await cache.condition("Ready", "NoRoomToResize"), /exceeded quota/);
  await team.kit.delete(ResourceQuota, "small");
  await cache.ready();
  await assertMemory(cache, 256);
  assert.equal(await cache.runId(), runId);
});
