import { Valkey } from "../../../resources/valkey/kind.ts";
import { disruptionBudget, statefulSet } from "../../../resources/valkey/manifests/stateful_set.ts";
import { isPaused, namesOf, ordinalOf, RESTARTED_AT, shardOf } from "../../../resources/valkey/names.ts";
import { isRunning } from "../../../resources/valkey/status/availability.ts";
import { atLeast, MEMORY, sizeIn } from "../../../resources/valkey/workload/size.ts";
import { holdsDrain, usesSurge } from "../../../resources/valkey/workload/surge.ts";
import {
  type Context,
  phase,
  Pod,
  PodDisruptionBudget,
  reconcile,
  Secret,
  StatefulSet,
} from "../../../runtime/mod.ts";
import type { Setup } from "../../setup.ts";
import { restoreOf } from "../backup/bootstrap.ts";
import type Files from "../config/files.ts";
import type Users from "../config/users.ts";
import { AnyInstance, Instance } from "../instance/instance.ts";
import type Sizing from "./sizing.ts";
import { ownersSize } from "./sizing.ts";
import { isScaledToZero } from "./stop.ts";
import type Storage from "./storage.ts";

export default class Workload {
  constructor(private readonly setup: Setup) {}

  @reconcile(Valkey, {
    with: Instance,
    owns: [StatefulSet],
    watches: [Pod, Secret],
    needs: [
      phase<Files>("secrets"),
      phase<Files>("settings"),
      phase<Users>("users"),
      phase<Storage>("claim"),
      phase<Sizing>("resize"),
    ],
  })
  async deploy(ctx: Context<Valkey>, instance: Instance): Promise<void> {
    const { plan, topology } = instance;
    // A new shard starts with the memory that the first one has grown to.
    const first = sizeIn(topology.pod(topology.primary(topology.groups()[0]!))?.metadata.annotations);
    for (const group of topology.groups()) {
      const live = await ctx.get(StatefulSet, group.workload);
      // A first pod waits for its certificate. Later trouble with a certificate holds nothing back.
      if (!live && !ctx.child(Secret, group.tls)) return;
      const primary = topology.primary(group);
      const count = isScaledToZero(ctx, instance) ? 0 : topology.replicas(group);
      const present = sizeIn((topology.pod(primary) ?? live?.spec?.template)?.metadata?.annotations);
      const floor = topology.claims(group)[ordinalOf(primary)]?.metadata.annotations?.[MEMORY];
      const inputs = {
        plan,
        size: atLeast(
          (ctx.object.status?.resize && present) ?? ownersSize(ctx.object, instance, present ?? first),
          floor,
        ),
        restore: await restoreOf(ctx, instance),
        agentImage: this.setup.image,
        assignedIds: this.setup.assignedIds,
        proven: ctx.object.status?.version || topology.pod(primary) ? live?.spec?.template.spec : undefined,
        restartedAt: ctx.object.metadata.annotations?.[RESTARTED_AT],
      };
      await ctx.apply(statefulSet(group, count, inputs, live));
    }
  }

  /** A lone server has no disruption budget, since one would hold up every drain of its node, unless it surges. */
  @reconcile(Valkey, { with: AnyInstance, owns: [PodDisruptionBudget], watches: [Pod] })
  async budget(ctx: Context<Valkey>, { names, plan, topology }: AnyInstance): Promise<void> {
    const replicated = topology.groups().filter(({ workload }) =>
      (ctx.child(StatefulSet, workload)?.spec?.replicas ?? 1) > 1
    );
    const holds = holdsDrain(ctx.object.status?.surge, Date.now()) && !isPaused(ctx.object) &&
      !topology.isStopped;
    // `minAvailable` doesn't depend on the number of servers, so no eviction slips through while that changes. A server
    // that keeps crashing can't be copied, so it must not hold up a drain. One that is unready but runs may only be busy.
    const runs = topology.pods().some((pod) => isRunning(pod, "valkey"));
    const keepOne = { minAvailable: 1, ...!runs && { unhealthyPodEvictionPolicy: "AlwaysAllow" } };
    const budgets = plan && usesSurge(plan)
      ? holds ? [disruptionBudget(names, keepOne)] : []
      : replicated.map((group) => disruptionBudget(group));
    for (const budget of budgets) await ctx.apply(budget);
    // A team's own budget may carry all of the instance's labels, so only one with a name of Valet's can go.
    const theirs = ctx.children(PodDisruptionBudget).filter(({ metadata: { name } }) =>
      name !== (names.shard === undefined ? names : namesOf(ctx.object, shardOf(name))).workload
    );
    await ctx.prune([PodDisruptionBudget], [...budgets, ...theirs]);
  }
}
