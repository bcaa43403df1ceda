// These follow the runbooks in docs/filling-up.md.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { fillVolume } from "../../disk_faults.ts";
import { infoField } from "../../valkey.ts";
import { volumeOf } from "../faults.ts";
import { succeeds } from "../plugin.ts";
import { scenario } from "../scenario.ts";
import { SMALL_VOLUME } from "../team.ts";

const patch = (team, instance) =>
  team.kubectl("patch", "valkey", "cache", "--type=merge", "-p", JSON.stringify({ spec: { instance } }));

scenario("memory that is filling is reported before a write fails, and a resize mends it", {
  pods: 1,
  seconds: 25,
  kubernetes: "1.33",
}, async (team) => {
  const cache = await team.ready();
  const redis = await cache.attach();
  const limit = Number(await infoField(redis, "maxmemory"));
  for (let sent = 0; sent < 2000 && Number(await infoField(redis, "used_memory")) < 0.87 * limit; sent++) {
    await redis.rpush("forgotten:queue", randomBytes(120_000));
  }
  assert.match(await cache.condition("Ready", "MemoryNearlyFull"), /raise spec.instance.memory.size/);
  assert.match(
    await team.kubectl("get", "valkey", "cache", "-o=wide"),
    /^cache +True +MemoryNearlyFull .* 8\d +Current /m,
  );
  assert.doesNotMatch(await succeeds(team, "status cache"), /Nothing is wrong/);
  assert.match(await succeeds(team, "doctor cache"), /forgotten:queue/);

  await patch(team, { memory: { size: "256Mi" } });
  await cache.condition("Ready", "Running");
  assert.ok((await cache.get()).status.usage.memory.percent < 50);
  await redis.set("on", "the same connection");
});

scenario("a disk that is filling is reported before a write fails, and a larger claim mends it", {
  pods: 1,
  seconds: 25,
}, async (team) => {
  const cache = await team.ready({ instance: SMALL_VOLUME });
  const workload = await cache.startWorkload();
  using _ballast = await fillVolume(await volumeOf(team.kit, "cache-0"), 11 * 2 ** 20);
  assert.match(
    await cache.condition("Ready", "VolumeNearlyFull"),
    /raise spec.instance.persistentVolumeClaim.size/,
  );
  assert.ok((await cache.get()).status.usage.volume.percent >= 80);

  await patch(team, { persistentVolumeClaim: { size: "192Mi" } });
  await cache.condition("Ready", "Running");
  await workload.assertKept();
  assert.deepEqual(workload.errorReplies, []);
});
