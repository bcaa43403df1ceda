import assert from "node:assert/strict";
import {
  memoryFloor,
  resizeStep,
  RESIZING,
  resourcesOf,
  sizeAnnotations,
} from "../../resources/valkey/workload/size.ts";

const sized = (size) => ({ cpu: { cores: 1, coreFraction: 25 }, memory: { size } });

/** Describes a running pod of 1Gi, and then applies the changes to it. */
function situation(size, changes) {
  const asked = { name: "valkey", resources: resourcesOf(sized("1Gi")) };
  const applied = { ...asked, state: { running: {} } };
  const state = {
    ...{ asked, applied, wanted: sized(size), server: { usedMemory: 1e6 }, now: 60_000 },
    pod: {
      metadata: { generation: 2, annotations: sizeAnnotations(sized("1Gi")) },
      spec: { containers: [asked] },
      status: { containerStatuses: [applied], conditions: [] },
    },
  };
  for (const change of changes) change(state);
  return state;
}

function step(size, changes) {
  const result = resizeStep(situation(size, changes));
  return result?.reason ?? result ?? "release";
}

const asked = (w) => w.asked.resources = resourcesOf(w.wanted);
const applied = (w) => w.applied.resources = resourcesOf(w.wanted);
const says = (type, more) => (w) => w.pod.status.conditions.push({ type, observedGeneration: 2, ...more });
const failingSince = (at) =>
  says("PodResizeInProgress", { reason: "Error", lastTransitionTime: new Date(at).toISOString() });
const full = (w) => w.server.usedMemory = 4e8;
const silent = (w) => w.server = undefined;
const waiting = (reason) => (w) => w.applied.state = { waiting: { reason } };
const after = (reason) => (w) => w.earlier = { reason };
const requested = (w) => w.restartRequested = true;

const CASES = [
  ["the same size", "1024Mi", [], "release"],
  ["more memory", "2Gi", [], "ask"],
  ["growth while another pod is replaced", "2Gi", [(w) => w.automatic = w.lacksPod = true], "Applying"],
  ["the owner's size while another pod is replaced", "2Gi", [(w) => w.lacksPod = true], "ask"],
  ["a request under way", "2Gi", [asked], "Applying"],
  ["a request that is done", "2Gi", [asked, applied], "record"],
  ["a request that was called off", "1Gi", [
    (w) => (w.pod.metadata.annotations[RESIZING] = "true", w.asked.resources = {}),
  ], "ask"],
  ["no room", "2Gi", [asked, says("PodResizePending")], "NoRoomToResize"],
  [
    "no room for an earlier request",
    "2Gi",
    [asked, says("PodResizePending", { observedGeneration: 1 })],
    "Applying",
  ],
  ["no room, and a restart requested", "2Gi", [asked, says("PodResizePending"), requested], "release"],
  ["no room, and the pod gone", "2Gi", [after("NoRoomToResize"), (w) => w.pod = undefined], "NoRoomToResize"],
  ["a kubelet that has just failed", "512Mi", [asked, failingSince(59_000)], "Applying"],
  ["a kubelet that keeps failing", "512Mi", [asked, failingSince(0)], "release"],
  ["a server that answers before its pod shows it running", "2Gi", [waiting("PodInitializing")], "Applying"],
  ["a server that crashes", "2Gi", [silent, waiting("CreateContainerError")], "release"],
  ["too little for the data", "512Mi", [full], "DataWouldNotFit"],
  ["too little, and a restart requested", "512Mi", [full, requested], "DataWouldNotFit"],
  ["less memory during a load", "512Mi", [(w) => w.server.loading = true], "Applying"],
  ["less memory and no report", "512Mi", [silent], "Applying"],
];

for (const [name, size, changes, expected] of CASES) {
  Deno.test(`with ${name}, a resize's step is ${expected}`, () =>
    assert.equal(step(size, changes), expected));
}

Deno.test("the least memory for a new pod falls only once a server has loaded its data and reported its size", () => {
  const floors = [[], [full], [silent], [(w) => w.server.loading = true], [
    silent,
    waiting("CrashLoopBackOff"),
  ]]
    .map((changes) => memoryFloor(situation("512Mi", changes)));
  assert.deepEqual(floors, ["512Mi", "1Gi", "1Gi", "1Gi", undefined]);
});
