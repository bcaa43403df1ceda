// Compares a running server with the plan, and decides whether it needs a restart.
import type { Pod, StatefulSet } from "../../../runtime/builtin.ts";
import type { Problem } from "../../../runtime/status.ts";
import { bytes } from "../../quantity.ts";
import type { AgentReport, ServerReport } from "../agent_protocol.ts";
import { persistenceOf } from "../config/configuration.ts";
import { BOOTED_VERSION, RESTARTED_AT, TEMPLATE_DIGEST } from "../names.ts";
import { pathOf } from "../security/user_errors.ts";
import type { Plan } from "../spec/plan.ts";
import { isRunning } from "../status/availability.ts";
import { applying } from "../status/reasons.ts";
import type { PendingChange, Resize } from "../status/status.ts";
import { MEMORY, sizeAnnotations, sizeIn } from "./size.ts";

const REASON_OF = { restart: "Restarting", save: "Saving", switchover: "SteppingDown", wait: "Applying" };

/** Handlers read only the action. The reason and the message are for people. */
export function nextStep(action: NonNullable<PendingChange["action"]>, message: string): PendingChange {
  return { action, reason: REASON_OF[action], message };
}

const SENDING = "sending the settings to the agent";

interface Observation {
  plan: Plan;
  workload: StatefulSet;
  pod: Pod;
  report?: AgentReport;
  /** Whether the agent has the latest files, and the directives that its server accepted are stored for the next boot. */
  inStep: boolean;
  /** This is set while a new size is waiting or being applied in place, and so must not cause a restart. */
  resize?: Resize;
  /** The digest of the pod template for which the instance has its turn in an update. */
  updatingTo?: string;
}

export function pendingChange(observation: Observation): PendingChange | undefined {
  const { plan, workload, pod, report, inStep, resize, updatingTo } = observation;
  if (pod.metadata.deletionTimestamp) {
    return { reason: "Stopping", message: `pod ${pod.metadata.name} is stopping` };
  }
  const wanted = workload.spec?.template.metadata?.annotations ?? {};
  const booted = pod.metadata.annotations ?? {};
  const size = sizeIn(wanted) ?? plan.spec.instance;
  // The data may outgrow a new size after a replica has restarted with it. Once promoted, that replica would evict keys.
  const isTooSmall = resize?.reason === "DataWouldNotFit" &&
    bytes(booted[MEMORY] ?? "") < bytes(size.memory.size);
  const facts = { [BOOTED_VERSION]: plan.version, ...(!resize || isTooSmall) && sizeAnnotations(size) };
  const changes = Object.entries(facts).filter(([fact, value]) => booted[fact] !== value);
  // A pod deleted before its StatefulSet has caught up would come back just as it was.
  if (
    workload.status?.observedGeneration !== workload.metadata.generation ||
    changes.some(([fact, value]) => wanted[fact] !== value)
  ) {
    return applying("waiting for the StatefulSet");
  }

  const server = report?.server;
  if (!server && !isRunning(pod, "valkey")) {
    const replaceable = pod.metadata.labels?.["controller-revision-hash"] !== workload.status?.updateRevision;
    if (!replaceable) return;
    return restarting(pod, "its server isn't running, and its template has changed");
  }
  const pending = server && (inStep ? server.applying : SENDING);
  if (wanted[RESTARTED_AT] && wanted[RESTARTED_AT] !== booted[RESTARTED_AT]) {
    // Persistence that is being turned on decides whether this restart keeps the data.
    return pending && !server.loading ? applying(pending) : restarting(pod, `${RESTARTED_AT} asks for it`);
  }
  if (!server) return;
  if (pending) return applying(pending);

  const refusals = Object.entries(server.refused).map(([name, why]) => `spec.configuration.${name}: ${why}`);
  if (refusals.length > 0) return { reason: "DirectiveRefused", message: refusals.join("\n") };
  if (server.tlsRefusal) {
    const message =
      `spec.tls: Valkey refused the change, and serves as before (${server.tlsRefusal}); its log says why`;
    return { reason: "CertificateRefused", message };
  }
  const causes = [...changes.map(([fact]) => fact.replace("valet.db/", "")), ...server.awaitingRestart];
  if (updatingTo === wanted[TEMPLATE_DIGEST] && hasPendingTemplate(pod, workload)) {
    causes.push("the image or pod template");
  }
  if (causes.length === 0) {
    // The condition Autoscaling reports a size that the spec didn't ask for, so that it holds up nothing else.
    return resize && !resize.automatic ? { reason: resize.reason, message: resize.message } : undefined;
  }
  // A server with replicas restarts only while another server holds the data, so its own copy needn't be safe.
  const replicated = (workload.spec?.replicas ?? 1) > 1;
  const state = replicated ? { ...server, durable: true, unsaved: false } : server;
  return restartFor(causes.join(", "), plan, pod, state);
}

/** A pod from an older release of Valet has no digest. The phase `annotateOlderPods` gives it one. */
export function hasPendingTemplate(pod: Pod, workload: StatefulSet): boolean {
  const booted = pod.metadata.annotations?.[TEMPLATE_DIGEST];
  const wanted = workload.spec?.template.metadata?.annotations?.[TEMPLATE_DIGEST];
  return Boolean(booted && wanted && booted !== wanted);
}

/** Explains why a running server doesn't have the users that Valet wrote for it. */
export function usersProblem({ unknownRules }: ServerReport, inStep: boolean): Problem | undefined {
  if (!inStep) return applying(SENDING);
  const errors = unknownRules.map(([user, rule]) =>
    `${pathOf(user)}.commands: Valkey has no ${rule.slice(1)}, so ${rule} is left out; check its spelling`
  );
  return errors.length > 0 ? { reason: "UnknownCommand", message: errors.join("\n") } : undefined;
}

function restartFor(causes: string, { spec }: Plan, pod: Pod, server: ServerReport): PendingChange {
  if (server.loading) return applying(`the change to ${causes} waits for the data to load`);
  if (!server.durable) {
    const why = persistenceOf(spec) === "None" ? "it has no persistence" : "it can't write to its volume";
    return {
      reason: "RestartWouldLoseData",
      message:
        `the change to ${causes} needs a restart, which would lose the data of ${pod.metadata.name}, since ${why}; ` +
        `revert it, or accept the loss by setting the annotation ${RESTARTED_AT} to the current time`,
    };
  }
  if (server.unsaved) return nextStep("save", `saving a snapshot before the restart for ${causes}`);
  return restarting(pod, `the change to ${causes} needs it`);
}

function restarting({ metadata }: Pod, why: string): PendingChange {
  return nextStep("restart", `restarting ${metadata.name}: ${why}`);
}
