import { bytes } from "../../../resources/quantity.ts";
import { Valkey } from "../../../resources/valkey/kind.ts";
import { type Names, ordinalOf, RESTARTED_AT } from "../../../resources/valkey/names.ts";
import { applying, gravest } from "../../../resources/valkey/status/reasons.ts";
import type { Status } from "../../../resources/valkey/status/status.ts";
import { withoutGrowth } from "../../../resources/valkey/workload/autoscaling.ts";
import {
  earlierProblem,
  replicaToResize,
  type ResizeTarget,
  resizeTarget,
} from "../../../resources/valkey/workload/resize_order.ts";
import {
  isResizing,
  labelOf,
  MEMORY,
  memoryFloor,
  noRoom,
  type ResizeInput,
  resizeStep,
  RESIZING,
  resourcesOf,
  type Size,
  sizeAnnotations,
  sizeIn,
} from "../../../resources/valkey/workload/size.ts";
import { type Context, hasCode, messageOf, Pod, type Problem, reconcile } from "../../../runtime/mod.ts";
import { reportOf } from "../instance/connect.ts";
import { Instance } from "../instance/instance.ts";

export default class Sizing {
  /** Changes CPU and memory in place. If it neither does that nor holds the change back, a restart applies the change. */
  @reconcile(Valkey, {
    with: Instance,
    watches: [Pod],
    permissions: [{ kind: Pod, verbs: ["patch"] }, { kind: Pod, subresource: "resize", verbs: ["patch"] }],
  })
  async resize(ctx: Context<Valkey>, instance: Instance): Promise<Pick<Status, "resize">> {
    const { plan: { spec, autoscaled }, topology } = instance;
    const groups = await Promise.all(
      topology.groups().map(async (group) => {
        const unfinished = topology.pods([group]).filter((pod) => isResizing(pod, spec.instance));
        return { group, pods: await withoutLost(ctx, unfinished) };
      }),
    );
    const target = resizeTarget(
      groups.flatMap(({ pods }) => pods),
      { final: spec.instance, autoscaled: Boolean(autoscaled?.memory) },
      (pod) => ownersSize(ctx.object, instance, sizeIn(pod?.metadata.annotations)),
    );
    const problems = [];
    for (const each of groups) problems.push(await advance(ctx, instance, each, target));
    const problem = gravest(problems);
    return { resize: problem && { ...problem, to: labelOf(spec.instance) } };
  }
}

/** Returns the size that the owner's spec asks of a pod that has the size `had`. An invalid spec asks for no more memory. */
export function ownersSize({ spec }: Valkey, { plan, errors }: Instance, had: Size | undefined): Size {
  return withoutGrowth(plan, had, errors.length === 0 ? bytes(spec.instance.memory.size) : 0);
}

/** Takes one step for one server of the group. Returns what is still under way, or what holds the resize back. */
async function advance(
  ctx: Context<Valkey>,
  { plan: { spec }, topology }: Instance,
  { group, pods }: { group: Names; pods: Pod[] },
  target: ResizeTarget,
): Promise<(Problem & { automatic?: boolean }) | undefined> {
  const { automatic } = target;
  const earlier = earlierProblem(target, ctx.object.status?.resize);
  const primaryName = topology.primary(group);
  const inputOf = async (name: string): Promise<ResizeInput> => {
    const pod = topology.pod(name);
    const wanted = target.sizeOf(pod);
    const [asked, served] = [ctx.object, pod].map((each) => each?.metadata.annotations?.[RESTARTED_AT]);
    return {
      wanted,
      pod,
      server: pod && isResizing(pod, wanted) ? (await reportOf(ctx, pod))?.server : undefined,
      earlier,
      restartRequested: Boolean(asked) && asked !== served,
      replicated: spec.replicas > 1,
      automatic,
      lacksPod: topology.pods([group]).length < topology.replicas(group),
      now: Date.now(),
    };
  };
  const primary = await inputOf(primaryName);
  const claim = topology.claims(group)[ordinalOf(primaryName)];
  const floor = memoryFloor(primary);
  if (claim && floor && floor !== claim.metadata.annotations?.[MEMORY]) {
    await ctx.patch(claim, { metadata: { annotations: { [MEMORY]: floor } } });
  }

  const replicas = pods.filter((pod) => pod.metadata.name !== primaryName);
  const replica = replicaToResize(target, replicas, primary.pod);
  const input = replica ? await inputOf(replica.metadata.name) : primary;
  const step = resizeStep(input);
  const problem = typeof step !== "string" ? step : input.pod &&
    await (step === "ask" ? ask(ctx, input.pod, input) : record(ctx, input.pod, input.wanted));
  return problem && automatic ? { ...problem, automatic } : problem;
}

/** No kubelet resizes a pod on a lost node, so the other servers don't wait for it. It follows when it is back. */
async function withoutLost(ctx: Context<Valkey>, pods: Pod[]): Promise<Pod[]> {
  const present = [];
  for (const pod of pods) {
    const server = ctx.object.status?.servers?.find(({ uid }) => uid === pod.metadata.uid);
    if (server?.unavailable?.reason !== "NodeLost" || await reportOf(ctx, pod)) present.push(pod);
  }
  return present;
}

async function ask(
  ctx: Context<Valkey>,
  pod: Pod,
  request: ResizeInput,
): Promise<Problem | undefined> {
  if (!pod.metadata.annotations?.[RESIZING]) {
    await ctx.patch(pod, { metadata: { annotations: { [RESIZING]: "true" } } });
  }
  try {
    await ctx.resize(pod, "valkey", resourcesOf(request.wanted));
    return applying(`resizing pod ${pod.metadata.name} in place`);
  } catch (error) {
    // A quota that refuses this would refuse a new pod too.
    if (hasCode(error, 403)) return noRoom(request, messageOf(error));
    // This cluster can't resize a pod, or not in this way.
    if (!hasCode(error, 404, 422)) throw error;
    if (request.automatic) return noRoom(request, "this cluster can't resize a pod in place");
  }
}

/** The agent reads its memory from these annotations, so maxmemory rises only now. */
async function record(ctx: Context<Valkey>, pod: Pod, wanted: Size): Promise<Problem> {
  await ctx.patch(pod, { metadata: { annotations: { ...sizeAnnotations(wanted), [RESIZING]: null } } });
  await ctx.event("Normal", "Resized", `${pod.metadata.name} has ${labelOf(wanted)}, with no restart`);
  // The next pass may find another pod to resize, which must not be restarted meanwhile.
  return applying(`${pod.metadata.name} has been resized`);
}
