// The faults that both forms of instance get. Each is given the name of a pod, and the name of a replica.
import { setTimeout as delay } from "node:timers/promises";
import { ConfigMap } from "../../../runtime/mod.ts";
import { eventually } from "../../../runtime/testing.ts";
import { restartApiServer } from "../../access.ts";
import { damageAof, fillVolume } from "../../disk_faults.ts";
import { cutOff, freeze, loseNode, volumeOf } from "../faults.ts";

/** After one of these alone, no acknowledged write may be missing. After any other, none that WAIT confirmed. */
export const LOSSLESS = [
  "switchover",
  "delete",
  "delete every pod",
  "restart",
  "patch",
  "surge",
  "stop and start",
  "autoscale",
  "back up",
  "kill the archiver",
  "scale",
  "reshard",
  "fill its volume",
  "kill the agent",
  "kill the controller",
  "restart the API server",
  "delete the record",
];

/**
 * Each of these destroys a copy of the latest writes. A write that WAIT confirmed may have only one other copy, so they
 * overlap only with the faults that stop no server.
 */
export const DESTRUCTIVE = ["damage its AOF", "fill its volume", "lose its node"];
export const STOP_NO_SERVER = [
  "switchover",
  "freeze",
  "cut its node off",
  "back up",
  "kill the archiver",
  "kill the agent",
  "kill the controller",
  "restart the API server",
];
/** These stop a server or take its record away, and are over within seconds. */
export const BRIEF = ["kill", "kill it and its agent", "delete", "delete the record"];

/** Tries until it works, since another fault may have stopped the API server, the webhook or the container. */
export function insist(action) {
  return eventually(() => action().then((result) => result || true), "4m");
}

/** Another fault may have scaled the replica away, so a request that isn't served is withdrawn, as its owner would. */
export async function switchOver(cache, replica, meanwhile = () => {}) {
  await insist(() => cache.annotate("switchover-to", `${replica}@${Date.now()}`));
  await meanwhile();
  const hasTakenOver = async () =>
    (await cache.get()).status.servers.some(({ name, role }) => name === replica && role === "primary");
  await eventually(hasTakenOver, "20s").catch(() => insist(() => cache.annotate("switchover-to", null)));
}

export function commonFaults(cache, operator, random, excuses) {
  const { team, kit } = cache;
  const awhile = () => delay(1_000 + random(11_000));
  const kill = (container, pod) => insist(() => cache.kill(container, pod));
  return {
    kill: (pod) => kill("valkey", pod),
    "kill the agent": (pod) => kill("agent", pod),
    "kill it and its agent": (pod) => Promise.all([kill("agent", pod), kill("valkey", pod)]),
    "kill the controller": () => insist(operator.kill),
    "restart the API server": restartApiServer,
    delete: (pod) => insist(() => team.deletePods(pod, "--ignore-not-found")),
    "delete the record": () => insist(() => kit.delete(ConfigMap, "cache-valet-roles")),
    switchover: (_, replica) => switchOver(cache, replica),
    async freeze(pod) {
      await using _frozen = await insist(() => freeze(kit, pod));
      await awhile();
      // A frozen server that resumes may acknowledge queued writes before it notices that it was replaced.
      excuses.push({ from: Date.now(), to: Date.now() + 1_000 });
    },
    async "cut its node off"(pod) {
      await using _cut = await cutOff(await eventually(() => cache.nodeOf(pod), "4m"));
      await awhile();
    },
    async "fill its volume"(pod) {
      using _full = await fillVolume(await insist(() => volumeOf(kit, pod)));
      await awhile();
    },
    async "damage its AOF"(pod) {
      await insist(async () => damageAof(await volumeOf(kit, pod)));
      await kill("valkey", pod);
    },
    /** The node returns only after the instance is whole without it, and then brings back its old servers. */
    async "lose its node"(pod) {
      const node = await eventually(() => cache.nodeOf(pod), "4m");
      const { spec, status } = await insist(() => cache.get());
      // If the node runs most of the shards' primaries, Valet fails over only once Kubernetes is told that it is off.
      const primaries = status.servers.filter((each) => each.role === "primary" && each.node === node);
      const hasMost = primaries.length > spec.shards / 2;
      const [from, how] = [Date.now(), ["delete", "taint", undefined][random(hasMost ? 2 : 3)]];
      await using _lost = await loseNode(node, how);
      await cache.readyWithout(node, "8m");
      // The node is in fact only cut off, and nothing can stop the writes of a majority.
      if (hasMost) excuses.push({ node, from, to: Date.now() + 10_000 });
    },
    async "kill it, and then the controller"(pod) {
      await kill("valkey", pod);
      await delay(random(150));
      await insist(operator.kill);
    },
  };
}
