import assert from "node:assert/strict";
import { bytes } from "../../resources/quantity.ts";
import { maxmemoryFor } from "../../resources/valkey/config/directives.ts";
import { Spec } from "../../resources/valkey/spec/spec.ts";
import { validateSpec } from "../../resources/valkey/spec/validate.ts";
import {
  memoryToKeep,
  neededMemory,
  neededVolume,
  nextSize,
  withoutGrowth,
} from "../../resources/valkey/workload/autoscaling.ts";
import { GROWING_SINCE, growthOf } from "../../resources/valkey/workload/volume.ts";
import { withDefaults } from "../../resources/valkey_class/defaults.ts";

const GiB = 2 ** 30;
const specOf = ({ size = "1Gi", volume = "4Gi", ...spec } = {}) =>
  Spec.parse({
    instance: { memory: { size }, persistentVolumeClaim: { size: volume } },
    autoscaling: { memory: { max: "4Gi" }, volume: { max: "20Gi" } },
    ...spec,
  });
const next = (need, classSpec = {}, spec = {}, field = "memory") =>
  nextSize(field, need * GiB, specOf(spec), { name: "cache" }, withDefaults(classSpec));
const sized = (memory) => ({ sizingPolicies: [{ cores: { min: 1, max: 4 }, memory }] });

Deno.test("memory grows by its level, sooner at a high rate, and not under the owner's own maxmemory", () => {
  const limitBytes = maxmemoryFor(GiB);
  const grows = (share, rate, limit = limitBytes) =>
    neededMemory(GiB, { usedBytes: share * limit, limitBytes: limit, rate: rate * limit }) > GiB;
  assert.deepEqual(
    [
      grows(0.79, 0),
      grows(0.81, 0),
      grows(0.65, 0.02),
      grows(0.3, 5),
      grows(0.81, -1),
      grows(0.99, 0, GiB / 2),
    ],
    [false, true, true, false, true, false],
  );
});

Deno.test("a volume grows to keep room for a copy of the data, unless it is a node's own disk", () => {
  const need = (used, data, limit = 4) =>
    neededVolume(4 * GiB, { usedBytes: used * GiB, limitBytes: limit * GiB, rate: 0 }, data * GiB);
  assert.deepEqual([need(2, 0.5), need(2, 1.5), need(90, 1, 100), need(2, 1.5, 2.6)], [
    undefined,
    7 * GiB,
    undefined,
    undefined,
  ]);
});

Deno.test("the next size goes by the class's steps and rules, and stops at max", () => {
  assert.equal(next(1.1), "1128Mi");
  assert.equal(next(1.1, sized({ step: "512Mi" })), "1536Mi");
  assert.equal(next(9), "4Gi");
  assert.equal(next(9, sized({ step: "768Mi" }), { size: "768Mi" }), "3840Mi");
  assert.equal(next(3, sized({ max: "2Gi" })), "2Gi");
  const halfTheVolume = {
    validations: [{ rule: "instance.memory.size * 2 <= instance.persistentVolumeClaim.size" }],
  };
  assert.equal(next(2.1, halfTheVolume), "2Gi");
  assert.match(
    next(2.1, halfTheVolume, { size: "2Gi" }).message,
    /can't grow past 2Gi; a larger size breaks the rule/,
  );
  assert.match(next(5, {}, { size: "4Gi" }).message, /raise spec.autoscaling.memory.max, which is 4Gi/);
  assert.match(next(3, sized({ max: "1Gi" })).message, /class "default" allows no more/);
  assert.deepEqual([next(7.1, {}, {}, "volume"), next(70, {}, {}, "volume")], ["7424Mi", "20Gi"]);
});

Deno.test("a chosen size outlasts the status, and ends with a larger one or with its field", () => {
  const judge = (spec, more) =>
    validateSpec({ name: "cache", spec: specOf(spec), valkeyClass: { spec: {} }, ...more });
  const { plan: last } = judge({}, { chosen: { memory: "2Gi", volume: "8Gi" } });
  const claim = { spec: { resources: { requests: { storage: "8Gi" } } } };
  const sizes = (spec, more = { last, claim }) => {
    const { plan: { spec: { instance }, autoscaled } } = judge(spec, more);
    return [
      bytes(instance.memory.size) / GiB,
      bytes(instance.persistentVolumeClaim.size) / GiB,
      autoscaled?.memory,
    ];
  };
  assert.deepEqual(sizes({}), [2, 8, "2Gi"]);
  assert.deepEqual(sizes({ size: "1536Mi" }), [2, 8, "2Gi"]);
  assert.deepEqual(sizes({ size: "6Gi", volume: "30Gi" }), [6, 30, undefined]);
  assert.deepEqual(sizes({ autoscaling: undefined }), [1, 8, undefined]);
  assert.deepEqual(sizes({ autoscaling: undefined }, { last }), [1, 8, undefined]);
  // The webhook sees only the claim of an instance that a tool restores.
  assert.deepEqual(sizes({}, { claim }), [1, 8, undefined]);
  assert.match(judge({ size: "6Gi" }).warnings.join(), /memory.max leaves no room to grow from 6Gi/);
});

Deno.test("the owner's size goes ahead of growth that a pod hasn't had yet", () => {
  const plan = { spec: specOf({ size: "3Gi" }), autoscaled: { memory: "3Gi" } };
  const size = (had, own, more) =>
    withoutGrowth({ ...plan, ...more }, had && { memory: { size: had } }, own * GiB).memory.size;
  assert.deepEqual(
    [size("2Gi", 1), size("1Gi", 2), size("4Gi", 1), size(undefined, 1), size("1Gi", 0, { autoscaled: {} })],
    ["2Gi", "2Gi", "3Gi", "3Gi", "3Gi"],
  );
});

Deno.test("growth goes on from the largest pod only if the data wouldn't fit in less", () => {
  const pods = ["2Gi", "3Gi"].map((size) => ({ metadata: { annotations: { "valet.db/memory": size } } }));
  const kept = (reason) => memoryToKeep(GiB, { reason }, pods);
  assert.deepEqual([kept("DataWouldNotFit"), kept("Applying")], [3 * GiB, undefined]);
});

Deno.test("an expansion that nothing carries out is reported after ten minutes", () => {
  const after = (minutes, conditions = []) =>
    growthOf({ size: "8Gi" }, {
      metadata: { name: "data-cache-0", annotations: { [GROWING_SINCE]: new Date(0).toISOString() } },
      status: { phase: "Bound", capacity: { storage: "4Gi" }, conditions },
    }, minutes * 60_000);
  assert.deepEqual([after(9).reason, after(11).reason], ["VolumeGrowing", "VolumeCannotGrow"]);
  assert.match(after(11).message, /kubectl describe pvc data-cache-0/);
  assert.match(after(11, [{ type: "FileSystemResizePending" }]).message, /kubectl valet restart/);
});
