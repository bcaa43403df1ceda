// The longer operations that chaos overlaps with faults: stops, patches, autoscaling, backups and the archive.
import assert from "node:assert/strict";
import { ValkeyBackup } from "../../../resources/valkey_backup/kind.ts";
import { eventually } from "../../../runtime/testing.ts";
import { archiving, podWith, restore } from "../archiving.ts";
import { ask, storeFor } from "../backing.ts";
import { signal } from "../faults.ts";
import { SMALL_VOLUME } from "../team.ts";
import { insist } from "./faults.ts";

/** Zeros take memory, but almost no room in an AOF or a snapshot. */
const FILL_MEMORY = `
  local function field(name) return tonumber(string.match(redis.call('INFO', 'memory'), name .. ':(%d+)')) end
  for index = 1, 400 do
    if field('used_memory') > 0.82 * field('maxmemory') then break end
    redis.call('SETRANGE', KEYS[1] .. index, 500000, 'x')
  end`;
const FREE_MEMORY = "for index = 1, 400 do redis.call('DEL', KEYS[1] .. index) end";

export async function specFor(team) {
  const store = await storeFor(team);
  const updates = { policy: "Immediately", minReadySeconds: 0 };
  return {
    valkeyClassName: await team.ownClass({ rebuildAfter: "10s", updates }),
    instance: {
      memory: { size: "256Mi" },
      persistentVolumeClaim: { ...SMALL_VOLUME.persistentVolumeClaim, size: "128Mi" },
    },
    // A volume that has been filled grows, and the test that fills it allows no more than this.
    autoscaling: { volume: { max: "256Mi" } },
    backup: { s3: store.spec, continuous: true },
  };
}

/** Waits until the action has given every server a new pod. */
export async function podsReplacedBy(cache, action) {
  const old = (await insist(() => cache.get())).status.servers.map(({ uid }) => uid);
  await insist(action);
  await eventually(
    async () => (await cache.get()).status.servers.every(({ uid }) => !old.includes(uid)),
    "6m",
  );
}

/** `use` runs its argument with a client of the instance. */
export function featureFaults(cache, use) {
  const { team, kit } = cache;
  const status = async () => (await cache.get()).status;
  const script = (source) => use((redis) => redis.eval(source, 1, "{ballast}:"));
  return {
    restart: () => podsReplacedBy(cache, () => cache.requestRestart()),
    patch() {
      const podTemplate = { metadata: { annotations: { patched: `${Date.now()}` } } };
      return podsReplacedBy(cache, () => team.editClass({ podTemplate }));
    },
    async "stop and start"() {
      await insist(() => cache.edit({ stopped: true }));
      await eventually(async () => /set it to false/.test((await status()).stop.message), "4m");
      await insist(() => cache.edit({ stopped: false }));
    },
    async autoscale() {
      await insist(() => cache.edit({ autoscaling: { memory: { max: "320Mi" } } }));
      await eventually(async () => {
        await script(FILL_MEMORY);
        return await eventually(async () => (await status()).autoscaling.memory, "10s");
      }, "4m");
      await insist(() => script(FREE_MEMORY));
      await insist(() => cache.edit({ autoscaling: { memory: null } }));
    },
    /** Another fault may make the backup fail, but none may leave it hanging. */
    async "back up"() {
      const name = `chaos-${Date.now()}`;
      await insist(async () => await kit.get(ValkeyBackup, name) ?? await ask(team, name));
      await eventually(
        async () => ["Complete", "Failed"].includes((await kit.get(ValkeyBackup, name)).status.state),
        "6m",
      );
    },
    "kill the archiver": () =>
      insist(async () => signal(kit, await podWith(cache, "archiver"), "SIGKILL", "archiver")),
  };
}

/** Restores the present moment in place. The workload must have stopped, so the data must come back unchanged. */
export async function assertArchived(cache, { workload, isHealthy }) {
  const lost = async () => (await workload.lost()).map(({ key }) => key);
  const [before, time] = [await lost(), new Date().toISOString()];
  await archiving(cache);
  await eventually(async () => (await cache.get()).status.archive.to >= time, "6m");
  await restore(cache, "after-chaos", { time });
  await eventually(isHealthy, "6m");
  assert.deepEqual(await eventually(lost, "1m"), before, "the archive differs from the instance");
}
