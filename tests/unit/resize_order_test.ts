import assert from "node:assert/strict";
import {
  earlierProblem,
  replicaToResize,
  resizeTarget,
} from "../../resources/valkey/workload/resize_order.ts";
import { labelOf, sizeAnnotations, sizeIn } from "../../resources/valkey/workload/size.ts";

const sized = (size, cores = 1) => ({ cpu: { cores, coreFraction: 25 }, memory: { size } });

function pod(name, size, state = { running: {} }) {
  return {
    metadata: { name, annotations: sizeAnnotations(size) },
    status: { containerStatuses: [{ name: "valkey", state }] },
  };
}

/** Autoscaling has chosen 2Gi, and the owner asks for this many cores. */
function growing(pods, cores = 1) {
  const ownersSize = ({ metadata }) => sized(sizeIn(metadata.annotations).memory.size, cores);
  return resizeTarget(pods, { final: sized("2Gi", cores), autoscaled: true }, ownersSize);
}

const byOwner = (final) => resizeTarget([], { final, autoscaled: false }, () => final);

Deno.test("autoscaling adds memory only once every server has the owner's CPU", () => {
  const [done, behind] = [pod("a", sized("1Gi", 2)), pod("b", sized("1Gi"))];
  assert.equal(labelOf(growing([done, behind], 2).sizeOf(done)), "1Gi, CPU 2 at 25%");
  assert.equal(labelOf(growing([done], 2).sizeOf(done)), "2Gi, CPU 2 at 25%");
});

Deno.test("a replica grows before its primary, and shrinks after it", () => {
  const [primary, replica] = [pod("a", sized("1Gi")), pod("b", sized("1Gi"))];
  assert.equal(replicaToResize(byOwner(sized("2Gi")), [replica], primary), replica);
  assert.equal(replicaToResize(byOwner(sized("512Mi")), [replica], primary), undefined);
  assert.equal(replicaToResize(byOwner(sized("512Mi")), [replica], pod("a", sized("512Mi"))), replica);
});

Deno.test("autoscaling passes over a replica that is down, but the owner's size doesn't", () => {
  const primary = pod("a", sized("1Gi"));
  const down = pod("b", sized("1Gi"), { waiting: { reason: "CreateContainerError" } });
  assert.equal(replicaToResize(growing([primary, down]), [down], primary), undefined);
  assert.equal(replicaToResize(byOwner(sized("2Gi")), [down], primary), down);
});

Deno.test("refused growth holds back only the same growth", () => {
  const refusal = { reason: "NoRoomToResize", to: labelOf(sized("2Gi")), automatic: true };
  assert.equal(earlierProblem(growing([]), refusal), refusal);
  assert.equal(earlierProblem(growing([], 2), refusal), undefined);
  assert.equal(earlierProblem(byOwner(sized("2Gi")), refusal), undefined);
});
