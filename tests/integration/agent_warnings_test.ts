import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { FILES } from "../../resources/valkey/agent_protocol.ts";
import { eventually } from "../../runtime/testing.ts";
import { fillVolume } from "../disk_faults.ts";
import { freePort } from "../programs.ts";
import { client, infoField } from "../valkey.ts";
import { Sidecar } from "./sidecar.ts";

const MiB = 2 ** 20;
const reasonsOf = ({ warnings = [] }) => warnings.map(({ reason }) => reason).join();
const warns = (pod, reasons) => pod.until((server) => reasonsOf(server) === reasons);

async function fillTo(pod, percent, ...expiry) {
  const fields = async () =>
    (await pod.user.info("memory")).match(/^(used_memory|maxmemory):\d+/gm).map((line) =>
      Number(line.split(":")[1])
    );
  for (let keys = 0; keys < 5000; keys++) {
    const [used, limit] = await fields();
    if (100 * used / limit >= percent) return;
    await pod.user.set(crypto.randomUUID(), randomBytes(60_000), ...expiry);
  }
  assert.fail("the memory never filled");
}

Deno.test("memory that can't be evicted is warned of before a write fails, and small changes aren't reported", async () => {
  await using pod = await Sidecar.start({ maxmemory: 32 * MiB });
  await fillTo(pod, 50);
  pod.mount({ maxmemory: 30 * MiB });
  const { fullness } = await pod.until(({ fullness }) => fullness.memory.limitBytes === 30 * MiB);
  await fillTo(pod, fullness.memory.percent + 2);
  assert.deepEqual((await pod.report()).server.fullness, fullness);

  await fillTo(pod, 87);
  const { warnings, writeError, fullness: { memory } } = await warns(pod, "MemoryNearlyFull");
  assert.match(warnings[0].message, /^pod-0 .* raise spec.instance.memory.size/);
  assert.deepEqual([writeError, memory.percent >= 85], [undefined, true]);
  pod.mount({ directives: { "maxmemory-policy": "allkeys-lru" } });
  await warns(pod, "");
  // No key expires, so this policy has nothing to evict.
  pod.mount({ directives: { "maxmemory-policy": "volatile-lru" } });
  await warns(pod, "MemoryNearlyFull");
  await pod.user.flushall("SYNC");
  await fillTo(pod, 90, "EX", 600);
  await pod.until((server) => server.fullness.memory.percent >= 85 && !server.warnings);
});

Deno.test("a volume is warned of when it is nearly full, or has no room for a second snapshot", async () => {
  await using pod = await Sidecar.start({ persistence: "RDB" }, 0, "32m");
  {
    using _ballast = await fillVolume(pod.paths.data, 5 * MiB);
    const { fullness: { volume }, writeError } = await warns(pod, "VolumeNearlyFull");
    assert.deepEqual([volume.percent, volume.limitBytes, writeError], [84, 32 * MiB, undefined]);
  }
  await warns(pod, "");
  await pod.user.set("large", randomBytes(17 * MiB));
  await eventually(() => pod.control("BGSAVE"));
  assert.match((await warns(pod, "VolumeNearlyFull")).warnings[0].message, /no room for its next snapshot/);
});

Deno.test("the file that a snapshot is writing raises no warning", async () => {
  await using pod = await Sidecar.start({ persistence: "RDB" }, 0, "32m");
  for (let key = 0; key < 100; key++) await pod.user.set(key, randomBytes(110_000));
  // The agent may be saving a first snapshot of its own.
  await eventually(() => pod.control("SAVE"));
  await pod.change({ directives: { "rdb-key-save-delay": "15000" } });
  await eventually(() => pod.control("BGSAVE"));
  while (/rdb_bgsave_in_progress:1/.test(await pod.user.info("persistence"))) {
    assert.equal((await pod.report()).server.warnings, undefined);
  }
});

Deno.test("clients that are refused while the test write succeeds are reported, but not a stray mistake", async () => {
  await using pod = await Sidecar.start({ maxmemory: 8 * MiB, directives: { maxclients: "40" } });
  const refused = async (count, ...command) => {
    for (let sent = 0; sent < count; sent++) await assert.rejects(pod.user.call(...command));
  };
  await refused(2, "CONFIG", "GET", "save");
  assert.equal((await pod.report()).server.warnings, undefined);
  await refused(10, "CONFIG", "GET", "save");
  await warns(pod, "CommandsRefused");
  await refused(10, "AUTH", "app", "last year's password");
  await warns(pod, "LoginsRefused,CommandsRefused");

  using pool = new DisposableStack();
  for (let count = 0; count < 35; count++) await pool.use(client({ path: pod.paths.socket })).ping();
  await pod.until((server) => reasonsOf(server).startsWith("ConnectionsNearlyFull"));
});

Deno.test("a locked-out replica raises no warning, but a client with a wrong password still does", async () => {
  await using pod = await Sidecar.start({}, freePort());
  await using lockedOut = await Sidecar.start();
  await lockedOut.change({}, { [FILES.replicationPassword]: "from before its node was lost" });
  await lockedOut.control("REPLICAOF", "127.0.0.1", pod.port);
  await eventually(async () => await infoField(pod.user, "acl_access_denied_auth") >= 10, "30s");
  assert.equal((await pod.change({ directives: { hz: "11" } })).warnings, undefined);
  for (let sent = 0; sent < 10; sent++) await assert.rejects(pod.user.auth("app", "last year's password"));
  await warns(pod, "LoginsRefused");
});
