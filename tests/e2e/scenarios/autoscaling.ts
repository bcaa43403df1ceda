import assert from "node:assert/strict";
import { bytes } from "../../../resources/quantity.ts";
import { Valkey } from "../../../resources/valkey/kind.ts";
import { RESTARTED_AT } from "../../../resources/valkey/names.ts";
import { conventionalKind } from "../../../runtime/kind.ts";
import { Pod } from "../../../runtime/mod.ts";
import { fillVolume } from "../../disk_faults.ts";
import { loseNode, volumeOf } from "../faults.ts";
import { growData } from "../growing.ts";
import { scenario } from "../scenario.ts";
import { SMALL_VOLUME } from "../team.ts";

const Quota = conventionalKind("v1", "ResourceQuota");
const runIds = async (cache) => (await cache.get()).status.servers.map(({ runId }) => runId);
const memoryIs = (team, pod, size) =>
  team.kit.until(Pod, pod, ({ metadata }) => metadata.annotations["valet.db/memory"] === size, "1m");

scenario("memory grows ahead of a writer as far as max, and the size outlasts the status", {
  pods: 1,
  seconds: 60,
  kubernetes: "1.33",
}, async (team) => {
  const cache = await team.ready({ autoscaling: { memory: { max: "192Mi" } } });
  const [{ metadata: { generation } }, before] = [await cache.get(), await runIds(cache)];
  await growData(await cache.attach(), { share: 0.03, times: 1.3 });
  assert.match(await cache.condition("Autoscaling", "AtMaximum"), /raise spec.autoscaling.memory.max/);
  assert.ok((await cache.reasons()).includes("Autoscaled"));

  await team.kubectl(
    "patch",
    "valkey",
    "cache",
    "--subresource=status",
    "--type=merge",
    '-p={"status":{"autoscaling":null}}',
  );
  await cache.annotate("due", "now");
  const { metadata, spec } = await team.kit.until(
    Valkey,
    "cache",
    ({ status }) => status.autoscaling?.memory === "192Mi",
  );
  assert.deepEqual([metadata.generation, spec.instance.memory.size], [generation, "128Mi"]);
  await cache.edit({ autoscaling: null });
  await cache.condition("Ready", "DataWouldNotFit");
  await cache.edit({ autoscaling: { memory: { max: "192Mi" } } });
  await team.kit.until(
    Valkey,
    "cache",
    ({ status }) => status.autoscaling?.memory === "192Mi" && !status.resize,
  );
  assert.deepEqual(await runIds(cache), before);
});

scenario(
  "a quota that refuses more memory restarts nothing and blocks nothing, and growth resumes without it",
  {
    pods: 2,
    seconds: 120,
    kubernetes: "1.33",
    long: true,
  },
  async (team) => {
    const cache = await team.ready({ replicas: 2, autoscaling: { memory: { max: "160Mi" } } });
    await team.kit.create(Quota, "tight", { spec: { hard: { "limits.memory": "512Mi" } } });
    await team.kit.until(Quota, "tight", ({ status }) => status?.used);
    const before = await runIds(cache);
    await growData(await cache.attach(), { share: 0.05, times: 0.82 });
    assert.match(await cache.condition("Autoscaling", "NoRoomToResize"), /quota/);
    await cache.edit({ configuration: { hz: 20 } });
    await cache.ready();
    assert.deepEqual([await cache.value("hz"), await runIds(cache)], ["20", before]);

    await cache.requestRestart();
    await team.kit.until(
      Valkey,
      "cache",
      ({ status }) => status.servers.every(({ runId }) => runId && !before.includes(runId)),
      "2m",
    );
    await cache.ready();
    await memoryIs(team, "cache-0", "128Mi");
    await team.kit.delete(Quota, "tight");
    const { status } = await team.kit.condition(Valkey, "cache", "Autoscaling", "HasRoom", "1m");
    for (const { name } of status.servers) {
      await memoryIs(team, name, status.autoscaling.memory);
    }
  },
);

scenario("while a quota refuses growth, the owner's changes reach every server, in place or by a restart", {
  pods: 2,
  seconds: 120,
  kubernetes: "1.33",
  long: true,
}, async (team) => {
  const cache = await team.ready({ replicas: 2, autoscaling: { memory: { max: "160Mi" } } });
  await team.kit.create(Quota, "tight", { spec: { hard: { "limits.memory": "1Ti" } } });
  const { status } = await team.kit.until(Quota, "tight", ({ status }) => status?.used);
  const room = String(bytes(status.used["limits.memory"]) + bytes("8Mi"));
  await team.kit.patch(Quota, "tight", { spec: { hard: { "limits.memory": room } } });
  await team.kit.until(Quota, "tight", ({ status }) => status.hard["limits.memory"] !== "1Ti");
  const before = await runIds(cache);
  await growData(await cache.attach(), { share: 0.05, times: 0.82 });
  await cache.condition("Autoscaling", "NoRoomToResize");
  await cache.edit({ instance: { memory: { size: "132Mi" } } });
  for (const pod of ["cache-0", "cache-1"]) await memoryIs(team, pod, "132Mi");
  await cache.ready();

  const cpuIs = async (coreFraction) => {
    for (const pod of ["cache-0", "cache-1"]) {
      const hasIt = ({ metadata }) => metadata.annotations["valet.db/cpu"] === `1 at ${coreFraction}%`;
      await team.kit.until(Pod, pod, hasIt, "2m");
      await memoryIs(team, pod, "132Mi");
    }
    await cache.condition("Autoscaling", "NoRoomToResize");
    await cache.roles();
  };
  await cache.edit({ instance: { cpu: { coreFraction: 10 } } });
  await cpuIs(10);
  assert.deepEqual(await runIds(cache), before);

  await team.kit.patch(Valkey, "cache", {
    metadata: { annotations: { [RESTARTED_AT]: new Date().toISOString() } },
    spec: { instance: { cpu: { coreFraction: 5 } } },
  });
  await cpuIs(5);
  assert.ok((await runIds(cache)).every((runId) => !before.includes(runId)));
});

scenario("memory grows while a replica's node is lost, and that replica follows when it is back", {
  pods: 3,
  seconds: 120,
  kubernetes: "1.33",
  takes: "node",
  long: true,
}, async (team) => {
  const cache = await team.diskless({ replicas: 3, autoscaling: { memory: { max: "144Mi" } } });
  const [[primary, replica], before] = [await cache.roles(), await runIds(cache)];
  {
    await using _lost = await loseNode(await cache.nodeOf(replica));
    await cache.condition("Replicated", "NodeLost", "3m");
    await growData(await cache.attach(), { share: 0.05, times: 0.82 });
    await memoryIs(team, primary, "144Mi");
  }
  await memoryIs(team, replica, "144Mi");
  await cache.roles();
  assert.deepEqual(await runIds(cache), before);
});

scenario("a volume grows before it is full, and keeps its size when the field is removed", {
  pods: 1,
  seconds: 30,
}, async (team) => {
  const cache = await team.ready({ instance: SMALL_VOLUME, autoscaling: { volume: { max: "200Mi" } } });
  const workload = await cache.startWorkload();
  using _ballast = await fillVolume(await volumeOf(team.kit, "cache-0"), 14 * 2 ** 20);
  const { status } = await team.kit.until(
    Valkey,
    "cache",
    ({ status }) => bytes(status.volume.capacity) > bytes("64Mi"),
    "1m",
  );
  assert.equal(status.autoscaling.volume, status.volume.capacity);
  await cache.edit({ autoscaling: null });
  await cache.condition("Ready", "Running");
  await workload.assertKept();
  assert.deepEqual(workload.errorReplies, []);
});
