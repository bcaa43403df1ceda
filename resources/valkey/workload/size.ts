// Decides how a running pod gets a new CPU or memory size: in place where possible, and otherwise by a restart.
import type { V1ResourceRequirements } from "@kubernetes/client-node";
import type { Pod } from "../../../runtime/builtin.ts";
import { digest } from "../../../runtime/digest.ts";
import type { Problem } from "../../../runtime/status.ts";
import { bytes, cpuQuantity, quantity } from "../../quantity.ts";
import type { ServerReport } from "../agent_protocol.ts";
import { maxmemoryFor } from "../config/directives.ts";
import { RESTARTED_AT } from "../names.ts";
import type { Spec } from "../spec/spec.ts";
import { isRunning, podProblem } from "../status/availability.ts";
import { applying } from "../status/reasons.ts";

const CPU = "valet.db/cpu";
export const MEMORY = "valet.db/memory";
/** A pod has this annotation from just before a resize until it ends, so that a resize that is cancelled is undone. */
export const RESIZING = "valet.db/resizing";

/** The pod is restarted if the kubelet fails for this long. It won't lower a limit below what the page cache holds. */
const RESIZE_TIMEOUT = 20_000;

export type Size = Pick<Spec["instance"], "cpu" | "memory">;

/**
 * Returns the annotations that record a pod's size. Valet compares these, and not the pod's resources, so that an
 * admission controller's edits don't look like a change.
 */
export function sizeAnnotations({ cpu, memory }: Size): Record<string, string> {
  return { [CPU]: `${cpu.cores} at ${cpu.coreFraction}%`, [MEMORY]: quantity(bytes(memory.size)) };
}

export function sizeIn(annotations: Record<string, string> = {}): Size | undefined {
  const [, cores, fraction] = /^(\d+) at (\d+)%$/.exec(annotations[CPU] ?? "") ?? [];
  const size = bytes(annotations[MEMORY] ?? "");
  if (!cores || !size) return;
  return { cpu: { cores: Number(cores), coreFraction: Number(fraction) }, memory: { size } };
}

export function labelOf(size: Size): string {
  const facts = sizeAnnotations(size);
  return `${facts[MEMORY]}, CPU ${facts[CPU]}`;
}

export function resourcesOf({ cpu, memory }: Size): V1ResourceRequirements {
  const size = quantity(bytes(memory.size));
  return {
    requests: { cpu: cpuQuantity(cpu.cores * cpu.coreFraction * 10), memory: size },
    limits: { cpu: String(cpu.cores), memory: size },
  };
}

export interface ResizeInput {
  wanted: Size;
  pod?: Pod;
  server?: ServerReport;
  /** What held the same resize back in the last reconcile. */
  earlier?: Problem;
  restartRequested: boolean;
  /** With replicas, a restarted pod that no node has room for stalls only the rollout, and not the instance. */
  replicated: boolean;
  /** Nobody asked for a size that autoscaling chose, so no server restarts for it, which could leave it with no node. */
  automatic?: boolean;
  /** Whether another server has no pod now. Autoscaling must not take the quota that its new pod needs. */
  lacksPod?: boolean;
  now: number;
}

/**
 * Returns "ask" to request the resize, or "record" once the kubelet has applied it. A problem keeps the old size, in the
 * pod template too. With no result, the template takes the owner's new size, and a pod that differs from it is restarted.
 */
export function resizeStep(input: ResizeInput): "ask" | "record" | Problem | undefined {
  const { wanted, pod, server, earlier, restartRequested, replicated, automatic, lacksPod, now } = input;
  const had = sizeIn(pod?.metadata.annotations);
  const blocked = earlier?.reason === NO_ROOM ? earlier : undefined;
  // A pod that is being replaced must not come back at a size that had no room.
  if (!pod || !had || pod.metadata.deletionTimestamp) return blocked;
  if (!isResizing(pod, wanted)) return;

  const asked = pod.spec?.containers.find(({ name }) => name === "valkey")?.resources;
  const applied = pod.status?.containerStatuses?.find(({ name }) => name === "valkey")?.resources;
  const condition = pod.status?.conditions?.find(({ type }) => type === "PodResizePending") ??
    pod.status?.conditions?.find(({ type }) => type === "PodResizeInProgress");
  const running = isRunning(pod, "valkey");
  const down = !server && podProblem(pod) !== undefined;
  if (running && !condition && isSize(asked, wanted) && isSize(applied, wanted)) return "record";

  if (bytes(wanted.memory.size) < bytes(had.memory.size)) {
    if (!server || server.loading) {
      if (!down) return applying("less memory waits for the server to tell how much its data takes");
    } else if (!fits(server, wanted)) {
      const message = `spec.instance.memory.size: the data takes more than 70% of ${wanted.memory.size}; ` +
        "ask for more, or delete keys";
      return { reason: "DataWouldNotFit", message };
    }
  }
  if (restartRequested && !automatic) return;
  if (!running && blocked) return blocked;
  if (down) return;
  if (!running) return applying(`the new size waits for pod ${pod.metadata.name} to start`);
  if (!isSize(asked, wanted)) {
    return automatic && lacksPod
      ? blocked ?? applying("more memory waits until every server has a pod")
      : "ask";
  }

  // A condition may still be about an earlier request.
  const isCurrent = (condition?.observedGeneration ?? Infinity) >= (pod.metadata.generation ?? 0);
  const current = isCurrent ? condition : undefined;
  if (current?.type === "PodResizePending") {
    return replicated && !automatic ? undefined : noRoom(input, current.message ?? "");
  }
  if (current?.reason === "Error" && now - Date.parse(current.lastTransitionTime ?? "") > RESIZE_TIMEOUT) {
    return automatic ? noRoom(input, current.message ?? "") : undefined;
  }
  return applying(`the kubelet is resizing pod ${pod.metadata.name}`);
}

/**
 * Returns the least memory that the data is known to fit in, or nothing while no server runs. It is stored on the claim,
 * because a pod that booted with less would evict keys, or be killed, before Valet could check.
 */
export function memoryFloor({ wanted, pod, server }: ResizeInput): string | undefined {
  const had = pod?.metadata.annotations?.[MEMORY];
  if (!pod || !had || pod.metadata.deletionTimestamp || !(server || isRunning(pod, "valkey"))) return;
  const shrinks = bytes(wanted.memory.size) < bytes(had) && server && !server.loading && fits(server, wanted);
  return shrinks ? sizeAnnotations(wanted)[MEMORY] : had;
}

export function atLeast(size: Size, floor: string = "0"): Size {
  return bytes(floor) > bytes(size.memory.size) ? { ...size, memory: { size: floor } } : size;
}

function fits({ usedMemory }: ServerReport, { memory }: Size): boolean {
  return usedMemory <= maxmemoryFor(bytes(memory.size));
}

export function hasSize({ metadata: { annotations = {} } }: Pod, size: Size): boolean {
  return Object.entries(sizeAnnotations(size)).every(([fact, value]) => annotations[fact] === value);
}

export function isResizing(pod: Pod, wanted: Size): boolean {
  return RESIZING in (pod.metadata.annotations ?? {}) || !hasSize(pod, wanted);
}

const NO_ROOM = "NoRoomToResize";

/**
 * Valet leaves the restart to the user: it can't tell whether another node has room, and if none has, that is an outage.
 */
export function noRoom(
  { wanted, automatic }: Pick<ResizeInput, "wanted" | "automatic">,
  why: string,
): Problem {
  if (automatic) {
    const message =
      `the running pod can't grow to ${wanted.memory.size} (${why}); make room, or set that size in the spec`;
    return { reason: NO_ROOM, message };
  }
  return {
    reason: NO_ROOM,
    message:
      `spec.instance: the running pod can't be given ${labelOf(wanted)} (${why}); ask for less, make room, ` +
      `or let a restart look for another node by setting the annotation ${RESTARTED_AT} to the current time`,
  };
}

/** This compares amounts, because the kubelet may write the same size in other units. */
function isSize(resources: V1ResourceRequirements | undefined, size: Size): boolean {
  const amounts = ({ requests, limits }: V1ResourceRequirements = {}): string =>
    digest([requests, limits].map((each) => [each?.cpu, bytes(each?.memory ?? 0)]));
  return amounts(resources) === amounts(resourcesOf(size));
}
