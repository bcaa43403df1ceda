import assert from "node:assert/strict";
import { Snapshots } from "../../handlers/valkey_backup/snapshots.ts";
import { Valkey } from "../../resources/valkey/kind.ts";
import { ValkeyBackup } from "../../resources/valkey_backup/kind.ts";
import { newRun, runAnnotation } from "../../resources/valkey_backup/run.ts";
import { lastBackup } from "../../resources/valkey_backup/schedule.ts";
import { KEYS } from "../../resources/valkey_backup/store.ts";
import { Job, PersistentVolumeClaim, Pod, StatefulSet } from "../../runtime/mod.ts";
import { eventually } from "../../runtime/testing.ts";
import { kubectl } from "../access.ts";
import { refuse } from "../e2e/admission_policy.ts";
import { allHandlers, Team, volume } from "./team.ts";

const s3 = { bucket: "backups", credentialsSecret: "s3" };
const CREDENTIALS = Object.fromEntries(KEYS.map((key) => [key, "unused"]));
/** Half a year away. */
const SCHEDULE = `0 3 1 ${(new Date().getUTCMonth() + 6) % 12 + 1} *`;

const ask = (team, name) => team.create(ValkeyBackup, name, { spec: { valkeyName: "cache" } });
const backupsOf = async (team) => (await team.list(ValkeyBackup)).map(({ metadata }) => metadata.name);

/** Makes the schedule find that it has missed every time since the given day of January 2020. */
async function fallDue(team, day) {
  await team.stopController();
  const { status: { backup } } = await team.get(Valkey, "cache");
  await team.setStatus(Valkey, "cache", { backup: { ...backup, nextAt: `2020-01-${day}T03:00:00.000Z` } });
  await team.startController();
}

/** Notes how the backup ended, as the controller does once its Job has. */
async function finish(team, name, startedAt, outcome) {
  const run = { ...newRun(await team.until(ValkeyBackup, name), { s3 }, startedAt), ...outcome };
  await team.patch(ValkeyBackup, name, { metadata: { annotations: runAnnotation(run) } });
}

const uploaded = (more = {}) => ({
  uploaded: {
    file: "dump.rdb",
    sha256: "0",
    size: 1,
    server: "cache-0",
    completedAt: "2020-02-01T00:00:00Z",
    ...more,
  },
});

Deno.test("a backup names the instance or the server that it lacks, and can't be pointed elsewhere", async () => {
  await using team = await Team.start();
  await ask(team, "early");
  await team.condition(ValkeyBackup, "early", "Ready", "NoInstance");
  await assert.rejects(team.patch(ValkeyBackup, "early", { spec: { valkeyName: "other" } }), /is fixed/);
  await team.deploy({ backup: { s3 } });
  await ask(team, "second");
  await team.condition(ValkeyBackup, "second", "Ready", "NoServer");
  assert.match(await team.message("BackedUp", "SecretMissing"), /credentialsSecret: there is no Secret s3/);
});

Deno.test("a backup names the store or the Secret that it lacks, and gets its Job once it has them", async () => {
  await using team = await Team.start();
  await team.forbidPods();
  for (const [name, spec] of Object.entries({ cache: { backup: { s3 } }, storeless: {} })) {
    await team.apply(spec, name);
    await team.until(StatefulSet, name);
  }
  // With only the backups' handler running, the servers that the test reports stay in the status.
  await team.stopController();
  for (const name of ["cache", "storeless"]) {
    await team.setStatus(Valkey, name, { servers: [{ name: `${name}-0`, role: "primary" }] });
    await team.create(ValkeyBackup, name, { spec: { valkeyName: name } });
  }
  await team.run({ handlers: [new Snapshots({ image: "localhost/never-pulled:agent" })] });
  await team.condition(ValkeyBackup, "storeless", "Ready", "NoStore");
  const { status } = await team.condition(ValkeyBackup, "cache", "Ready", "SecretMissing");
  assert.match(status.conditions[0].message, /credentialsSecret: there is no Secret s3/);
  assert.deepEqual(await team.list(Job), []);

  await team.putSecret("s3", CREDENTIALS);
  await ask(team, "second");
  await team.until(ValkeyBackup, "second", ({ status }) => status?.state === "Running");
  assert.ok((await team.list(Job)).some(({ metadata }) => metadata.ownerReferences[0].name === "second"));
});

Deno.test("a backup is Complete though its Job can't be deleted", async () => {
  await using team = await Team.start();
  await team.forbidPods();
  await team.putSecret("s3", CREDENTIALS);
  await team.apply({ backup: { s3 } });
  await team.until(StatefulSet, "cache");
  await team.stopController();
  await team.setStatus(Valkey, "cache", { servers: [{ name: "cache-0", role: "primary" }] });
  await team.run({ handlers: [new Snapshots({ image: "localhost/never-pulled:agent" })] });
  await ask(team, "nightly");
  await team.until(ValkeyBackup, "nightly", ({ status }) => status?.state === "Running");

  await using _policy = await refuse(team, "DELETE", "batch", "jobs");
  const tryToDelete = () => kubectl("delete", "jobs", "--all", "-n", team.namespace, "--dry-run=server");
  await eventually(() => assert.rejects(tryToDelete, /denied request/).then(() => true));
  await finish(team, "nightly", 1_000, uploaded());
  await team.until(ValkeyBackup, "nightly", ({ status }) => status.state === "Complete");
});

Deno.test("a schedule makes up for missed times once, and keeps the objects whose files retention has kept", async () => {
  await using team = await Team.start();
  const { status } = await team.deploy({ backup: { schedule: SCHEDULE, keep: 1, s3 } });
  assert.match(status.backup.nextAt, /-01T03:00:00.000Z$/);
  const [first, second] = ["cache-202001100300", "cache-202001110300"];
  const rescheduled = () =>
    team.until(Valkey, "cache", (now) => now.status.backup.nextAt === status.backup.nextAt);

  await fallDue(team, 10);
  await rescheduled();
  assert.deepEqual(await backupsOf(team), [first]);
  await ask(team, "by-hand");
  await finish(team, "by-hand", 1_000, uploaded());

  // The next one waits for as long as the first hasn't ended.
  await fallDue(team, 11);
  await team.change({ configuration: { hz: 20 } });
  assert.deepEqual(await backupsOf(team), ["by-hand", first]);
  await finish(team, first, 2_000, uploaded());
  await finish(team, second, 3_000, uploaded({ keptFrom: new Date(3_000).toISOString() }));
  await team.gone(ValkeyBackup, first);
  await team.until(Valkey, "cache", ({ status }) => status.backup.last === second);
  await rescheduled();

  await team.delete(Valkey, "cache");
  await team.gone(StatefulSet, "cache");
  assert.deepEqual(await backupsOf(team), ["by-hand", second]);
});

Deno.test("a schedule keeps only its newest objects while the store refuses to delete files", async () => {
  await using team = await Team.start();
  await team.deploy({ backup: { schedule: SCHEDULE, keep: 2, s3 } });
  for (const day of [10, 11, 12]) {
    await fallDue(team, day);
    await finish(team, `cache-202001${day}0300`, day * 1_000, uploaded({ retentionFault: "Access Denied" }));
  }
  await team.gone(ValkeyBackup, "cache-202001100300");
  assert.deepEqual(await backupsOf(team), ["cache-202001110300", "cache-202001120300"]);
});

Deno.test("a deleted instance stays until its last backup's status says Complete", async () => {
  await using team = await Team.start();
  const last = lastBackup(await team.deploy({ backup: { s3, beforeDelete: true } }));
  const { name } = last.metadata;
  await team.stopController();
  await team.setStatus(Valkey, "cache", { version: "9.1.0" });
  await team.create(ValkeyBackup, name, last);
  await finish(team, name, 1_000, uploaded({ retentionFault: "Access Denied" }));
  await team.delete(Valkey, "cache");

  await team.run({ handlers: (await allHandlers()).filter((each) => !(each instanceof Snapshots)) });
  await team.condition(Valkey, "cache", "Ready", "BackingUp");
  await team.run({ handlers: [new Snapshots({ image: "localhost/never-pulled:agent" })] });
  await team.gone(Valkey, "cache");
  assert.equal((await team.get(ValkeyBackup, name)).status.state, "Complete");
});

for (
  const [form, spec, oldClaim] of [
    ["sharded", { shards: 3 }, "data-db-s7-0"],
    ["replicated", { replicas: 2 }, "data-db-s7-s0-0"],
  ]
) {
  Deno.test(`a new ${form} instance is restored, though the other form has left claims of its name`, async () => {
    await using team = await Team.start();
    await team.create(PersistentVolumeClaim, oldClaim, {
      metadata: { labels: { "valet.db/instance": "db-s7" }, annotations: { "valet.db/epoch": "4" } },
      spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } },
    });
    await team.putSecret("s3", CREDENTIALS);
    await team.apply({ ...spec, ...volume(), bootstrap: { s3: { ...s3, prefix: "earlier" } } }, "db-s7");
    assert.equal((await team.settled("db-s7")).status.bootstrap, "Pending");
    const workloads = await team.list(StatefulSet);
    assert.equal(workloads.length, spec.shards ?? 1);
    for (const { spec } of workloads) assert.equal(spec.template.spec.initContainers[0].name, "restore");
  });
}

Deno.test("a store that has failed its test is tested again, though nothing else changes", async () => {
  await using team = await Team.start();
  await team.putSecret("s3", CREDENTIALS);
  const { status: { backup } } = await team.deploy({ backup: { s3 } });
  const [first] = await team.list(Job);
  await team.stopController();
  // The next attempt is due 15 seconds after the first has ended.
  const trial = { ...backup.trial, endedAt: new Date(Date.now() - 10_000).toISOString(), failures: 1 };
  await team.setStatus(Valkey, "cache", { backup: { ...backup, trial } });
  await team.startController();
  await eventually(async () =>
    (await team.list(Job)).some(({ metadata }) => metadata.name !== first.metadata.name)
  );
});

Deno.test("a backup runs once, though it is recreated from a copy", async () => {
  await using team = await Team.start();
  const spec = { valkeyName: "cache" };
  const midway = newRun({ metadata: { uid: "earlier", namespace: team.namespace }, spec }, { s3 }, 0);
  for (const [name, run] of Object.entries({ midway, whole: { ...midway, ...uploaded() } })) {
    await team.create(ValkeyBackup, name, { metadata: { annotations: runAnnotation(run) }, spec });
  }
  assert.equal((await team.condition(ValkeyBackup, "midway", "Ready", "Recreated")).status.state, "Failed");
  assert.equal(
    (await team.condition(ValkeyBackup, "whole", "Ready", "Complete")).status.checksum,
    "sha256:0",
  );
  assert.deepEqual(await team.list(Job), []);
});

Deno.test("a bootstrap names the backup or the Secret that it lacks, makes no pod meanwhile, and can be given up", async () => {
  await using team = await Team.start();
  await team.apply({ bootstrap: { backup: { name: "absent" } } });
  assert.match(await team.message("Ready", "BackupUnavailable"), /there is no ValkeyBackup absent/);
  await team.edit({ bootstrap: { backup: null, s3: { ...s3, key: "dump.rdb" } } });
  assert.match(await team.message("Ready", "SecretMissing"), /credentialsSecret: there is no Secret s3/);
  assert.equal(await team.get(StatefulSet, "cache"), undefined);
  await team.change({ bootstrap: null });
  assert.doesNotMatch(JSON.stringify((await team.get(Pod, "cache-0")).spec), /dump\.rdb/);
});
