// A surge is an ordinary scale-up to two servers, a rolling restart, and a scale-down. This decides when each begins.
import type { Plan } from "../spec/plan.ts";
import type { PendingChange, Server, Surge } from "../status/status.ts";
import { nextStep } from "./restart.ts";

/**
 * These are in milliseconds. A surge is given up if its pod finds no room for `room`, and is tried again after `retry`.
 * The disruption budget holds up a drain for at most `drain` after a surge has seen it.
 */
const WAITS = { room: 60_000, retry: 300_000, drain: 600_000 };

export function usesSurge({ spec, surging, bootstrap }: Plan): boolean {
  return spec.restartStrategy === "Surge" && (spec.replicas === 1 || Boolean(surging)) && !spec.shards &&
    !bootstrap;
}

export function withSurge(plan: Plan, surge: Surge | undefined): Plan {
  if (surge?.state !== "Surging" || !usesSurge(plan)) return plan;
  return { ...plan, spec: { ...plan.spec, replicas: 2 }, surging: true };
}

export function withoutSurge({ surging, ...plan }: Plan): Plan {
  return surging ? { ...plan, spec: { ...plan.spec, replicas: 1 } } : plan;
}

/** Turns the restart of a running lone server into a wait, which is what begins a surge. */
export function heldForSurge(change: PendingChange | undefined, name: string): PendingChange | undefined {
  return needsRestart(change)
    ? nextStep("wait", `the restart of ${name} waits for a temporary replica`)
    : change;
}

function needsRestart(change: PendingChange | undefined): boolean {
  return Boolean(change?.action) || change?.reason === "RestartWouldLoseData";
}

export function lacksRoom({ unavailable }: Pick<Server, "unavailable">): boolean {
  return unavailable?.reason === "Unschedulable" || unavailable?.reason === "PodRefused";
}

/** Whether a disruption budget should keep the last ready server from being evicted. */
export function holdsDrain(surge: Surge | undefined, now: number): boolean {
  return surge?.state !== "NoRoom" && !(now - Date.parse(surge?.drainingSince ?? "") > WAITS.drain);
}

interface Facts {
  /** Whether the instance asks for surges, isn't paused or stopped, and has a running server to copy. */
  isOn: boolean;
  /** The instance's own server, and then the temporary one. `draining` says why its node is about to be emptied. */
  servers: (Server & { draining?: string })[];
  /** The value of the annotation that asks for a restart. */
  request?: string;
  /** Whether the temporary server, and any claim that was made for it, are gone. */
  isClean: boolean;
  hasSecondClaim: boolean;
  before?: Surge;
  now: number;
}

export function nextSurge(facts: Facts): Surge | undefined {
  const { servers, request, hasSecondClaim, before, now } = facts;
  const time = new Date(now).toISOString();
  const [, temporary] = servers;
  // Under a storage quota, the replica may get only the StatefulSet's first size of claim, which the data has outgrown.
  const isCramped = temporary &&
    (lacksRoom(temporary) ||
      (temporary.role !== "primary" && temporary.unavailable?.reason === "VolumeFull"));
  const noRoomSince = isCramped ? before?.noRoomSince ?? time : undefined;
  const [state, message] = stateOf(facts, now - Date.parse(noRoomSince ?? time)) ?? [];
  if (!state || !message) return;
  const keepsClaim = before ? before.keepsClaim : hasSecondClaim || undefined;
  const surge = state === before?.state ? before : { state, since: time, message, request, keepsClaim };
  const primary = servers.find(({ role }) => role === "primary") ?? servers[0];
  // While the primary is unavailable, the budget lets neither server be evicted.
  const held = primary?.unavailable ? servers : [primary];
  const drainingSince = held.some((each) => each?.draining) ? before?.drainingSince ?? time : undefined;
  return { ...surge, drainingSince, noRoomSince: state === "Surging" ? noRoomSince : undefined };
}

function stateOf(
  { isOn, servers: [own, temporary], request, isClean, before, now }: Facts,
  waitedForRoom: number,
): [Surge["state"], string] | undefined {
  const why = isOn &&
    (needsRestart(own?.outdated) ? `${own?.name} is due for a restart` : own?.draining);
  const lasted = now - Date.parse(before?.since ?? "");
  // Room may have been made since, so a new request gets a new try before it is allowed to lose data.
  if (before && hasGivenUp(before, request) && lasted < WAITS.retry) return ["NoRoom", before.message];
  if (before?.state === "Surging") {
    if (why && waitedForRoom > WAITS.room) {
      return [
        "NoRoom",
        `${own?.name} gets no temporary replica, and is treated as under Recreate: ${temporary?.unavailable?.message}`,
      ];
    }
    // Scaling up hides for a moment that a restart is due. And the temporary server serves until the other is back.
    const isUnderWay = (isOn && own?.outdated?.reason === "Applying") ||
      (temporary?.role === "primary" && own?.unavailable);
    if (isUnderWay) return ["Surging", before.message];
  }
  if (why) return ["Surging", `adding a temporary replica, since ${why}`];
  if (before && !isClean) return ["Ending", "removing the temporary replica"];
}

/** Whether the last surge found no room for this very request, so that the restart goes ahead without one. */
export function hasGivenUp(surge: Surge | undefined, request: string | undefined): boolean {
  return surge?.state === "NoRoom" && surge.request === request;
}
