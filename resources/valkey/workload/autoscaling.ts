// Decides when an instance's memory or volume should grow, and to what size.
import type { Pod } from "../../../runtime/builtin.ts";
import type { Problem } from "../../../runtime/status.ts";
import { bytes, quantity } from "../../quantity.ts";
import type { DefaultedClass } from "../../valkey_class/defaults.ts";
import { violationsOf } from "../../valkey_class/requirements.ts";
import type { Identity } from "../../valkey_class/rule_variables.ts";
import { memoryRange, policyFor } from "../../valkey_class/sizing.ts";
import { isNewViolation } from "../../valkey_class/violation.ts";
import { maxmemoryFor } from "../config/directives.ts";
import { withSizes } from "../spec/autoscaled.ts";
import type { Plan } from "../spec/plan.ts";
import type { Spec } from "../spec/spec.ts";
import type { ChosenSizes, Usage } from "../status/status.ts";
import { MEMORY, type Size } from "./size.ts";

/** A size grows once what it will soon hold passes the first share of it, and grows until that is the second share. */
const SHARES = { memory: [0.8, 0.72], volume: [0.75, 0.5] } as const;
/** "Soon" is about as many seconds as the growth takes. A disk is slower, and some may grow only every few hours. */
const HORIZONS = { memory: 10, volume: 120 };
const MEBIBYTE = 2 ** 20;
/** If the class forbids a size, at most this many smaller ones are tried. */
const TRIES = 32;

export type Field = keyof ChosenSizes;

/** `rate` is in bytes a second. */
export interface Trend extends Usage {
  rate: number;
}

/** Returns the memory size that the data will soon need, if that is more than it has. */
export function neededMemory(size: number, memory: Trend): number | undefined {
  // A maxmemory that the size doesn't set is the owner's own, or is yet to follow the last step.
  if (memory.limitBytes !== maxmemoryFor(size)) return;
  return needed("memory", size, memory, 0);
}

/**
 * Returns the memory that the pods have, if the data is too large for the smaller `size`. Growth goes on from there if
 * the field was removed and put back, or the owner's size is too small.
 */
export function memoryToKeep(size: number, resize: Problem, pods: Pod[]): number | undefined {
  if (resize.reason !== "DataWouldNotFit") return;
  const present = Math.max(...pods.map((pod) => bytes(pod.metadata.annotations?.[MEMORY] ?? 0)));
  return present > size ? present : undefined;
}

/**
 * Returns the plan's size, less the memory that autoscaling has yet to add to a pod of the size `had`. A node or a quota
 * may refuse that growth. So the owner's own change goes ahead of it, and the pod template takes it only after the primary.
 */
export function withoutGrowth(
  { spec: { instance }, autoscaled }: Plan,
  had: Size | undefined,
  ownMemory: number,
): Size {
  if (!autoscaled?.memory || !had) return instance;
  const size = Math.min(bytes(instance.memory.size), Math.max(bytes(had.memory.size), ownMemory));
  return { cpu: instance.cpu, memory: { size: quantity(size) } };
}

/** A rewrite or a full sync writes a copy of the data beside the files, and the data's size in memory bounds that. */
export function neededVolume(size: number, volume: Trend, dataBytes: number): number | undefined {
  // A file system that is much larger than its claim is a node's own disk, which no request can grow.
  if (volume.limitBytes > 1.5 * size) return;
  // One that is much smaller was measured before the last step, which must not be taken again.
  if (volume.limitBytes < 0.8 * size) return;
  return needed("volume", size, volume, dataBytes);
}

function needed(
  field: Field,
  size: number,
  { usedBytes, limitBytes, rate }: Trend,
  reserve: number,
): number | undefined {
  const [trigger, aim] = SHARES[field];
  // A burst says little about the next minutes, so the rate counts for no more than half of what is in use.
  const soon = usedBytes + Math.min(Math.max(rate, 0) * HORIZONS[field], usedBytes / 2) + reserve;
  return soon >= trigger * limitBytes ? size * soon / (aim * limitBytes) : undefined;
}

/** Returns the size nearest to the need that `max` and the class allow, or why there is none above the present one. */
export function nextSize(
  field: Field,
  need: number,
  spec: Spec,
  identity: Identity,
  offer: DefaultedClass,
): string | Problem {
  const { memory, cpu, persistentVolumeClaim } = spec.instance;
  const size = bytes(field === "memory" ? memory.size : persistentVolumeClaim!.size);
  const range = field === "memory" ? memoryRange(policyFor(cpu.cores, offer.sizingPolicies)) : undefined;
  const step = range && range.step > 1 ? range.step : need > 2 ** 32 ? 2 ** 30 / 4 : 8 * MEBIBYTE;
  const max = bytes(spec.autoscaling![field]!.max);
  const most = Math.min(max - max % (range?.step ?? 1), range?.most ?? Infinity);
  const old = violationsOf(identity, spec, offer);
  let obstacle = size + (range?.step ?? 1) > max
    ? `raise spec.autoscaling.${field}.max, which is ${quantity(max)}`
    : `class "${spec.valkeyClassName}" allows no more`;
  let next = Math.min(Math.ceil(need / step) * step, most);
  for (let tries = 0; next > size && tries < TRIES; tries++, next = (Math.ceil(next / step) - 1) * step) {
    const added = violationsOf(identity, withSizes(spec, { [field]: quantity(next) }), offer)
      .find((each) => !each.isWarning && isNewViolation(each, old));
    if (!added) return quantity(next);
    obstacle = `a larger size ${added.message.replace(/^spec: /, "")}`;
  }
  return {
    reason: "AtMaximum",
    message: `the ${field} is filling up, and can't grow past ${quantity(size)}; ${obstacle}`,
  };
}
