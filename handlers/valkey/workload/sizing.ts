import { bytes } from "../../../resources/quantity.ts";
import { Valkey } from "../../../resources/valkey/kind.ts";
import { type Names, ordinalOf, RESTARTED_AT } from "../../../resources/valkey/names.ts";
import { isRunning, podProblem } from "../../../resources/valkey/status/availability.ts";
import { applying, gravest } from "../../../resources/valkey/status/reasons.ts";
import type { Status } from "../../../resources/valkey/status/status.ts";
import { withoutGrowth } from "../../../resources/valkey/workload/autoscaling.ts";
import {
  hasSize,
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
    // Autoscaling's turn comes once every server has what the owner asked for.
    const automatic = Boolean(autoscaled?.memory) &&
      groups.flatMap(({ pods }) => pods).every((pod) =>
        hasSize(pod, ownersSize(ctx.object, instance, sizeIn(pod.metadata.annotations)))
      );
    const problems = [];
    for (const { group, pods } of groups) {
      problems.push(await advance(ctx, instance, group, { pods, automatic }));
    }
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
  instance: Instance,
  group: Names,
  { pods, automatic }: { pods: Pod[]; automatic: boolean },
): Promise<(Problem & { automatic?: boolean }) | undefined> {
  const { plan: { spec }, topology } = instance;
  const { resize } = ctx.object.status ?? {};
  const isSameResize = resize?.to === labelOf(spec.instance) && (automatic || !resize.automatic);
  const primaryName = topology.primary(group);
  const wantedOf = (pod?: Pod): Size =>
    automatic ? spec.instance : ownersSize(ctx.object, instance, sizeIn(pod?.metadata.annotations));
  const inputOf = async (name: string): Promise<ResizeInput> => {
    const pod = topology.pod(name);
    const [asked, served] = [ctx.object, pod].map((each) => each?.metadata.annotations?.[RESTARTED_AT]);
    return {
      wanted: wantedOf(pod),
      pod,
      server: pod && isResizing(pod, wantedOf(pod)) ? (await reportOf(ctx, pod))?.server : undefined,
      earlier: isSameResize ? resize : undefined,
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

  // A replica holds all that its primary does, whatever its own maxmemory. So it grows first, and shrinks last.
  const shrinking =
    bytes(spec.instance.memory.size) < bytes(primary.pod?.metadata.annotations?.[MEMORY] ?? 0);
  const behind = pods.find((pod) =>
    pod.metadata.name !== primaryName && isResizing(pod, wantedOf(pod)) && !(automatic && isDown(pod))
  );
  const input = behind && !shrinking ? await inputOf(behind.metadata.name) : primary;
  const step = resizeStep(input);
  const problem = typeof step !== "string" ? step : input.pod &&
    await (step === "ask" ? ask(ctx, input.pod, input) : record(ctx, input.pod, input.wanted));
  return problem && automatic ? { ...problem, automatic } : problem;
}

/** Growth doesn't wait for a replica that is down, which is restarted once the primary has grown. */
function isDown(pod: Pod): boolean {
  return !pod.metadata.deletionTimestamp && podProblem(pod) !== undefined && !isRunning(pod, "valkey");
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
