// The plan that an instance follows, from its spec, its class and its last valid plan.
import { conform } from "../../../resources/schema_errors.ts";
import { Valkey } from "../../../resources/valkey/kind.ts";
import { ADMITTED, namesOf, RESTORED } from "../../../resources/valkey/names.ts";
import { needsTurn } from "../../../resources/valkey/spec/class_change.ts";
import {
  recordedDefaults,
  unwrittenDefaults,
  withClassDefaults,
} from "../../../resources/valkey/spec/defaults.ts";
import { lastPlan, type Plan } from "../../../resources/valkey/spec/plan.ts";
import type { Spec } from "../../../resources/valkey/spec/spec.ts";
import { type Inputs, validateSpec } from "../../../resources/valkey/spec/validate.ts";
import { withoutSurge, withSurge } from "../../../resources/valkey/workload/surge.ts";
import { ValkeyClass } from "../../../resources/valkey_class/kind.ts";
import { classErrors } from "../../../resources/valkey_class/validate.ts";
import type { Kind } from "../../../runtime/kind.ts";
import {
  ConfigMap,
  type Context,
  type KubeObject,
  Namespace,
  PersistentVolumeClaim,
  StatefulSet,
} from "../../../runtime/mod.ts";
import { own } from "./children.ts";

export interface Plans {
  /** What is wrong with the spec. */
  errors: string[];
  /** The requirements of its class that the instance violates, and may go on violating. */
  violations?: string[];
  /** The class's defaults, as JSON, while a new instance has yet to take them. It has no plan until it has. */
  untakenDefaults?: string;
  /** What the spec and the class ask for now, if that is valid. */
  proposed?: Plan;
  /** The plan that is stored with the instance's children. */
  last?: Plan;
  /** The plan to follow: the proposed one, unless it is invalid or waits for its turn in a change of the class. */
  plan?: Plan;
}

/** This is more than the number of passes that run at a time. */
const MOST_CACHED = 64;
/** Most phases of a pass ask for the plans. A cached object is replaced when it changes, so inputs compare by identity. */
const cached = new Map<Spec, { inputs: unknown[]; plans: Plans }>();

export async function plansOf(ctx: Context<Valkey>): Promise<Plans> {
  const { metadata, spec, status } = ctx.object;
  const names = namesOf(ctx.object);
  const valkeyClass = await ctx.get(ValkeyClass, spec.valkeyClassName);
  const config = await ownChild(ctx, ConfigMap, names.config);
  const workload = await ownChild(ctx, StatefulSet, names.workload);
  const claim = ctx.child(PersistentVolumeClaim, names.claim(0));
  const namespace = valkeyClass?.spec.namespaceSelector && await ctx.get(Namespace, metadata.namespace!);

  const inputs = [valkeyClass, config, workload, claim, namespace, status?.version, status?.autoscaling];
  if (!cached.get(spec)?.inputs.every((input, index) => input === inputs[index])) {
    if (cached.size >= MOST_CACHED) cached.delete(cached.keys().next().value!);
    const stored = lastPlan(config, workload);
    const last = stored && withoutSurge(stored);
    const plans = judge(ctx.object, {
      valkeyClass,
      claim,
      last,
      namespaceLabels: namespace?.metadata.labels,
    });
    cached.set(spec, { inputs, plans: { ...plans, last } });
  }
  const { plans, plans: { proposed, last } } = cached.get(spec)!;
  const waits = status?.classChange !== "Applying" && needsTurn(proposed, last, status);
  // An instance that waits for its turn still grows.
  const plan = waits
    ? { ...last!, spec: proposed!.spec, autoscaled: proposed!.autoscaled }
    : proposed ?? last;
  return { ...plans, plan: plan && withSurge(plan, status?.surge) };
}

function judge(
  valkey: Valkey,
  found: Pick<Inputs, "valkeyClass" | "claim" | "last" | "namespaceLabels">,
): Plans {
  const { metadata: { name, namespace, labels, annotations = {} }, spec, status } = valkey;
  // Where no webhook has written the class's defaults into the spec, the API server hasn't checked the two together.
  const defaults = unwrittenDefaults(valkey);
  const malformed = Object.keys(defaults ?? {}).length > 0
    ? conform(Valkey, { metadata: { name }, spec: withClassDefaults(spec, defaults) }).errors
    : [];
  if (malformed.length > 0) return { errors: malformed };

  const offered = found.valkeyClass?.spec;
  const isNew = !found.last && !annotations[ADMITTED] && !recordedDefaults(valkey);
  if (isNew && offered?.defaults && classErrors(offered).length === 0) {
    return { errors: [], untakenDefaults: JSON.stringify(offered.defaults) };
  }
  const facts = {
    running: status?.version,
    chosen: status?.autoscaling,
    isRestored: annotations[RESTORED] === "true",
  };
  const { errors, violations, plan } = validateSpec({ name, namespace, labels, spec, ...found, ...facts });
  return { errors, violations, proposed: plan };
}

/** The children that the API server has said don't exist. A spec is a new object after each write to its instance. */
const absent = new WeakMap<Spec, Set<string>>();

/** Asks the API server too, since the cache loses a child whose labels were removed. A new instance asks only once. */
async function ownChild<Child extends KubeObject>(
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
