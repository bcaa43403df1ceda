import type {
  V1Container,
  V1EnvVar,
  V1ObjectFieldSelector,
  V1PodAntiAffinity,
  V1PodSpec,
  V1PodTemplateSpec,
  V1Volume,
  V1WeightedPodAffinityTerm,
} from "@kubernetes/client-node";
import type { Pod } from "../../../runtime/builtin.ts";
import { digest } from "../../../runtime/digest.ts";
import type { Wire } from "../../../runtime/kind.ts";
import { bytes } from "../../quantity.ts";
import type { Download, Follow } from "../../valkey_backup/job_protocol.ts";
import { STORE_MOUNT, storeVolume, transfer } from "../../valkey_backup/transfer.ts";
import { resourcesFor } from "../../valkey_class/resources.ts";
import { AGENT_PORT, BUS_PORT, FILES, LEAST_GRACE_PERIOD, PATHS, VALKEY_PORT } from "../agent_protocol.ts";
import {
  AGENT_IMAGE,
  BOOTED_VERSION,
  FILE_REPAIR,
  groupSelector,
  type Names,
  RESTARTED_AT,
  serverSelector,
  STANDBY_OF,
  TEMPLATE_DIGEST,
} from "../names.ts";
import type { Plan } from "../spec/plan.ts";
import { MEMORY, resourcesOf, type Size, sizeAnnotations } from "../workload/size.ts";
import { copiedKeys, copiedToPods } from "./copied_labels.ts";
import { withEphemeralStorage } from "./ephemeral_storage.ts";
import { classContainers, HARDENED, type Platform, podMetadata, podSecurity } from "./pod_security.ts";

export interface PodInputs {
  plan: Plan;
  /** This is the plan's size, or the current one while a resize or growth is under way or waiting. */
  size: Size;
  agentImage: string;
  assignedIds?: Platform["assignedIds"];
  /** This is the template that the instance's servers have run with, if they have. */
  proven?: Wire<V1PodSpec>;
  restartedAt?: string;
  /** This is set until a bootstrap has fetched the first data. */
  restore?: Download | Follow;
}

export function podTemplate(
  names: Names,
  { plan, size, agentImage, assignedIds, proven, restartedAt, restore }: PodInputs,
): Wire<V1PodTemplateSpec> {
  const { labels, annotations } = podMetadata(names, plan);
  const copied = copiedToPods(names, plan);
  // An instance that OpenShift has let run with ids of its own may be under constraints that assign none.
  const keepsIds = assignedIds === "detected" && proven?.securityContext?.fsGroup !== undefined;
  const secured = podSecurity(plan, !keepsIds && assignedIds);
  const gracePeriod = gracePeriodOf(plan, size);
  const initContainers = [agent(agentImage, plan, gracePeriod)];
  if (restore) initContainers.unshift(restorer(agentImage, plan, restore));
  const standby = restore?.do === "follow" ? restore.from : undefined;
  const requesting = (container: Wire<V1Container>): Wire<V1Container> =>
    withEphemeralStorage(container, plan, size, proven);
  return {
    metadata: {
      labels: { ...labels, ...copied, ...groupSelector(names) },
      annotations: {
        "kubectl.kubernetes.io/default-container": "valkey",
        ...annotations,
        [BOOTED_VERSION]: plan.version,
        [AGENT_IMAGE]: agentImage,
        [TEMPLATE_DIGEST]: templateDigest(plan),
        ...copiedKeys(copied),
        ...sizeAnnotations(size),
        ...standby && { [STANDBY_OF]: digest(standby) },
        ...restartedAt && { [RESTARTED_AT]: restartedAt },
      },
    },
    spec: {
      ...secured,
      affinity: { podAntiAffinity: spread(names), ...secured.affinity },
      serviceAccountName: restore?.from?.serviceAccountName,
      terminationGracePeriodSeconds: gracePeriod,
      initContainers: [...classContainers(plan, "initContainers"), ...initContainers.map(requesting)],
      containers: [requesting(server(plan, size)), ...classContainers(plan, "containers")],
      volumes: [
        ...volumes(names, !plan.spec.instance.persistentVolumeClaim),
        ...standby ? [storeVolume(standby)] : [],
        ...plan.classPodTemplate?.spec?.volumes ?? [],
      ],
    },
  };
}

/** This covers only what users set, unlike the StatefulSet's revision, which each release of Valet changes. */
export function templateDigest(plan: Plan): string {
  return digest([
    plan.spec.podTemplate,
    plan.classPodTemplate,
    plan.image,
    plan.modules,
    ...[plan.agentResources, plan.ephemeralStorage].filter((each) => each !== undefined),
  ]);
}

/** Returns the server's image as the class named it. A registry mirror's webhook may have changed the container's own. */
export function plannedImage({ spec }: Pod): string | undefined {
  const { env } = spec?.initContainers?.find(({ name }) => name === "agent") ?? {};
  return env?.find(({ name }) => name === "VALKEY_IMAGE")?.value;
}

/**
 * Returns the seconds that a full server needs to finish an AOF rewrite and then a snapshot, at about 50 MiB a second.
 * Any server with a volume gets this time, because `persistence` can be turned on while its pod runs.
 */
function gracePeriodOf({ spec }: Plan, { memory }: Size): number {
  const gibibytes = spec.instance.persistentVolumeClaim ? Math.floor(bytes(memory.size) / 2 ** 30) : 0;
  return LEAST_GRACE_PERIOD + 30 * gibibytes;
}

/** Spreading is only preferred, so that a small cluster still runs every server. A class may replace this rule. */
function spread(names: Names): Wire<V1PodAntiAffinity> {
  const apart = (weight: number, matchLabels: Record<string, string>): Wire<V1WeightedPodAffinityTerm>[] =>
    ["kubernetes.io/hostname", "topology.kubernetes.io/zone"]
      .map((topologyKey) => ({ weight, podAffinityTerm: { topologyKey, labelSelector: { matchLabels } } }));
  return {
    preferredDuringSchedulingIgnoredDuringExecution: [
      ...apart(100, groupSelector(names)),
      ...names.shard === undefined ? [] : apart(10, serverSelector(names)),
    ],
  };
}

const DATA = { name: "data", mountPath: PATHS.data };
const MOUNTED = { name: "valet", mountPath: PATHS.mounted, readOnly: true };
const RUN = { name: "run", mountPath: PATHS.run };
export const SERVER_BASE = { ...HARDENED, volumeMounts: [RUN, DATA] };

/** A download ends before the server starts. A standby's container runs beside the server. */
export function restorer(image: string, plan: Plan, task: Download | Follow): Wire<V1Container> {
  const container = transfer(image, plan.jobResources, task, fromFields({ POD_NAME: "metadata.name" }));
  return task.do === "follow"
    ? { ...container, restartPolicy: "Always", volumeMounts: [RUN, MOUNTED, STORE_MOUNT] }
    : { ...container, volumeMounts: [DATA, MOUNTED, ...task.temporary ? [RUN] : []] };
}

function server({ image, modules, spec }: Plan, size: Size): Wire<V1Container> {
  return {
    ...SERVER_BASE,
    name: "valkey",
    image,
    // Modules must match the image, so they aren't in the boot file, which changes while a pod keeps its old image.
    command: ["valkey-server", PATHS.config, ...modules.flatMap((path) => ["--loadmodule", path])],
    ports: [
      { name: "tcp-valkey", containerPort: VALKEY_PORT, protocol: "TCP" },
      ...spec.shards ? [{ name: "tcp-bus", containerPort: BUS_PORT, protocol: "TCP" }] : [],
    ],
    resources: resourcesOf(size),
    // There is no liveness probe, since none can tell a frozen server from one that is loading or busy with a command.
    // In both cases the kernel accepts connections until its queue is full, and the agent gets no answer.
    readinessProbe: { httpGet: { path: "/ready", port: AGENT_PORT }, periodSeconds: 2, timeoutSeconds: 2 },
    lifecycle: { preStop: { httpGet: { path: "/stoppable", port: AGENT_PORT } } },
  };
}

function agent(image: string, plan: Plan, gracePeriod: number): Wire<V1Container> {
  const fields = { POD_NAME: "metadata.name", POD_UID: "metadata.uid", POD_IP: "status.podIP" };
  const alive = { httpGet: { path: "/healthz", port: AGENT_PORT }, timeoutSeconds: 5 };
  return {
    ...SERVER_BASE,
    name: "agent",
    image,
    restartPolicy: "Always",
    args: ["--permission-set=agent", "--v8-flags=--lite-mode,--single-threaded", "/app/agent.js"],
    env: [
      ...fromFields(fields),
      { name: "VALKEY_IMAGE", value: plan.image },
      { name: "GRACE_PERIOD_SECONDS", value: String(gracePeriod) },
    ],
    ports: [{ name: "tcp-agent", containerPort: AGENT_PORT, protocol: "TCP" }],
    resources: resourcesFor("agent", plan.agentResources),
    volumeMounts: [...SERVER_BASE.volumeMounts, MOUNTED],
    // The agent listens only after it has written the boot files, and the kubelet starts the server after this probe.
    startupProbe: { ...alive, periodSeconds: 1, failureThreshold: 120 },
    livenessProbe: { ...alive, periodSeconds: 20 },
  };
}

function fromFields(fields: Record<string, string>): Wire<V1EnvVar>[] {
  return Object.entries(fields).map(([name, fieldPath]) => ({
    name,
    valueFrom: { fieldRef: { apiVersion: "v1", fieldPath } },
  }));
}

export function volumes(names: Names, diskless: boolean): Wire<V1Volume>[] {
  const limit = { containerName: "valkey", resource: "limits.memory", divisor: "1" };
  const annotation = (name: string): Wire<V1ObjectFieldSelector> => ({
    apiVersion: "v1",
    fieldPath: `metadata.annotations['${name}']`,
  });
  const items = [
    { path: FILES.memoryLimit, resourceFieldRef: limit },
    { path: FILES.memorySize, fieldRef: annotation(MEMORY) },
    { path: FILES.fileRepair, fieldRef: annotation(FILE_REPAIR) },
  ];
  const sources = [
    { configMap: { name: names.config } },
    ...[names.passwords, names.users, names.tls].map((name) => ({ secret: { name } })),
    { downwardAPI: { items } },
  ];
  return [
    { name: "valet", projected: { sources, defaultMode: 0o440 } },
    { name: "run", emptyDir: { medium: "Memory", sizeLimit: "16Mi" } },
    ...diskless ? [{ name: "data", emptyDir: {} }] : [],
  ];
}
