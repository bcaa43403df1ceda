import assert from "node:assert/strict";
import { Valkey } from "../../../resources/valkey/kind.ts";
import { DEFAULT_AGENT_IMAGE } from "../../../resources/release.ts";
import { conventionalKind } from "../../../runtime/kind.ts";
import { Pod, PodDisruptionBudget } from "../../../runtime/mod.ts";
import { eventually } from "../../../runtime/testing.ts";
import { EARLIER_IMAGE, VALKEY_IMAGE } from "../../../tools/cluster/layout.ts";
import { evict } from "../faults.ts";
import { scenario } from "../scenario.ts";
import { VOLUME } from "../team.ts";

const SURGE = { restartStrategy: "Surge" };
const Quota = conventionalKind("v1", "ResourceQuota");

/** Waits until the action has given the server a new pod, and the instance is a lone server again. */
async function surgedBy(cache, action) {
  const { uid } = (await cache.pod()).metadata;
  await action();
  const isOver = ({ status: { servers, surge } }) =>
    (surge?.state ?? "NoRoom") === "NoRoom" && servers.length === 1 &&
    ![uid, undefined].includes(servers[0].uid);
  await cache.kit.until(Valkey, cache.name, isOver, "3m");
  await cache.ready();
}

scenario("a lone server with no volume restarts behind a temporary replica, and no client gets an error", {
  pods: 2,
  seconds: 50,
}, async (team) => {
  const cache = await team.diskless({ replicas: 1, ...SURGE });
  const workload = await cache.startWorkload();
  await surgedBy(cache, () => cache.edit({ configuration: { databases: 32 } }));
  await workload.assertUnnoticed();
  assert.equal(await cache.value("databases"), "32");
  assert.equal(await team.kubectl("get", "pods", "-o=name"), "pod/cache-0");
  // A server that runs must keep its budget even while it is too busy to be ready.
  await team.kit.until(PodDisruptionBudget, "cache", ({ spec }) => !spec.unhealthyPodEvictionPolicy);
});

scenario("a patch surges a lone server with a volume, a bad image never reaches it, and no claim is left", {
  pods: 2,
  seconds: 100,
  long: true,
}, async (team) => {
  const offering = (image) => ({ versions: [{ name: "9", image }] });
  const updates = { policy: "Immediately", minReadySeconds: 0 };
  const valkeyClassName = await team.ownClass({ ...offering(EARLIER_IMAGE), updates });
  const cache = await team.ready({ valkeyClassName, instance: VOLUME, ...SURGE });
  const workload = await cache.startWorkload();
  const runId = await cache.runId();
  await team.editClass(offering(DEFAULT_AGENT_IMAGE));
  await cache.condition("UpToDate", "UpdateFailed");
  assert.equal(await cache.runId(), runId);

  await surgedBy(cache, () => team.editClass(offering(VALKEY_IMAGE)));
  await cache.condition("UpToDate");
  assert.equal((await cache.get()).status.version, "9.1.0");
  await eventually(async () =>
    await team.kubectl("get", "pvc", "-o=name") === "persistentvolumeclaim/data-cache-0"
  );
  assert.deepEqual(workload.errorReplies, []);
  await cache.restartedBy(() => cache.kill("valkey"));
  await workload.allResumed();
  await workload.assertKept();
});

for (const resource of ["pods", "persistentvolumeclaims"]) {
  scenario(`with no quota for a replica's ${resource}, a lone server restarts as it would without Surge`, {
    pods: 1,
    seconds: 90,
    long: true,
  }, async (team) => {
    const cache = await team.seeded(SURGE);
    await team.kit.create(Quota, "one", { spec: { hard: { [resource]: "1" } } });
    await team.kit.until(Quota, "one", ({ status }) => status?.used);
    await surgedBy(cache, () => cache.requestRestart());
    await cache.assertSeeded();
    assert.deepEqual((await cache.reasons()).filter((reason) => /Surg/.test(reason)).sort(), [
      "NoRoomToSurge",
      "Surging",
    ]);
    await eventually(async () =>
      await team.kubectl("get", "pvc", "-o=name") === "persistentvolumeclaim/data-cache-0"
    );
  });
}

scenario("a drain moves a lone server with its data, and goes ahead when a replica has no room", {
  pods: 2,
  seconds: 150,
  takes: "node",
  long: true,
}, async (team) => {
  const cache = await team.diskless({ replicas: 1, ...SURGE });
  const workload = await cache.startWorkload();
  const drain = async () => {
    // No budget protects a pod that is still Pending, as a new one is for a second after its server has started.
    await team.kubectl("wait", "--for=condition=Ready", "pod/cache-0");
    const node = await cache.nodeOf("cache-0");
    await using _uncordon = { [Symbol.asyncDispose]: () => team.kubectl("uncordon", node) };
    const only = ["--pod-selector=valet.db/instance=cache", "--delete-emptydir-data", "--timeout=3m"];
    await surgedBy(cache, () => team.kubectl("drain", node, ...only));
    assert.notEqual(await cache.nodeOf("cache-0"), node);
  };
  await drain();
  await workload.assertUnnoticed();

  await team.kit.create(Quota, "one-pod", { spec: { hard: { pods: "1" } } });
  await team.kit.until(Quota, "one-pod", ({ status }) => status?.used);
  await drain();
  assert.ok((await cache.reasons()).includes("NoRoomToSurge"));
});

scenario("a lone server that can't start doesn't hold up an eviction", {
  pods: 1,
  seconds: 20,
  long: true,
}, async (team) => {
  // Valet's own image has no valkey-server.
  const valkeyClassName = await team.ownClass({ versions: [{ name: "9", image: DEFAULT_AGENT_IMAGE }] });
  const cache = await team.apply({ valkeyClassName, ...SURGE });
  await team.kit.until(PodDisruptionBudget, "cache", ({ status }) => status?.expectedPods === 1, "1m");
  const { metadata: { uid } } = await team.kit.until(
    Pod,
    "cache-0",
    ({ status }) => status.phase === "Running",
    "1m",
  );
  // A drain tries again too, since a container that keeps failing counts as running for a moment at each start.
  await eventually(() => evict(team, "cache-0"), "30s");
  await eventually(async () => (await cache.pod()).metadata.uid !== uid, "90s");
});
