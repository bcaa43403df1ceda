import { targetOf } from "../failover/requests.ts";
import { gravest } from "../status/reasons.ts";
import { assignSlots, rebalance } from "./balance.ts";
import { failOver } from "./failover.ts";
import { idOf, type Layout, layoutOf, type Shard } from "./layout.ts";
import { attach, forget, meet } from "./membership.ts";
import { type Command, type Decision, NODE_TIMEOUT, type ObservedState } from "./observed_state.ts";
import { switchOver } from "./switchover.ts";

/** A late reply looks like silence, so a problem is reported only once it has lasted this long. */
const GRACE = 1_000;

/** Returns the next steps for a sharded instance. Repairs and changes of primary come before any move of slots. */
export function decide(state: ObservedState): Decision {
  const layout = layoutOf(state);
  const switchover = switchOver(state, layout);
  const steps = [
    ...layout.shards.map((shard) => failOver(state, layout, shard)),
    assignSlots(state, layout),
    switchover,
    ...layout.shards.map(attach),
    meet(layout),
    forget(state, layout),
  ];
  const outages = steps.flatMap(({ outage }) => outage ?? []);
  const served = layout.shards.every(({ primary, slots }) => slots.length === 0 || primary) &&
    layout.staleNodes.every(({ id }) => !layout.owners.has(id));
  const outage = gravest(outages) ??
    (served
      ? undefined
      : { reason: "Electing", message: "some slots are with a server that doesn't answer" });
  const problem = steps.find(({ problem }) => problem)?.problem;
  const repairs = steps.flatMap(({ commands = [] }) => commands);
  // A switchover that has no target, as on a cordoned node, may wait for ever, so it doesn't delay resharding.
  const delay = (outage ?? (problem?.reason === "SwitchoverWaiting" ? undefined : problem))?.message;
  const switching = switchover.commands !== undefined;
  const { commands: closes = [], move, stalled, emptied } = rebalance(state, layout, delay, switching);

  const { record, events } = state.record || !outage
    ? nextRecord(state, layout, !outage, repairs)
    : { record: undefined, events: [] };
  const commands = [...repairs, ...closes];
  const lasting = state.elapsed("outage", outage !== undefined);
  const brief = stalled?.reason === "ReshardingWaits" && state.elapsed("stalled") < GRACE;
  // Gossip takes a moment to tell every server of the slots that have just moved.
  const spreading = problem?.reason === "Joining" && (state.migration?.secondsAgo ?? Infinity) * 1000 < GRACE;
  return {
    record,
    events: [
      ...events,
      ...steps.flatMap(({ event }) => event && state.elapsed(event.message) === 0 ? event : []),
    ],
    commands: commands.filter((command) => isDue(state, command)),
    move,
    slots: layout.shards.map(({ slots }) => slots),
    outage: lasting > GRACE || !record ? outage : undefined,
    problem: spreading ? undefined : problem,
    stalled: brief ? undefined : stalled,
    emptied,
    hurry: (lasting >= 0 && lasting < 4 * NODE_TIMEOUT) || commands.length > 0 || move !== undefined ||
      spreading ||
      Boolean(state.migration?.running) ||
      layout.live.some(({ info }) => info.move?.running),
  };
}

/** Repeats a command only at intervals, since its effect takes time to show, and repeating a failover restarts it. */
function isDue({ elapsed }: ObservedState, command: Command): boolean {
  const name = JSON.stringify(command);
  const interval = command.do === "promote" ? NODE_TIMEOUT : 1_000;
  return elapsed(`${name} ${Math.floor(elapsed(name) / interval)}`) === 0;
}

/** Records each change of primary, whether the controller or Valkey's own election made it. */
function nextRecord(
  state: ObservedState,
  layout: Layout,
  available: boolean,
  commands: Command[],
): Pick<Decision, "record" | "events"> {
  const { record: last, requests } = state;
  const { shards } = layout;
  const record = { epoch: 1, failovers: 0, bootstrapped: state.bootstrap || undefined, ...last };
  const events: Decision["events"] = last
    ? []
    : [{ type: "Normal", reason: "Formed", message: `${shards.length} shards serve every slot` }];
  const primaries = shards.map((shard) => {
    const { index, primary, live, slots } = shard;
    const before = last?.primaries[index] ?? null;
    if (before?.leaving && wasLostWhileLeaving(state, shard, before.name)) {
      return { ...before, leaving: false };
    }
    if (!primary || primary.info.gated) return before;
    const { name, info: { runId, replid, view, goodReplicas } } = primary;
    if (before && before.runId !== runId) record.epoch++;
    if (before && before.name !== name && slots.length > 0) {
      const planned = before.leaving || live.some(({ info }) => info.runId === before.runId);
      record.failovers += Number(!planned);
      const message = `${name} is the primary of shard ${index}, in place of ${before.name}`;
      events.push(
        planned
          ? { type: "Normal", reason: "SwitchedOver", message }
          : { type: "Warning", reason: "FailedOver", message },
      );
    }
    return {
      name,
      id: idOf(primary),
      runId,
      replid,
      synced: [...view.values()].filter(({ address }) => goodReplicas.includes(address)).map(({ id }) => id)
        .sort(),
      ...primary.leaving && { leaving: true },
      count: Math.max(state.replicas, state.shards[index]!.indexOf(primary) + 1),
    };
  });
  const served = { ...last?.served ?? requests, ...available && { force: requests.force } };
  if (primaries.some((each) => each && each.name === targetOf(requests.switchover))) {
    served.switchover = requests.switchover;
  }
  const takeovers = takeoversOf(state, layout, commands);
  return { record: { ...record, primaries, served, takeovers }, events };
}

/** A pod on a lost node may be deleted too. Its replicas then wait for an election, which is no planned change. */
function wasLostWhileLeaving({ elapsed }: ObservedState, shard: Shard, primary: string): boolean {
  const isSilent = !shard.primary && shard.missing.some(({ name, leaving }) => name === primary && leaving);
  const hasSuccessor = shard.orphans.some(({ leaving }) => !leaving);
  return elapsed(`${primary} is silent while leaving`, isSilent && hasSuccessor) > NODE_TIMEOUT / 2;
}

/** A takeover is recorded before it is sent, since the controller may lose sight of its result straight afterwards. */
function takeoversOf(
  state: ObservedState,
  { shards, live }: Layout,
  commands: Command[],
): string[] | undefined {
  const earlier = shards.some(({ missing }) => missing.length > 0) ? state.record?.takeovers ?? [] : [];
  const sent = live.filter(({ name }) =>
    commands.some((each) => each.to === name && each.do === "promote" && each.how === "unvoted")
  );
  const ids = new Set([...earlier, ...sent.map(idOf)]);
  return ids.size > 0 ? [...ids] : undefined;
}
