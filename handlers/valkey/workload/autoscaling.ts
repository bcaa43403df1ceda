import { bytes } from "../../../resources/quantity.ts";
import { Valkey } from "../../../resources/valkey/kind.ts";
import type { Plan } from "../../../resources/valkey/spec/plan.ts";
import { isTransient } from "../../../resources/valkey/status/reasons.ts";
import type { Status, Usage } from "../../../resources/valkey/status/status.ts";
import {
  type Field,
  memoryToKeep,
  neededMemory,
  neededVolume,
  nextSize,
  type Trend,
} from "../../../resources/valkey/workload/autoscaling.ts";
import { withDefaults } from "../../../resources/valkey_class/defaults.ts";
import { ValkeyClass } from "../../../resources/valkey_class/kind.ts";
import { type Context, phase, type Problem, reconcile, timer } from "../../../runtime/mod.ts";
import { WORKLOAD } from "../instance/children.ts";
import { Instance } from "../instance/instance.ts";
import { warnOfNew } from "../status/events.ts";
import type Observation from "../status/observation.ts";

const when = ({ spec, status }: Valkey): boolean => Boolean(spec.autoscaling ?? status?.autoscaling);
/** In milliseconds. A figure that hasn't moved for this long isn't growing, whatever it did before. */
const STALE = 60_000;

export default class Autoscaling {
  /** This holds the latest usage of each instance's memory and volume. A new leader has none, and so assumes no growth. */
  readonly #samples = new Map<string, Trend & { at: number }>();

  /** Puts a larger size in the status. The plan takes it from there, and `resize` and `grow` apply it. */
  @reconcile(Valkey, { when, with: Instance, watches: WORKLOAD, needs: [phase<Observation>("observe")] })
  async autoscale(ctx: Context<Valkey>, instance: Instance): Promise<Pick<Status, "autoscaling">> {
    const { plan, errors } = instance;
    const { metadata, spec, status = {} } = ctx.object;
    const valkeyClass = await ctx.get(ValkeyClass, spec.valkeyClassName);
    const sizes = { ...plan.autoscaled };
    const problems = [refusalOf(status, plan)];
    for (const [field, need] of this.#needs(ctx, instance)) {
      const next = valkeyClass && errors.length === 0
        ? nextSize(field, need, plan.spec, metadata, withDefaults(valkeyClass.spec))
        : {
          reason: "InvalidSpec",
          message: `the ${field} is filling up, and can't grow while the spec is invalid`,
        };
      if (typeof next !== "string") problems.push(next);
      else {
        sizes[field] = next;
        await ctx.event(
          "Normal",
          "Autoscaled",
          `raising the ${field} to ${next}, since it is ${status.usage?.[field]?.percent}% full`,
        );
        ctx.wake();
      }
    }
    const problem = problems.find(Boolean);
    await warnOfNew(ctx, problem, status.autoscaling?.problem);
    return { autoscaling: plan.spec.autoscaling || plan.autoscaled ? { ...sizes, problem } : undefined };
  }

  /** No watch sees a quota rise, so a refused resize is tried again. */
  @timer(Valkey, {
    every: "30s",
    when: ({ status }) => status?.autoscaling?.problem?.reason === "NoRoomToResize",
  })
  retryResize(ctx: Context<Valkey>): void {
    ctx.wake();
  }

  /** A size takes its next step only once its last one has been applied. */
  #needs(
    { object: { metadata, status = {} } }: Context<Valkey>,
    { plan: { spec }, topology }: Instance,
  ): [Field, number][] {
    const { autoscaling = {}, instance: { memory, persistentVolumeClaim: claim } } = spec;
    // A server that loads its data fills up at a rate that says nothing about its clients.
    const isLoading = status.servers?.some(({ role, unavailable }) =>
      role === "primary" && unavailable?.reason === "Loading"
    );
    const [memoryUsage, volumeUsage] = (["memory", "volume"] as const).map((field) =>
      this.#trend(`${metadata.uid} ${field}`, isLoading ? undefined : status.usage?.[field])
    );
    const size = bytes(memory.size);
    const needs = {
      memory: autoscaling.memory &&
        (status.resize
          ? memoryToKeep(size, status.resize, topology.pods())
          : memoryUsage && neededMemory(size, memoryUsage)),
      volume: autoscaling.volume && claim && volumeUsage && !status.volume?.problem &&
        neededVolume(bytes(status.volume?.capacity ?? claim.size), volumeUsage, memoryUsage?.usedBytes ?? 0),
    };
    return Object.entries(needs).filter((entry): entry is [Field, number] => Boolean(entry[1]));
  }

  #trend(key: string, usage: Usage | undefined): Trend | undefined {
    const at = performance.now();
    for (const [other, sample] of this.#samples) if (at - sample.at > STALE) this.#samples.delete(other);
    const last = this.#samples.get(key);
    if (!usage) return void this.#samples.delete(key);
    if (last?.usedBytes === usage.usedBytes) return { ...usage, rate: last.rate };
    const rate = last ? 1000 * (usage.usedBytes - last.usedBytes) / Math.max(at - last.at, 1000) : 0;
    this.#samples.set(key, { ...usage, rate, at });
    return { ...usage, rate };
  }
}

function refusalOf({ resize, volume }: Partial<Status>, { autoscaled }: Plan): Problem | undefined {
  const refusal = [resize?.automatic ? resize : undefined, autoscaled?.volume ? volume?.problem : undefined]
    .find((problem) => problem && !isTransient(problem));
  return refusal && { reason: refusal.reason, message: refusal.message };
}
