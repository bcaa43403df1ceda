// Validates a change to a volume's size, and reports how its expansion is going.
import type { PersistentVolumeClaim } from "../../../runtime/builtin.ts";
import type { Problem } from "../../../runtime/status.ts";
import { bytes, quantity } from "../../quantity.ts";
import { directivesOf, persistenceOf } from "../config/configuration.ts";
import { maxmemoryFor, memoryValue } from "../config/directives.ts";
import type { Volume } from "../manifests/claim.ts";
import type { Plan } from "../spec/plan.ts";
import type { Spec } from "../spec/spec.ts";

const LEAST = "1Mi";
const FIELD = "spec.instance.persistentVolumeClaim.size";

/** On a claim, this is the time at which Valet last asked for a larger size. */
export const GROWING_SINCE = "valet.db/growing-since";
/** A driver that can't expand a volume in use may never say so, so an expansion gets this many minutes. */
const LONGEST_GROWTH = 10;

export function volumeErrors(
  { instance: { persistentVolumeClaim: volume } }: Spec,
  claim?: PersistentVolumeClaim,
): string[] {
  const least = leastSizeOf(claim);
  if (!volume || bytes(volume.size) >= bytes(least ?? LEAST)) return [];
  const why = least ? "would shrink the volume" : "is too little";
  return [`${FIELD}: ${volume.size} ${why}; use at least ${least ?? LEAST}`];
}

/** After a failed expansion, Kubernetes allows the request to go back down to the volume's real capacity. */
export function leastSizeOf(claim: PersistentVolumeClaim | undefined): string | undefined {
  return claim && (failureOf(claim) ? claim.status?.capacity?.storage : requestOf(claim));
}

/** A snapshot, a rewrite and a replica's full sync each write a new copy of the data before the old one goes. */
export function volumeWarnings(plan: Plan): string[] {
  const { instance: { memory, persistentVolumeClaim: volume }, replicas } = plan.spec;
  if (!volume || (replicas === 1 && persistenceOf(plan.spec) === "None")) return [];
  const configured = memoryValue(directivesOf(plan).maxmemory ?? "") || Infinity;
  const data = Math.min(maxmemoryFor(bytes(memory.size)), configured);
  if (bytes(volume.size) >= 2 * data) return [];
  const unit = data > 2 ** 29 ? 2 ** 30 : 2 ** 20;
  return [
    `${FIELD} is ${volume.size}, but ${memory.size} of memory can fill that, since a snapshot or a full sync needs room ` +
    `for two copies of the data; use at least ${quantity(Math.ceil(2 * data / unit) * unit)}`,
  ];
}

export function needsRequest(volume: Volume, claim: PersistentVolumeClaim): boolean {
  return isShort(volume, claim) && bytes(volume.size) !== bytes(requestOf(claim) ?? 0);
}

export function growthOf(volume: Volume, claim: PersistentVolumeClaim, now: number): Problem | undefined {
  if (!isShort(volume, claim)) return;
  const failure = failureOf(claim);
  if (failure) return cannotGrow(volume, claim, failure);
  const { name, annotations } = claim.metadata;
  const needsRestart = claim.status?.conditions?.some(({ type }) => type === "FileSystemResizePending");
  if (now - Date.parse(annotations?.[GROWING_SINCE] ?? "") > LONGEST_GROWTH * 60_000) {
    const mend = needsRestart
      ? "its driver grows a file system only at a restart, so run `kubectl valet restart`"
      : `see \`kubectl describe pvc ${name}\``;
    const message = `claim ${name} hasn't grown to ${volume.size} in ${LONGEST_GROWTH} minutes; ${mend}`;
    return { reason: "VolumeCannotGrow", message };
  }
  const note = needsRestart ? "; if that lasts, its driver grows a file system only at a restart" : "";
  return { reason: "VolumeGrowing", message: `claim ${name} is growing to ${volume.size}${note}` };
}

export function cannotGrow({ size }: Volume, claim: PersistentVolumeClaim, why: string): Problem {
  const capacity = claim.status?.capacity?.storage;
  const message = `${FIELD}: the volume can't grow to ${size} (${why}); mend that, or go back to ${capacity}`;
  return { reason: "VolumeCannotGrow", message };
}

function isShort({ size }: Volume, { status }: PersistentVolumeClaim): boolean {
  return status?.phase === "Bound" && bytes(status.capacity?.storage ?? 0) < bytes(size);
}

function requestOf({ spec }: PersistentVolumeClaim): string | undefined {
  return spec?.resources?.requests?.storage;
}

function failureOf({ status }: PersistentVolumeClaim): string | undefined {
  const state = status?.allocatedResourceStatuses?.storage;
  const error = status?.conditions?.find(({ type }) => type.endsWith("ResizeError"));
  return error ? error.message ?? error.type : state?.endsWith("Infeasible") ? state : undefined;
}
