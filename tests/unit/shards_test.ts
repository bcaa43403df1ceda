import assert from "node:assert/strict";
import { decide } from "../../resources/valkey/cluster/decide.ts";
import { slotsIn, slotText } from "../../resources/valkey/cluster/slots.ts";
import { reshardingOf } from "../../resources/valkey/cluster/status.ts";
import { shardErrors } from "../../resources/valkey/cluster/validate.ts";
import { Stopwatch } from "../../resources/valkey/failover/stopwatch.ts";
import { Spec } from "../../resources/valkey/spec/spec.ts";
import { blockedBy, rollingRestart } from "../../resources/valkey/workload/rollout.ts";

const THIRDS = ["0-5461", "5462-10922", "10923-16383"];

/** Builds shards in which every server has the same view. Shard 0 has the primary `a0` and the replica `b0`. */
function cluster(ranges = THIRDS) {
  const server = (name, node, self) => ({
    ...{ name, node, address: name, mayHoldData: true },
    info: {
      ...{
        runId: name,
        replid: "one",
        keys: self.slots === "" && !self.primary ? 0 : 100,
        offset: 500,
        linkUp: Boolean(self.primary),
        goodReplicas: self.primary ? [] : [name.replace("a", "b")],
      },
      ...{ uptime: 1000, silence: self.primary ? 0 : Infinity, data: 100, room: 1000 },
      self: { id: name, address: name, failing: false, silence: 0, open: [], ...self },
    },
  });
  const shards = ranges.map((slots, index) => [
    server(`a${index}`, index, { slots, epoch: index + 1 }),
    server(`b${index}`, (index + 1) % ranges.length, { slots: "", epoch: index + 1, primary: `a${index}` }),
  ]);
  const all = shards.flat();
  for (const { info } of all) info.view = new Map(all.map((each) => [each.name, each.info.self]));
  const record = {
    epoch: 1,
    failovers: 0,
    primaries: shards.map(([{ name }]) => ({
      name,
      id: name,
      runId: name,
      replid: "one",
      synced: [name.replace("a", "b")],
      count: 2,
    })),
    served: {},
  };
  return {
    ...Object.fromEntries(all.map((each) => [each.name, each])),
    state: { shards, record, wanted: ranges.length, replicas: 2, requests: {} },
  };
}

/** Runs ticks on an unchanging state. Returns the last decision, and a short text for each command of any tick. */
function watch(state, seconds = 0) {
  const [stopwatch, said] = [new Stopwatch(), new Set()];
  let decision;
  for (let now = 0; now <= seconds * 1000; now += 1000) {
    decision = decide({ ...state, elapsed: stopwatch.lap(now) });
    const { move } = decision;
    const moves = move ? [{ to: move.from, do: "move", id: move.id, ranges: move.ranges }] : [];
    for (const { to, ranges, ...command } of [...decision.commands, ...moves]) {
      said.add([to, ...Object.values(command), ...ranges?.flat() ?? []].join(" "));
    }
  }
  return { ...decision, said: [...said] };
}

Deno.test("a settled cluster is left alone", () => {
  const { state } = cluster();
  const { said, record, outage, problem, hurry } = watch(state, 2);
  assert.deepEqual([said, outage, problem, hurry], [[], undefined, undefined, false]);
  assert.deepEqual(record.primaries, state.record.primaries);
});

Deno.test("a restarted primary is released only when no replica can have more", () => {
  const never = { silence: Infinity, linkUp: false };
  for (
    const [why, primary, replica, seconds, said] of [
      ["it is empty", { keys: 0, offset: 0, appending: true }, never, 0, ["b0 promote voted"]],
      ["its replica was linked to the end", { appending: true, offset: 0 }, { silence: 2 }, 0, [
        "b0 promote voted",
      ]],
      ["its snapshot is older", { offset: 400 }, never, 0, ["b0 promote voted"]],
      ["its replica is far on in another history", { offset: 0 }, { ...never, replid: "other" }, 0, [
        "a0 release",
      ]],
      ["its snapshot is as new", {}, never, 0, ["a0 release"]],
      ["both have restarted from an AOF", { appending: true, offset: 0 }, never, 0, ["a0 release"]],
      ["its replica had long been cut off", { appending: true, offset: 0 }, { silence: 300 }, 0, [
        "a0 release",
      ]],
      ["it is empty, and its replica is silent", { keys: 0 }, undefined, 12, []],
      ["it has a snapshot, and its replica is loading", {}, { loading: true }, 12, []],
      ["it has an AOF, and its replica has only just fallen silent", { appending: true }, undefined, 3, []],
      ["it has an AOF, and its replica stays silent", { appending: true }, undefined, 12, ["a0 release"]],
    ]
  ) {
    const { a0, b0, state } = cluster();
    Object.assign(a0.info, { gated: true, uptime: 1 }, primary);
    b0.info = replica && { ...b0.info, ...replica };
    assert.deepEqual(watch(state, seconds).said, said, why);
  }
});

Deno.test("a stale replica isn't promoted while one that doesn't answer may have more data", () => {
  const { a0, b0, state } = cluster();
  Object.assign(a0.info, { gated: true, uptime: 1, keys: 0 });
  b0.info.silence = Infinity;
  state.shards[0].push({ name: "c0", mayHoldData: true });
  assert.deepEqual(watch(state, 12).said, []);
  assert.match(watch(state, 12).outage.message, /force-promote=b0@1$/);
});

Deno.test("a shard is scaled down only while its primary serves", () => {
  const { a0, state } = cluster();
  a0.info.gated = true;
  assert.deepEqual(watch({ ...state, replicas: 1 }).record.primaries.map(({ count }) => count), [2, 1, 1]);
});

Deno.test("a request to force a promotion is void once every shard has served again", () => {
  const { a0, state } = cluster();
  state.requests = { force: "b0@1" };
  state.record = watch(state).record;
  a0.info = undefined;
  assert.deepEqual(watch(state, 22).said, []);
});

Deno.test("a new node with keys doesn't meet the cluster while a lost node has their slots", () => {
  const { a0, b0, state } = cluster();
  state.shards[0].pop();
  b0.info.view.delete("b0");
  const self = { id: "new", address: "a0", slots: "7 9", epoch: 0, open: [] };
  a0.info = { keys: 2, gated: true, self, view: new Map([["new", self]]) };
  assert.deepEqual(watch(state).said.filter((command) => command.includes("meet")), []);
  a0.info.keys = 0;
  assert.ok(watch(state).said.includes("a1 meet a0"));
});

Deno.test("a primary that has been replaced is never released for its old claim", () => {
  const { a0, b0, state } = cluster();
  a0.info.gated = true;
  Object.assign(b0.info.self, { primary: undefined, slots: THIRDS[0], epoch: 9 });
  a0.info.runId = "another";
  const { said, record, events } = watch(state);
  assert.deepEqual([said, record.primaries[0].name, events.map(({ reason }) => reason)], [[], "b0", [
    "FailedOver",
  ]]);
});

Deno.test("replacing a deleted primary is a switchover, unless its replica had to wait for an election", () => {
  const reasons = [1, 4].map((silence) => {
    const { a0, b0, state } = cluster();
    a0.leaving = "pod a0 is being deleted";
    state.record = watch(state).record;
    a0.info = undefined;
    state.record = watch(state, silence).record;
    Object.assign(b0.info.self, { primary: undefined, slots: THIRDS[0], epoch: 9 });
    return watch(state).events.map(({ reason }) => reason);
  });
  assert.deepEqual(reasons, [["SwitchedOver"], ["FailedOver"]]);
});

Deno.test("a silent primary is left to Valkey, until somebody forces a promotion", () => {
  const { a0, state } = cluster();
  a0.info = undefined;
  const { said, outage } = watch(state, 22);
  assert.deepEqual([said, outage.reason], [[], "FailoverBlocked"]);
  assert.deepEqual(watch({ ...state, requests: { force: outage.message.split("=")[1] } }).said, [
    "b0 promote unvoted",
  ]);
  assert.deepEqual(watch({ ...state, requests: { force: "b0@0" } }).said, []);
});

const QUARTERS = ["0-4095", "4096-8191", "8192-12287", "12288-16383"];

/** The named primaries have been silent for six seconds, and the other servers have noticed. */
function split(ranges, silent) {
  const servers = cluster(ranges);
  for (const name of silent) {
    Object.assign(servers[name].info.self, { failing: true, silence: 6 });
    servers[name].info = undefined;
  }
  for (const { info } of servers.state.shards.flat().filter(({ info }) => info)) {
    info.down = true;
    if (silent.includes(info.self.primary)) Object.assign(info, { linkUp: false, silence: 6 });
  }
  return servers;
}

Deno.test("replicas take over when half of the primaries are silent, and the record names them first", () => {
  const { said, record } = watch(split(QUARTERS, ["a0", "a3"]).state);
  assert.deepEqual([said, record.takeovers], [["b0 promote unvoted", "b3 promote unvoted"], ["b0", "b3"]]);
  assert.deepEqual(watch(split(QUARTERS, ["a0"]).state).said, []);
  assert.equal(watch({ ...cluster(QUARTERS).state, record }).record.takeovers, undefined);
});

Deno.test("a replica doesn't take over without a majority while that could lose writes", () => {
  const seenAs = ({ info }, id, failing) => info.view.set(id, { ...info.view.get(id), failing });
  for (
    const [why, change] of [
      ["the instance is paused", ({ state }) => state.paused = true],
      ["it hasn't noticed the split", ({ b0 }) => b0.info.down = false],
      ["it lost its primary long before", ({ b0 }) => b0.info.silence = 30],
      ["it wasn't in sync", ({ state }) => state.record.primaries[0].synced = []],
      ["it doesn't reach a primary", ({ b0 }) => seenAs(b0, "a1", true)],
      ["a primary still reaches the old one", ({ a1 }) => seenAs(a1, "a0", false)],
      ["the other side has had a takeover", ({ state }) => state.record.takeovers = ["unknown"]],
    ]
  ) {
    const servers = split(QUARTERS, ["a0", "a3"]);
    change(servers);
    assert.ok(!watch(servers.state).said.includes("b0 promote unvoted"), why);
  }
});

Deno.test("when most primaries are silent, replicas take over only once every silent server has stopped", () => {
  const { state, a0, a1, b2 } = split(THIRDS, ["a0", "a1"]);
  a0.onDeadNode = true;
  a1.endedRun = "an earlier run";
  assert.deepEqual(watch(state).said, []);
  a1.endedRun = "a1";
  assert.deepEqual(watch(state).said, ["b0 promote unvoted", "b1 promote unvoted"]);
  b2.info = undefined;
  assert.deepEqual(watch(state).said, []);
});

Deno.test("slots start empty only once each pod of their shard answers as another node", () => {
  const renewed = (names) => {
    const { state, ...servers } = cluster();
    for (const name of names) {
      const { self, view } = servers[name].info;
      self.failing = true;
      servers[name].info = {
        keys: 0,
        gated: true,
        view,
        self: { id: `new-${name}`, address: name, slots: "", epoch: 0, open: [] },
      };
    }
    const all = state.shards.flat();
    for (const { info } of all) for (const { info: { self } } of all) info.view.set(self.id, self);
    return { state, ...servers };
  };
  const forgets = ({ state }) => watch(state, 12).said.some((command) => command.endsWith("forget a0"));
  assert.deepEqual(watch(renewed(["a0"]).state, 12).said, ["b0 promote unvoted"]);
  const silent = renewed(["a0"]);
  silent.b0.info = undefined;
  assert.deepEqual([forgets(silent), forgets(renewed(["a0", "b0"]))], [false, true]);
});

Deno.test("slots are first assigned evenly, or as they were backed up, and not while a server with a volume is missing", () => {
  const { state, b1, ...servers } = cluster(["", "", ""]);
  state.record = undefined;
  assert.deepEqual(watch(state).said, ["a0 claim 0 5461", "a1 claim 5462 10922", "a2 claim 10923 16383"]);
  ["0-9", "10-19 21", "20 22-16383"].forEach((slots, index) => servers[`a${index}`].intake = { slots });
  assert.deepEqual(watch(state).said, ["a0 claim 0 9", "a1 claim 10 19 21 21", "a2 claim 20 20 22 16383"]);
  b1.info = undefined;
  assert.deepEqual(watch(state, 2).said, []);
});

Deno.test("slots move a batch at a time, after repairs, and only where they fit", () => {
  const growing = cluster([...THIRDS, ""]);
  assert.deepEqual(watch(growing.state).said, ["a2 move a3 15872 16383"]);
  for (const flaw of ["leaving", "claimDeleting"]) {
    growing.a3[flaw] = growing.b3[flaw] = true;
    assert.deepEqual(watch(growing.state).said, [], flaw);
    growing.a3[flaw] = growing.b3[flaw] = undefined;
  }
  growing.a3.info.down = true;
  assert.deepEqual([watch(growing.state).said, watch(growing.state, 2).stalled.message], [
    [],
    "waiting for a3",
  ]);
  growing.a3.info.down = false;
  growing.a1.info.move = { running: true };
  assert.deepEqual(watch(growing.state).said, []);
  growing.a1.info.move = growing.b1.info = undefined;
  assert.deepEqual([watch(growing.state, 2).said, watch(growing.state, 2).stalled.message], [
    [],
    "waiting for b1",
  ]);

  const { state, a2 } = cluster(["0-4095", "4096-8191", "8192-12287", "12288-16383"]);
  state.wanted = 3;
  assert.deepEqual([watch(state).said, watch(state).emptied], [["a3 move a0 15872 16383"], undefined]);
  a2.info.room = 30;
  assert.deepEqual([watch(state).said, watch(state).stalled.reason], [[], "ShrinkWouldNotFit"]);
});

/** Slot 16383 is moving from shard 2 to shard 0, and the named servers report that. */
function halfMoved(ends = ["a2", "a0"]) {
  const servers = cluster();
  for (const [name, importing, peer] of [["a2", false, "a0"], ["a0", true, "a2"]]) {
    if (ends.includes(name)) servers[name].info.self.open = [{ slot: 16383, importing, peer }];
  }
  return servers;
}

Deno.test("a half-moved slot is finished though the shares are equal, and waits only for its two primaries", () => {
  const finishing = ["a2 move a0 16383 16383"];
  for (const ends of [["a2", "a0"], ["a2"], ["a0"]]) {
    const { state, b1 } = halfMoved(ends);
    b1.info = undefined;
    assert.deepEqual(watch(state).said, finishing, ends.join());
  }
  for (const end of ["a2", "a0"]) {
    const servers = halfMoved();
    servers[end].info = undefined;
    const { said, stalled } = watch(servers.state, 2);
    assert.deepEqual(said, [], end);
    assert.match(
      reshardingOf([5462, 5461, 5461].map((slots) => ({ slots })), 3, stalled).message,
      /16383 is half/,
    );
  }
  assert.deepEqual(watch({ ...halfMoved().state, paused: true }).said, []);
});

Deno.test("a slot is closed only once its server knows the new owner, or its target has gone", () => {
  const { state, a0, a2 } = halfMoved(["a2"]);
  Object.assign(a0.info.self, { slots: "0-5461 16383", epoch: 9 });
  assert.deepEqual(watch(state).said, []);
  a2.info.self.slots = "10923-16382";
  assert.deepEqual(watch(state).said, ["a2 close 16383"]);

  const lost = halfMoved(["a2"]);
  lost.a2.info.self.open[0].peer = "gone";
  lost.a2.info.view.set("gone", { id: "gone", slots: "", epoch: 0, open: [] });
  assert.deepEqual(watch(lost.state).said, ["a2 close 16383"]);
});

Deno.test("a switchover and a move of keys never run together", () => {
  const { state, a2 } = halfMoved();
  a2.leaving = "it is being deleted";
  assert.deepEqual(watch({ ...state, migration: { running: true } }).said, []);
  assert.deepEqual(watch(state).said, ["b2 promote lossless"]);
});

Deno.test("a move that fails is reported with its cause until one succeeds, and is tried again after a pause", () => {
  const { state, a2, a3 } = cluster([...THIRDS, ""]);
  const seen = (migration) => {
    const { said, stalled } = watch({ ...state, migration });
    return [said.length, stalled?.reason, stalled?.message.split(": ")[1]];
  };
  assert.deepEqual(seen({ failure: "OOM", secondsAgo: 1 }), [0, "MoveFailed", "OOM"]);
  assert.deepEqual(seen({ failure: "OOM", secondsAgo: 6 }), [1, "MoveFailed", "OOM"]);
  assert.deepEqual(seen({ secondsAgo: 1 }), [1, undefined, undefined]);
  a2.info.move = { failure: "lost", running: true };
  a3.info.move = { failure: "OOM", secondsAgo: 6 };
  assert.deepEqual(seen(), [0, "MoveFailed", "OOM; lost"]);
});

Deno.test("a shard goes only when the others are known to have every slot", () => {
  const { state, a1 } = cluster([...THIRDS, ""]);
  state.wanted = 3;
  assert.equal(watch(state).emptied, 3);
  a1.info = undefined;
  assert.equal(watch(state).emptied, undefined);
});

Deno.test("primaries hand over one at a time, and leave a node that runs most of them", () => {
  const { state, a0, a1 } = cluster();
  a1.node = 0;
  assert.deepEqual(watch(state).said, ["b0 promote lossless"]);
  assert.deepEqual(watch({ ...state, requests: { switchover: "a0@1" } }).said, []);
  a0.leaving = a1.leaving = "it is being deleted";
  assert.deepEqual(watch(state).said, ["b0 promote lossless"]);
  assert.deepEqual(watch({ ...state, paused: true }).said, []);
});

Deno.test("a primary that still waits to take writes doesn't hand over", () => {
  const { state, a0 } = cluster();
  a0.leaving = "it is being deleted";
  a0.info.down = true;
  assert.deepEqual(watch(state).said, []);
});

Deno.test("a rollout takes one shard at a time, and waits for a repair in another", () => {
  const due = { outdated: { action: "restart" } };
  const holdUps = (...shards) => shards.map((shard) => blockedBy(shard, shards));
  assert.deepEqual(holdUps([{}], [due], [due]), ["its turn", undefined, "its turn"]);
  assert.deepEqual(holdUps([due], [{ ...due, unavailable: {} }]), ["its turn", undefined]);
  assert.equal(holdUps([due], [{ name: "ailing", unavailable: {} }])[0], "ailing");
  // A shard that runs no server has nothing to wait for.
  assert.deepEqual(rollingRestart([{ name: "down", ...due }], "down", ["down"], false, "ailing"), [
    due.outdated,
  ]);
});

Deno.test("what can't work with shards is refused by its field", () => {
  const fields = (more, version = "9.0", name = "cache") =>
    shardErrors(name, {
      version,
      spec: Spec.parse({ shards: 3, instance: { memory: { size: "1Gi" } }, ...more }),
    })
      .map((error) => error.split(":")[0]);
  assert.deepEqual(fields({}), []);
  assert.deepEqual(fields({ bootstrap: { s3: { bucket: "abc", key: "k" } } }), ["spec.bootstrap.s3.key"]);
  const spec = {
    service: { type: "NodePort" },
    failover: "Available",
    bootstrap: { server: { host: "old" } },
    configuration: { Databases: 2 },
  };
  assert.deepEqual(fields(spec, "8.1", "n".repeat(49)), [
    ...["metadata.name", "spec.version", "spec.service.type", "spec.failover"],
    ...["spec.bootstrap.server", "spec.configuration.Databases"],
  ]);
});

Deno.test("slots are written and read as Valkey does", () => {
  for (const text of ["", "0", "0-2 4 16382-16383"]) assert.equal(slotText(slotsIn(text)), text);
});
