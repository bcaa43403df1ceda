// Injects random real faults, up to three at a time, while the workload runs.
import assert from "node:assert/strict";
import { Pod } from "../../../runtime/mod.ts";
import { eventually } from "../../../runtime/testing.ts";
import { CHART_NAMESPACE } from "../../../tools/chart.ts";
import { cluster, kubectl } from "../../access.ts";
import { DirectWrites } from "./direct_writes.ts";
import { commonFaults, insist, LOSSLESS } from "./faults.ts";
import { assertArchived, featureFaults } from "./features.ts";
import { playRound, rounds } from "./round.ts";

/** `roles` returns a primary and then its replicas, once the instance is healthy. */
export async function inflict(cache, operator, options, form) {
  const { random, log = () => {} } = options;
  const { workload, roles, isHealthy } = form;
  const excuses = [];
  const faults = {
    ...commonFaults(cache, operator, random, excuses),
    ...featureFaults(cache, form.use),
    ...form.faults,
  };
  const direct = cache.team.cleanup.use(await DirectWrites.start(cache));
  const history = [];
  for (const drawn of rounds(Object.keys(faults), options)) {
    const servers = await roles();
    const from = Date.now();
    const round = await playRound(drawn, faults, servers, { random, log });
    await workload.resumed("4m");
    await eventually(isHealthy, "6m");
    history.push({ round, from, to: Date.now() });
    log(`  longest gap ${workload.longestGap(from)} s, whole after ${(Date.now() - from) / 1000} s`);
    if (round.includes("lose its node")) await spreadAgain(cache, isHealthy);
    await replaceCrashedPods(cache, operator, form);
  }

  await workload.assertKept(true);
  const lost = await workload.lost();
  const excused = ({ at }) =>
    history.some(({ round: [fault, other], from, to }) =>
      (other || !LOSSLESS.includes(fault)) && at > from - 1_000 && at < to
    );
  assert.deepEqual(lost.filter((write) => !excused(write)), [], "a planned change lost acknowledged writes");
  const summary = {
    rounds: history.length,
    faults: history.flatMap(({ round }) => round).length,
    acknowledged: workload.writes.length,
    "lost, none confirmed": lost.length,
    ...await direct.check(form.read, excuses),
  };
  log(summary);
  await assertArchived(cache, form);
  return summary;
}

/** A node that has returned is empty, so this moves replicas to it, as an administrator would. */
async function spreadAgain(cache, isHealthy) {
  for (let moves = 0; moves < 4; moves++) {
    const { servers } = (await cache.get()).status;
    const load = (name) => servers.filter(({ node }) => node === name).length;
    const [emptiest] = cluster.nodes.map(({ name }) => name).sort((a, b) => load(a) - load(b));
    const { name, uid } = servers.find(({ role, node, shard }) =>
      role === "replica" && load(node) > load(emptiest) + 1 &&
      !servers.some((each) =>
        each.shard === shard && each.node === emptiest
      )
    ) ?? {};
    if (!name) return;
    await insist(() => cache.annotate("rebuild", `${name}@${uid}`));
    await eventually(async () => {
      const now = (await cache.get()).status.servers.find((each) => each.name === name);
      return now.uid !== uid || now.role === "primary";
    }, "2m");
    await eventually(isHealthy, "6m");
  }
}

/** The kubelet waits longer each time that a container dies, which would stretch later rounds. A new pod starts afresh. */
async function replaceCrashedPods({ kit, team }, operator, { roles, isHealthy }) {
  for (const namespace of [kit.namespace, CHART_NAMESPACE]) {
    for (const { metadata, status } of (await kit.client.list(Pod, { namespace })).items) {
      const containers = [...status.containerStatuses ?? [], ...status.initContainerStatuses ?? []];
      if (containers.every(({ restartCount }) => restartCount < 2)) continue;
      await roles();
      if (namespace === kit.namespace) await team.deletePods(metadata.name, "--ignore-not-found");
      else await kubectl("delete", "pod", metadata.name, "-n", namespace, "--ignore-not-found");
      await operator.leaderNode();
      await eventually(isHealthy, "6m");
    }
  }
}
