// Validates an instance against its class. The webhook and the controller share this, so they can't disagree.
import type { PersistentVolumeClaim } from "../../../runtime/builtin.ts";
import { digest } from "../../../runtime/digest.ts";
import { podMetadataErrors } from "../../pod_metadata.ts";
import { LARGEST_SPEC, TOO_LARGE } from "../../schema.ts";
import { selects } from "../../selector.ts";
import { backupErrors } from "../../valkey_backup/schedule.ts";
import { type DefaultedClass, withDefaults } from "../../valkey_class/defaults.ts";
import { pinned, violationsOf, withoutHashes } from "../../valkey_class/requirements.ts";
import type { Identity } from "../../valkey_class/rule_variables.ts";
import { isNewViolation } from "../../valkey_class/violation.ts";
import type { ClassSpec } from "../../valkey_class/spec.ts";
import { classErrors } from "../../valkey_class/validate.ts";
import { shardErrors } from "../cluster/validate.ts";
import { configurationErrors, configurationWarnings, persistenceOf } from "../config/configuration.ts";
import { restrictionErrors } from "../security/network_policy.ts";
import { isOpen, userErrors } from "../security/user_errors.ts";
import type { ChosenSizes } from "../status/status.ts";
import { stopErrors } from "../workload/stop.ts";
import { volumeErrors, volumeWarnings } from "../workload/volume.ts";
import { windowErrors } from "../workload/window.ts";
import { autoscalingWarnings, sizesInForce, withSizes } from "./autoscaled.ts";
import { bootstrapErrors, pendingOf } from "./bootstrap.ts";
import { Plan } from "./plan.ts";
import type { Spec } from "./spec.ts";
import { isBefore, LEAST_MAJOR } from "./version.ts";

export interface Inputs extends Identity {
  spec: Spec;
  valkeyClass?: { spec: ClassSpec };
  claim?: PersistentVolumeClaim;
  last?: Plan;
  /** The instance before this edit, with its pinned values. By default, that is the last plan. */
  before?: { spec: Spec; labels?: Identity["labels"] };
  /** The sizes that the status has from autoscaling. */
  chosen?: ChosenSizes;
  /** The version that the primary reports. */
  running?: string;
  /** Without these, the class's namespaceSelector isn't checked. */
  namespaceLabels?: Record<string, string>;
  isRestored?: boolean;
}

interface Verdict {
  errors: string[];
  plan?: Plan;
  /** The requirements of the class that the instance may go on violating. */
  violations?: string[];
  /** What admission shows to the author of a valid spec. */
  warnings?: string[];
}

/** Returns every error in the spec, or else its plan. A violation of the class is an error only if it is new. */
export function validateSpec(inputs: Inputs): Verdict {
  const { name, valkeyClass, claim, last, running, chosen } = inputs;
  const autoscaled = sizesInForce(inputs.spec, [chosen, last?.autoscaled], claim);
  const spec = withSizes(inputs.spec, autoscaled);
  if (JSON.stringify(spec).length > LARGEST_SPEC) return { errors: [TOO_LARGE] };
  const className = spec.valkeyClassName;
  const offer = valkeyClass && withDefaults(valkeyClass.spec);
  const before = inputs.before ??
    (last &&
      {
        spec: { ...last.spec, ...pinned(last, undefined, undefined) },
        labels: last.labels ?? inputs.labels,
      });
  const own = [
    ...volumeErrors(spec, claim),
    ...configurationErrors(spec.configuration, { spec }),
    ...userErrors(name, spec),
    ...podMetadataErrors(spec.podTemplate?.metadata),
    ...restrictionErrors(spec.networkPolicy),
    ...backupErrors(spec),
    ...bootstrapErrors(spec),
    ...windowErrors(spec.updates?.window),
    ...stopErrors(spec, before?.spec),
  ];
  if (!offer || classErrors(offer).length > 0) {
    const error = offer
      ? `class "${className}" is invalid; its administrator will find why in \`kubectl describe valkeyclass ${className}\``
      : `there is no class "${className}"; use one from \`kubectl get valkeyclasses\``;
    return { errors: [`spec.valkeyClassName: ${error}`, ...own] };
  }

  const plan = { ...planOf({ ...inputs, spec }, offer), ...autoscaled && { autoscaled } };
  const accepted = before?.spec.valkeyClassName === className ? before : undefined;
  const all = violationsOf(inputs, { ...spec, ...pinned(spec, last, offer) }, offer, inputs.isRestored);
  const old = accepted && all.length > 0
    ? violationsOf({ ...inputs, labels: accepted.labels }, accepted.spec, offer)
    : [];
  const errors = [
    ...accepted ? [] : namespaceErrors(inputs, offer),
    ...downgradeErrors(plan, running),
    ...all.filter((each) => !each.isWarning && isNewViolation(each, old)).map(({ message }) => message),
    ...own,
    ...exposureErrors(plan),
    ...importErrors(plan),
    ...shardErrors(name, plan),
  ];
  if (errors.length > 0) return { errors };
  const violations = all.map(({ message }) => message);
  const warnings = [
    ...violations,
    ...versionWarnings(plan),
    ...configurationWarnings(plan),
    ...volumeWarnings(plan),
    ...autoscalingWarnings(plan),
    ...windowWarnings(spec, offer),
  ];
  return { errors, plan, violations, warnings };
}

function planOf({ spec, last, labels = {} }: Inputs, offer: DefaultedClass): Plan {
  const { version, defaultUser } = pinned(spec, last, offer);
  // An instance keeps the image of a version that its class has withdrawn.
  const { image = "", modules } = offer.versions.find(({ name }) => name === version) ?? last ?? {};
  const { agent, jobs, ephemeralStorage, copyLabels } = offer;
  // A class that sets none of these keeps the revision that an earlier release gave it.
  const added = [agent, jobs, ephemeralStorage].filter((each) => each !== undefined);
  return Plan.parse({
    spec: withoutHashes(spec),
    version,
    image,
    modules,
    defaultUser,
    bootstrap: pendingOf(spec, last),
    labels: offer.validations?.some(({ rule }) => rule.includes("labels")) ? labels : undefined,
    copiedLabels: copyLabels &&
      Object.fromEntries(Object.entries(labels).filter(([key]) => copyLabels.includes(key))),
    classRevision: digest([offer.versions, offer.configuration, offer.podTemplate, ...added]),
    classConfiguration: offer.configuration,
    classPodTemplate: offer.podTemplate,
    ephemeralStorage,
    agentResources: agent?.resources,
    jobResources: jobs?.resources,
  });
}

function namespaceErrors(
  { spec, namespace, namespaceLabels }: Inputs,
  { namespaceSelector }: ClassSpec,
): string[] {
  if (!namespaceSelector || !namespaceLabels || selects(namespaceSelector, namespaceLabels)) return [];
  return [
    `spec.valkeyClassName: class "${spec.valkeyClassName}" is only for namespaces that match ${
      JSON.stringify(namespaceSelector)
    }, ` +
    `and ${namespace} doesn't; use another class, or ask its administrator`,
  ];
}

function windowWarnings({ updates, valkeyClassName }: Spec, offer: ClassSpec): string[] {
  if (!updates?.window || (offer.updates?.policy ?? "Manual") !== "Manual") return [];
  return [`spec.updates.window has no effect, since class "${valkeyClassName}" leaves restarts to you`];
}

/** An older major version can't read a newer one's snapshots, whether from a volume or in a replica's full sync. */
function downgradeErrors({ spec, version }: Plan, running: string = ""): string[] {
  const keepsData = spec.replicas > 1 || spec.restartStrategy === "Surge" || persistenceOf(spec) !== "None";
  const present = parseInt(running);
  if (!keepsData || !isBefore(version, present)) return [];
  return [
    `spec.version: ${version} can't read the data that ${running} has written; stay on ${present}, or create a new instance`,
  ];
}

/** An old version is only a warning, since a class may give any name to any image. */
function versionWarnings({ version, spec }: Plan): string[] {
  if (!isBefore(version, LEAST_MAJOR)) return [];
  return [
    `spec.version is ${version}, and no Valkey before ${LEAST_MAJOR}.0 can start; ` +
    `use a later one, unless class "${spec.valkeyClassName}" gives that name to a newer image`,
  ];
}

function importErrors({ bootstrap, version }: Plan): string[] {
  if (!bootstrap?.server || !isBefore(version, 8, 1)) return [];
  return [`spec.version: ${version} can't import from a running server; use 8.1 or later`];
}

function exposureErrors(plan: Plan): string[] {
  const { type } = plan.spec.service;
  if (type === "ClusterIP" || !isOpen(plan)) return [];
  return [
    `spec.service.type: ${type} would let clients outside the cluster in with no password; ` +
    "use ClusterIP, or set spec.defaultUser to Closed",
  ];
}
