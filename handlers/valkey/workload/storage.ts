import { Valkey } from "../../../resources/valkey/kind.ts";
import { claim, storage, type Volume } from "../../../resources/valkey/manifests/claim.ts";
import { withCopiedLabels } from "../../../resources/valkey/manifests/copied_labels.ts";
import { INSTANCE_LABEL, labelsOf, ordinals } from "../../../resources/valkey/names.ts";
import type { Status } from "../../../resources/valkey/status/status.ts";
import { usesSurge } from "../../../resources/valkey/workload/surge.ts";
import {
  cannotGrow,
  GROWING_SINCE,
  growthOf,
  needsRequest,
} from "../../../resources/valkey/workload/volume.ts";
import {
  type Context,
  hasCode,
  messageOf,
  PersistentVolumeClaim,
  phase,
  type Problem,
  reconcile,
  timer,
} from "../../../runtime/mod.ts";
import type AwaitRestore from "../backup/await_restore.ts";
import { retains } from "../instance/children.ts";
import { AnyInstance, Instance } from "../instance/instance.ts";
import { warnOfNew } from "../status/events.ts";

const when = ({ spec }: Valkey): boolean => spec.instance.persistentVolumeClaim !== undefined;

export default class Storage {
  /** This comes before the StatefulSet, which would mount any claim with the right name, whoever owns it. */
  @reconcile(Valkey, {
    when,
    with: AnyInstance,
    needs: [phase<AwaitRestore>("awaitRestore")],
    owns: [PersistentVolumeClaim],
  })
  async claim(ctx: Context<Valkey>, { plan, topology }: AnyInstance): Promise<void> {
    const volume = plan?.spec.instance.persistentVolumeClaim ??
      ctx.object.spec.instance.persistentVolumeClaim;
    if (!volume) return;
    for (const names of topology.groups()) {
      const count = topology.replicas(names);
      // Scaling down keeps a claim, which still follows `whenDeleted`.
      const existing = topology.claims(names);
      for (const ordinal of ordinals(Math.max(count, existing.length))) {
        const isKept = existing[ordinal] && !existing[ordinal].metadata.deletionTimestamp;
        if (ordinal >= count && !isKept) continue;
        const live = await ctx.get(PersistentVolumeClaim, names.claim(ordinal));
        // A retained claim has only its label to say whose it is, but one that our pod has mounted is ours.
        if (live && !live.metadata.labels?.[INSTANCE_LABEL] && topology.pod(names.pod(ordinal))) {
          await ctx.patch(live, { metadata: { labels: labelsOf(names) } });
        }
        await ctx.apply(withCopiedLabels(claim(names, ordinal, volume, live), plan), {
          owned: !retains(ctx.object, plan),
        }).catch((error: unknown) => {
          // The StatefulSet then tries its own claim, and the surge gives up if that is refused too, or is too small.
          if (!(ordinal > 0 && !live && plan && usesSurge(plan) && hasCode(error, 403))) throw error;
        });
      }
    }
  }

  /** This also runs on a timer, since no watch sees a StorageClass begin to allow expansion. */
  @reconcile(Valkey, { when, with: Instance, needs: [phase<Storage>("claim")] })
  @timer(Valkey, { with: Instance, every: "30s", when: ({ status }) => Boolean(status?.volume?.problem) })
  async grow(ctx: Context<Valkey>, { plan, topology }: Instance): Promise<Pick<Status, "volume">> {
    const volume = plan.spec.instance.persistentVolumeClaim;
    if (!volume) return { volume: undefined };
    const claims = topology.groups().flatMap((names) => ordinals(plan.spec.replicas).map(names.claim))
      .flatMap((name) => ctx.child(PersistentVolumeClaim, name) ?? []);
    const problems = await Promise.all(
      claims.map((live) =>
        needsRequest(volume, live) ? request(ctx, volume, live) : growthOf(volume, live, Date.now())
      ),
    );
    const problem = problems.find(Boolean);
    await warnOfNew(ctx, problem, ctx.object.status?.volume?.problem);
    const shown = claims[Math.max(problems.indexOf(problem), 0)];
    return { volume: { capacity: shown?.status?.capacity?.storage, problem } };
  }
}

async function request(
  ctx: Context<Valkey>,
  volume: Volume,
  live: PersistentVolumeClaim,
): Promise<Problem | undefined> {
  try {
    const metadata = { annotations: { [GROWING_SINCE]: new Date().toISOString() } };
    const asked = await ctx.patch(live, { metadata, spec: { resources: storage(volume) } });
    await ctx.event("Normal", "VolumeGrowing", `asked for ${volume.size} in claim ${live.metadata.name}`);
    return growthOf(volume, asked, Date.now());
  } catch (error) {
    if (!hasCode(error, 403, 422)) throw error;
    return cannotGrow(volume, live, messageOf(error));
  }
}
