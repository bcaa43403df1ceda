import assert from "node:assert/strict";
import { primaryProblem } from "../../resources/valkey/status/availability.ts";
import { conditionsOf } from "../../resources/valkey/status/conditions.ts";
import { pendingChange } from "../../resources/valkey/workload/restart.ts";
import { sizeAnnotations } from "../../resources/valkey/workload/size.ts";
import { Spec } from "../../resources/valkey/spec/spec.ts";

/** A healthy server that runs as planned, with one thing changed. */
function observed(change) {
  const plan = {
    version: "9.1",
    spec: Spec.parse({ instance: { memory: { size: "1Gi" }, persistentVolumeClaim: { size: "1Gi" } } }),
  };
  const wanted = { "valet.db/version": plan.version, ...sizeAnnotations(plan.spec.instance) };
  const booted = { ...wanted };
  const container = { name: "valkey", image: "valkey:9", state: { running: {} } };
  const server = { role: "primary", durable: true, usedMemory: 0, refused: {}, awaitingRestart: [] };
  const world = {
    ...{ plan, wanted, booted, container, server, report: { server }, inStep: true },
    workload: {
      metadata: { generation: 1 },
      spec: { template: { metadata: { annotations: wanted } } },
      status: { observedGeneration: 1, updateRevision: "a" },
    },
    pod: {
      metadata: { name: "a-0", uid: "new", annotations: booted, labels: { "controller-revision-hash": "a" } },
      status: { containerStatuses: [container] },
    },
    endpoints: [{ ports: [{ port: 6379 }], endpoints: [{ targetRef: { uid: "new" } }] }],
  };
  for (const each of change) each(world);
  return world;
}

const newVersion = (w) => w.booted["valet.db/version"] = "9.0";
const newSize = (w) => w.booted["valet.db/memory"] = "2Gi";
const held = (w) => w.resize = { reason: "DataWouldNotFit" };
const shrunk = (w) => w.booted["valet.db/memory"] = "512Mi";
const growthRefused = (w) => w.resize = { reason: "NoRoomToResize", automatic: true };
const newTemplate = (w) => w.workload.status.updateRevision = "b";
const requested = (w) => w.wanted["valet.db/restarted-at"] = "now";
const volatile = (w) => w.server.durable = false;
const noAgent = (w) => w.report = undefined;
const waiting = (reason) => (w) => (w.report = {}, w.container.state = { waiting: { reason } });

const OUTDATED = [
  ["nothing", [], undefined],
  ["a new template alone", [newTemplate], undefined],
  ["a new version", [newVersion], "Restarting"],
  ["a new version with no persistence", [newVersion, volatile], "RestartWouldLoseData"],
  ["a new version and writes that no snapshot holds", [newVersion, (w) => w.server.unsaved = true], "Saving"],
  ["a request with no persistence", [requested, volatile], "Restarting"],
  ["a request that was served", [requested, (w) => w.booted["valet.db/restarted-at"] = "now"], undefined],
  ["a request that was withdrawn", [(w) => w.booted["valet.db/restarted-at"] = "then"], undefined],
  [
    "a request while persistence is being turned on",
    [requested, (w) => w.server.applying = "switching"],
    "Applying",
  ],
  ["a new version that the agent can't vouch for", [newVersion, newTemplate, noAgent], undefined],
  ["a new version with settings on their way", [newVersion, (w) => w.inStep = false], "Applying"],
  ["a new version during a load", [newVersion, (w) => w.server.loading = true], "Applying"],
  [
    "a new version that the StatefulSet hasn't seen",
    [newVersion, (w) => w.workload.metadata.generation = 2],
    "Applying",
  ],
  ["a new version that the template lacks", [(w) => w.plan.version = "10"], "Applying"],
  ["a crashing server with the same template", [waiting("CrashLoopBackOff")], undefined],
  ["a crashing server with a new template", [waiting("CrashLoopBackOff"), newTemplate], "Restarting"],
  ["a size that wasn't applied in place", [newSize], "Restarting"],
  ["such a size and no persistence", [newSize, volatile], "RestartWouldLoseData"],
  ["a size that is held back", [newSize, held], "DataWouldNotFit"],
  ["a size that is held back, but that it already has", [shrunk, held], "Restarting"],
  ["less memory than its primary while growth is refused", [shrunk, growthRefused], undefined],
  ["a size that is held back and a new version", [newSize, held, newVersion], "Restarting"],
  ["a certificate that it refuses", [(w) => w.server.tlsRefusal = "no"], "CertificateRefused"],
];

for (const [name, change, expected] of OUTDATED) {
  Deno.test(`with ${name}, a server is ${expected ?? "left alone"}`, () =>
    assert.equal(pendingChange(observed(change))?.reason, expected));
}

const UNAVAILABLE = [
  [undefined, []],
  ["Stopping", [(w) => w.pod.metadata.deletionTimestamp = "now"]],
  ["Starting", [waiting("PodInitializing")]],
  ["ImageUnavailable", [waiting("ImagePullBackOff")]],
  ["ContainerExited", [
    waiting("CrashLoopBackOff"),
    (w) => w.container.lastState = { terminated: { exitCode: 1 } },
  ]],
  ["VersionUnsupported", [
    (w) => w.report = {},
    (w) =>
      w.container.state = {
        terminated: { exitCode: 128, message: 'exec: "valkey-server": executable file not found in $PATH' },
      },
  ]],
  ["AgentUnreachable", [noAgent]],
  ["ServerUnresponsive", [(w) => w.report = {}]],
  ["Parked", [(w) => w.server.role = "parked"]],
  ["PersistenceFailing", [(w) => w.server.writeError = "MISCONF no space"]],
  ["NoEndpoint", [(w) => w.pod.metadata.uid = "newer"]],
];

for (const [expected, change] of UNAVAILABLE) {
  Deno.test(`a server is seen to be ${expected ?? "available"}`, () => {
    const { pod, report, endpoints } = observed(change);
    assert.equal(primaryProblem(pod, report, endpoints)?.reason, expected);
  });
}

Deno.test("Ready holds only when every other condition does", () => {
  const summary = (server, phases = {}) =>
    conditionsOf({ servers: [{ runId: "1", ...server }], phases }).slice(0, 4).map(({ status, reason }) =>
      status === "True" ? "" : `${status} ${reason}`
    );
  const failed = (reason) => ({ state: "Failed", reason });
  assert.deepEqual(summary({}), ["", "", "", ""]);
  assert.deepEqual(summary({}, { validate: failed("InvalidSpec") }), [
    "False InvalidSpec",
    "",
    "False InvalidSpec",
    "",
  ]);
  assert.deepEqual(summary({}, { deploy: { state: "Blocked" }, secrets: failed("NameTaken") }), [
    "False NameTaken",
    "",
    "",
    "False NameTaken",
  ]);
  assert.deepEqual(summary({ outdated: { reason: "Applying" } }), [
    "False Applying",
    "",
    "",
    "False Applying",
  ]);
  assert.equal(summary({ unavailable: { reason: "AgentUnreachable" } })[1], "Unknown AgentUnreachable");
  assert.equal(summary({ unsynced: { reason: "UnknownCommand" } })[0], "False UnknownCommand");
  assert.deepEqual(conditionsOf({})[0].reason, "NotCreated");
});

Deno.test("Ready waits until the bootstrap is reported as over", () => {
  const ready = (bootstrap) => conditionsOf({ servers: [{ runId: "1" }], bootstrap })[0].reason;
  assert.deepEqual(["Pending", "Done", "Skipped"].map(ready), ["Applying", "Running", "Running"]);
});
