// A CEL rule sees `name`, `metadata`, and each field of the spec with its default. Sizes are in bytes, and durations in seconds.
import { isRecord } from "../../runtime/digest.ts";
import type { Metadata } from "../../runtime/kind.ts";
import { bytes, durationOf } from "../quantity.ts";
import { directivesOf, persistenceOf } from "../valkey/config/configuration.ts";
import type { Directives } from "../valkey/agent_protocol.ts";
import { aliasesOf } from "../valkey/config/directives.ts";
import type { Plan } from "../valkey/spec/plan.ts";
import { isOpen } from "../valkey/security/user_errors.ts";

const TEXTS = "map<string, string>";

export const VARIABLES = {
  name: "string",
  metadata: { name: "string", namespace: "string", labels: TEXTS },
  valkeyClassName: "string",
  version: "string",
  replicas: "int",
  shards: "int",
  failover: "string",
  instance: {
    cpu: { cores: "int", coreFraction: "int" },
    memory: { size: "int" },
    persistentVolumeClaim: {
      size: "int",
      storageClassName: "string",
      accessMode: "string",
      whenDeleted: "string",
    },
  },
  autoscaling: "map<string, dyn>",
  persistence: "string",
  configuration: TEXTS,
  defaultUser: "string",
  users: "list<dyn>",
  passwordOverlap: "int",
  tls: "map<string, dyn>",
  service: {
    type: "string",
    annotations: TEXTS,
    loadBalancerSourceRanges: "list<string>",
    loadBalancerClass: "string",
    externalTrafficPolicy: "string",
  },
  podTemplate: { metadata: { labels: TEXTS, annotations: TEXTS } },
  networkPolicy: "map<string, dyn>",
  updates: "map<string, dyn>",
  restartStrategy: "string",
  stopped: "bool",
  discardDataWhenStopped: "bool",
  deletionProtection: "bool",
  backup: "map<string, dyn>",
  bootstrap: "map<string, dyn>",
};

export type Identity = Pick<Metadata, "name" | "namespace" | "labels">;
/** The fields of a plan that a class's requirements look at. */
type Choices = Pick<Plan, "spec" | "version" | "defaultUser" | "classConfiguration">;

export function variablesOf(
  { name, namespace = "", labels = {} }: Identity,
  plan: Choices,
): Record<keyof typeof VARIABLES, unknown> {
  const { spec, version } = plan;
  const { cpu, memory, persistentVolumeClaim: volume } = spec.instance;
  return {
    name,
    metadata: { name, namespace, labels: celValue(labels) },
    valkeyClassName: spec.valkeyClassName,
    version,
    replicas: BigInt(spec.replicas),
    shards: BigInt(spec.shards ?? 1),
    failover: spec.failover,
    instance: {
      cpu: { cores: BigInt(cpu.cores), coreFraction: BigInt(cpu.coreFraction) },
      memory: { size: BigInt(bytes(memory.size) || 0) },
      ...volume && { persistentVolumeClaim: { ...volume, size: BigInt(bytes(volume.size) || 0) } },
    },
    autoscaling: celValue(Object.fromEntries(
      Object.entries(spec.autoscaling ?? {}).map(([field, { max }]) => [field, { max: bytes(max) }]),
    )),
    persistence: persistenceOf(spec),
    configuration: foundByEveryName(directivesOf(plan)),
    defaultUser: isOpen(plan) ? "Open" : "Closed",
    users: spec.users ?? [],
    passwordOverlap: BigInt(durationOf(spec.passwordOverlap ?? "0s") / 1000 || 0),
    tls: spec.tls ?? {},
    networkPolicy: celValue(spec.networkPolicy ?? {}),
    updates: celValue(spec.updates ?? {}),
    restartStrategy: spec.restartStrategy ?? "Recreate",
    stopped: spec.stopped ?? false,
    discardDataWhenStopped: spec.discardDataWhenStopped ?? false,
    deletionProtection: spec.deletionProtection ?? false,
    backup: celValue(spec.backup ?? {}),
    bootstrap: celValue(spec.bootstrap ?? {}),
    service: {
      loadBalancerSourceRanges: [],
      loadBalancerClass: "",
      externalTrafficPolicy: "Cluster",
      ...spec.service,
      annotations: celValue(spec.service.annotations ?? {}),
    },
    podTemplate: {
      metadata: {
        labels: celValue(spec.podTemplate?.metadata?.labels ?? {}),
        annotations: celValue(spec.podTemplate?.metadata?.annotations ?? {}),
      },
    },
  };
}

/**
 * A rule that asks for a directive finds it under either name, so an instance can't get round it with the other.
 * A rule that loops over the directives sees each once, as it was written.
 */
function foundByEveryName(directives: Directives): Map<string, string> {
  const written = new Map(Object.entries(directives));
  const get = (name: string): string | undefined =>
    aliasesOf(name).map((alias) => written.get(alias)).find((value) => value !== undefined);
  return Object.assign(new Map(written), { get, has: (name: string) => get(name) !== undefined });
}

/** cel-js needs integers as bigint, and would mistake an object with a "constructor" key for one of its own types. */
export function celValue(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(celValue);
  if (isRecord(value)) return new Map(Object.entries(value).map(([key, each]) => [key, celValue(each)]));
  return Number.isInteger(value) ? BigInt(value as number) : value;
}
