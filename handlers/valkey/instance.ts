// What the Valkey handlers share about an instance: its plan, and which children are its own.
import { IN_PROGRESS, isDown } from "../../resources/valkey/conditions.ts";
import { persistenceOf } from "../../resources/valkey/configuration.ts";
import type { Valkey } from "../../resources/valkey/kind.ts";
import { INSTANCE_LABEL, namesOf } from "../../resources/valkey/names.ts";
import { lastPlan, type Plan } from "../../resources/valkey/plan.ts";
import { onlyClassChanged, review } from "../../resources/valkey/review.ts";
import { recordIn, type RoleRecord, stampOf } from "../../resources/valkey/roles/record.ts";
import { type ShardRecord, shardRecordIn } from "../../resources/valkey/shards/record.ts";
import type { Spec } from "../../resources/valkey/spec.ts";
import { ValkeyClass } from "../../resources/valkey_class/kind.ts";
import type { Kind } from "../../runtime/kind.ts";
import {
  ConfigMap,
  type Context,
  type KubeObject,
  PersistentVolumeClaim,
  type Problem,
  StatefulSet,
} from "../../runtime/mod.ts";

export const ITS_CLASS = { kind: ValkeyClass, name: ({ spec }: Valkey): string => spec.valkeyClassName };

interface Reviewed {
  faults: string[];
  /** What the spec and the class ask for now, if that is valid. */
  proposed?: Plan;
  last?: Plan;
  /** The one to follow. An instance that has never been valid has none. */
  plan?: Plan;
}

export async function reviewed(ctx: Context<Valkey>): Promise<Reviewed> {
  const { metadata: { name }, spec, status } = ctx.object;
  const names = namesOf(ctx.object);
  const valkeyClass = await ctx.get(ValkeyClass, spec.valkeyClassName);
  const config = await carrier(ctx, ConfigMap, names.config);
  const workload = await carrier(ctx, StatefulSet, names.workload);
  const [claim, running] = [ctx.child(PersistentVolumeClaim, names.claim(0)), status?.version];
  const { faults, plan: proposed, last } = remembered(
    spec,
    [valkeyClass, config, workload, claim, running],
    () => {
      const last = lastPlan(config, workload);
      return { ...review({ name, spec, valkeyClass, claim, running, last }), last };
    },
  );
  const waits = proposed && onlyClassChanged(proposed, last) && status?.classChange !== "Applying" &&
    !isDown(status);
  const plan = waits ? last : proposed ?? last;
  return {
    faults,
    proposed,
    last,
    plan: plan?.bootstrap && hasHadPrimary(ctx, plan) ? { ...plan, bootstrap: undefined } : plan,
  };
}

/** The children that the API server has said don't exist. A spec is a new object after each write to its instance. */
const absent = new WeakMap<Spec, Set<string>>();

/** Not from the cache alone, which loses sight of a child along with its labels. But a new instance asks only once. */
async function carrier<Child extends KubeObject>(
  ctx: Context<Valkey>,
  kind: Kind<Child>,
  name: string,
): Promise<Child | undefined> {
  const { spec } = ctx.object;
  const child = absent.get(spec)?.has(name) ? ctx.child(kind, name) : await ctx.get(kind, name);
  if (child) absent.get(spec)?.delete(name);
  else absent.getOrInsert(spec, new Set()).add(name);
  return own(ctx, child);
}

type Review = ReturnType<typeof review> & { last?: Plan };

/** More than there are passes at a time. */
const REMEMBERED = 64;
const reviews = new Map<object, { inputs: unknown[]; review: Review }>();

/** Most phases of a pass ask, and a cached object is replaced whenever it changes. */
function remembered(spec: object, inputs: unknown[], work: () => Review): Review {
  const known = reviews.get(spec);
  if (known?.inputs.every((input, index) => input === inputs[index])) return known.review;
  if (reviews.size >= REMEMBERED) reviews.delete(reviews.keys().next().value!);
  const review = work();
  reviews.set(spec, { inputs, review });
  return review;
}

export function recordOf(ctx: Context<Valkey>): RoleRecord | undefined {
  return recordIn(own(ctx, ctx.child(ConfigMap, namesOf(ctx.object).roles)));
}

export function shardRecordOf(ctx: Context<Valkey>): ShardRecord | undefined {
  return shardRecordIn(own(ctx, ctx.child(ConfigMap, namesOf(ctx.object).roles)));
}

/** From then on its data is its clients', and a bootstrap leaves the plan for good. */
function hasHadPrimary(ctx: Context<Valkey>, { spec }: Plan): boolean {
  const claims = persistenceOf(spec) === "None" ? [] : ctx.children(PersistentVolumeClaim);
  return (recordOf(ctx) ?? shardRecordOf(ctx)) !== undefined ||
    claims.some((claim) => !claim.metadata.deletionTimestamp && stampOf(own(ctx, claim)));
}

/** Retain is honoured even from a spec that is otherwise invalid, and even with no plan at all. */
export function retains({ spec }: Valkey, plan: Plan | undefined): boolean {
  const [planned, asked] = [plan?.spec, spec].map((each) => each?.instance.persistentVolumeClaim);
  return asked !== undefined && (planned?.whenDeleted !== "Delete" || asked.whenDeleted !== "Delete");
}

/** Leaves a Warning for a problem that is new, and that won't pass by itself. */
export async function announce(
  ctx: Context<Valkey>,
  problem: Problem | undefined,
  before: Problem | undefined,
): Promise<void> {
  if (!problem || problem.reason === before?.reason || IN_PROGRESS.includes(problem.reason)) return;
  await ctx.event("Warning", problem.reason, problem.message);
}

/** A deleted instance's children linger for a moment, and mean nothing to a new one with its name. */
export function own<Child extends KubeObject>(
  ctx: Context<Valkey>,
  child: Child | undefined,
): Child | undefined {
  const { ownerReferences: owners, labels } = child?.metadata ?? {};
  const { name, uid } = ctx.object.metadata;
  return (owners ? owners.some((owner) => owner.uid === uid) : labels?.[INSTANCE_LABEL] === name)
    ? child
    : undefined;
}
