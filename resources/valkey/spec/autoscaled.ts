// Puts the sizes that autoscaling chose in place of the owner's, for the plan. The spec itself is never written.
import type { PersistentVolumeClaim } from "../../../runtime/builtin.ts";
import { bytes, quantity } from "../../quantity.ts";
import { directivesOf } from "../config/configuration.ts";
import type { ChosenSizes } from "../status/status.ts";
import { leastSizeOf } from "../workload/volume.ts";
import type { Plan } from "./plan.ts";
import type { Spec } from "./spec.ts";

/**
 * Returns the sizes that are still in force, of those in `known`. One ends once the owner asks for as much. The memory
 * also ends with its field, but a volume that has grown can't go back.
 */
export function sizesInForce(
  { autoscaling, instance }: Spec,
  known: (ChosenSizes | undefined)[],
  claim?: PersistentVolumeClaim,
): ChosenSizes | undefined {
  const chosen = (field: keyof ChosenSizes): number =>
    Math.max(0, ...known.map((each) => bytes(each?.[field] ?? 0) || 0));
  const allowed = (field: keyof ChosenSizes): number =>
    Math.min(chosen(field), bytes(autoscaling?.[field]?.max ?? 0));
  const above = (size: number, own: string | number = Infinity): string | undefined =>
    size > bytes(own) ? quantity(size) : undefined;
  // The claim is absent while its server is rebuilt, and the new one must be as large.
  const grown = autoscaling?.volume || chosen("volume") ? bytes(leastSizeOf(claim) ?? chosen("volume")) : 0;
  const memory = above(allowed("memory"), instance.memory.size);
  const volume = above(Math.max(allowed("volume"), grown), instance.persistentVolumeClaim?.size);
  return memory || volume ? { memory, volume } : undefined;
}

export function withSizes(spec: Spec, { memory, volume }: ChosenSizes = {}): Spec {
  const { persistentVolumeClaim: claim } = spec.instance;
  return {
    ...spec,
    instance: {
      ...spec.instance,
      ...memory && { memory: { size: memory } },
      ...volume && claim && { persistentVolumeClaim: { ...claim, size: volume } },
    },
  };
}

/** These are warnings and not errors, so that an emergency resize past `max` goes through. */
export function autoscalingWarnings(plan: Plan): string[] {
  const { autoscaling = {}, instance } = plan.spec;
  const sizes = { memory: instance.memory.size, volume: instance.persistentVolumeClaim?.size ?? 0 };
  return [
    ...(["memory", "volume"] as const).filter((field) =>
      bytes(autoscaling[field]?.max ?? Infinity) <= bytes(sizes[field])
    )
      .map((field) => `spec.autoscaling.${field}.max leaves no room to grow from ${sizes[field]}; raise it`),
    ...autoscaling.memory && directivesOf(plan).maxmemory
      ? ["spec.autoscaling.memory has no effect while the directive maxmemory is set; remove one of them"]
      : [],
  ];
}
