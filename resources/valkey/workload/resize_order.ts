// Decides which server is resized next. The owner's size reaches every server before autoscaling adds memory to any.
import type { Pod } from "../../../runtime/builtin.ts";
import type { Problem } from "../../../runtime/status.ts";
import { bytes } from "../../quantity.ts";
import { isRunning, podProblem } from "../status/availability.ts";
import type { Resize } from "../status/status.ts";
import { hasSize, isResizing, labelOf, MEMORY, type Size } from "./size.ts";

/** The size that the servers should get now. */
export interface ResizeTarget {
  /** The size that every server has in the end. */
  final: Size;
  /** Whether autoscaling is adding memory. Otherwise each server gets only what the owner asked for. */
  automatic: boolean;
  sizeOf(pod?: Pod): Size;
}

/** `ownersSize` leaves out the memory that autoscaling has yet to add to the pod. */
export function resizeTarget(
  pods: Pod[],
  { final, autoscaled }: { final: Size; autoscaled: boolean },
  ownersSize: (pod?: Pod) => Size,
): ResizeTarget {
  const automatic = autoscaled && pods.every((pod) => hasSize(pod, ownersSize(pod)));
  return { final, automatic, sizeOf: automatic ? () => final : ownersSize };
}

/**
 * Returns the replica to resize before the primary, if there is one. A replica holds all that its primary does, whatever
 * its own maxmemory. So it grows first, and shrinks last.
 */
export function replicaToResize(target: ResizeTarget, replicas: Pod[], primary?: Pod): Pod | undefined {
  if (bytes(target.final.memory.size) < bytes(primary?.metadata.annotations?.[MEMORY] ?? 0)) return;
  // Autoscaling doesn't wait for a replica that is down, which is restarted once the primary has grown.
  return replicas.find((pod) => isResizing(pod, target.sizeOf(pod)) && !(target.automatic && isDown(pod)));
}

function isDown(pod: Pod): boolean {
  return !pod.metadata.deletionTimestamp && podProblem(pod) !== undefined && !isRunning(pod, "valkey");
}

/** Returns what held the same resize back in the last reconcile. Refused growth doesn't hold the owner's size back. */
export function earlierProblem(
  { final, automatic }: ResizeTarget,
  last: Resize | undefined,
): Problem | undefined {
  return last?.to === labelOf(final) && (automatic || !last.automatic) ? last : undefined;
}
