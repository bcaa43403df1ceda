import assert from "node:assert/strict";
import { holdsDrain, nextSurge } from "../../resources/valkey/workload/surge.ts";

const now = Date.parse("2026-03-02T12:00:00Z");
const was = (state, seconds = 1) => ({
  state,
  message: state,
  since: new Date(now - seconds * 1000).toISOString(),
});
const cramped = (seconds) => ({ ...was("Surging", 900), noRoomSince: was("", seconds).since });
const idle = { name: "cache-0", runId: "a", role: "primary" };
const due = { ...idle, outdated: { action: "wait" } };
const cordoned = { ...idle, draining: "it is cordoned" };
const stuck = (reason) => ({ name: "cache-1", unavailable: { reason, message: reason } });
const standIn = { name: "cache-1", runId: "b", role: "primary" };

const CASES = {
  "nothing is due": [{ servers: [idle], isClean: true }, undefined],
  "a restart is due": [{ servers: [due] }, "Surging"],
  "the node is draining": [{ servers: [cordoned] }, "Surging"],
  "the agent misses a report": [
    { servers: [{ ...due, runId: undefined }], before: was("Surging") },
    "Surging",
  ],
  "scaling up hides the restart": [{
    servers: [{ ...idle, outdated: { reason: "Applying" } }],
    before: was("Surging"),
  }, "Surging"],
  "an update that gave up its turn doesn't try again at once": [{
    servers: [idle],
    before: was("NoRoom"),
    isClean: true,
  }, "NoRoom"],
  "a new request does": [{ servers: [due], before: was("NoRoom"), request: "now" }, "Surging"],
  "the instance is paused": [{ servers: [cordoned], isOn: false }, undefined],
  "the replica may yet get a node": [
    { servers: [due, stuck("Unschedulable")], before: cramped(59) },
    "Surging",
  ],
  "the replica has found no room": [
    { servers: [due, stuck("PodRefused")], before: cramped(61) },
    "NoRoom",
  ],
  "its volume has no room for the data": [
    { servers: [due, stuck("VolumeFull")], before: cramped(61) },
    "NoRoom",
  ],
  "a replica that is evicted late in a surge gets its own time to find a node": [
    { servers: [cordoned, stuck("Unschedulable")], before: was("Surging", 300) },
    "Surging",
  ],
  "an image that doesn't start never reaches the server": [
    { servers: [due, stuck("ContainerExited")], before: was("Surging", 9000) },
    "Surging",
  ],
  "there is no second try at once": [{ servers: [due], before: was("NoRoom", 299) }, "NoRoom"],
  "but there is one later": [{ servers: [due], before: was("NoRoom", 301) }, "Surging"],
  "the server's new pod is starting": [
    { servers: [stuck("Starting"), standIn], before: was("Surging") },
    "Surging",
  ],
  "it has caught up": [
    { servers: [{ ...idle, role: "replica" }, standIn], before: was("Surging") },
    "Ending",
  ],
  "the change was reverted": [
    { servers: [idle, stuck("ContainerExited")], before: was("Surging") },
    "Ending",
  ],
  "nothing is left": [{ servers: [idle], before: was("Ending"), isClean: true }, undefined],
};

for (const [title, [facts, state]] of Object.entries(CASES)) {
  Deno.test(`a surge: ${title}`, () => assert.equal(nextSurge({ isOn: true, now, ...facts })?.state, state));
}

Deno.test("a drain of the primary's node is held up for ten minutes at most, and not once there is no room", () => {
  const holdsAfter = (seconds, servers) => {
    const before = nextSurge({ isOn: true, now, servers: [cordoned] });
    const later = now + seconds * 1000;
    return holdsDrain(nextSurge({ isOn: true, now: later, servers, before }), later);
  };
  assert.deepEqual([holdsAfter(599, [cordoned]), holdsAfter(601, [cordoned])], [true, false]);
  assert.ok(holdsAfter(9000, [{ ...cordoned, role: "replica" }, standIn]));
  assert.deepEqual([holdsDrain(undefined, now), holdsDrain(was("NoRoom"), now)], [true, false]);
});

Deno.test("the drain of a replica's node isn't held up for good while the primary hangs", () => {
  const servers = [
    { ...due, unavailable: { reason: "ServerUnresponsive" } },
    { ...stuck("Syncing"), draining: "it is cordoned" },
  ];
  const surge = nextSurge({ isOn: true, now, servers, before: was("Surging") });
  assert.deepEqual([599, 601].map((seconds) => holdsDrain(surge, now + seconds * 1000)), [true, false]);
});

Deno.test("the wait for room begins when the replica first lacks it, and ends when it has some", () => {
  const after = (before, reason) => nextSurge({ isOn: true, now, servers: [due, stuck(reason)], before });
  assert.equal(after(was("Surging", 30), "Unschedulable").noRoomSince, new Date(now).toISOString());
  assert.equal(after(cramped(30), "Unschedulable").noRoomSince, cramped(30).noRoomSince);
  assert.equal(after(cramped(30), "Syncing").noRoomSince, undefined);
});
