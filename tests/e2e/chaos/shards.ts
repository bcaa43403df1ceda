// Runs chaos on three or four shards of two servers each.
import { setTimeout as delay } from "node:timers/promises";
import { eventually } from "../../../runtime/testing.ts";
import { seeded } from "../../random.ts";
import { valuesOf } from "../../valkey.ts";
import { Sharded } from "../sharding.ts";
import { insist } from "./faults.ts";
import { specFor } from "./features.ts";
import { inflict } from "./inflict.ts";

export async function chaos(team, operator, options) {
  const random = seeded(options.seed + 1);
  const sharded = await Sharded.start(team, await specFor(team));
  const { cache } = sharded;
  async function reshard() {
    const shards = 7 - (await insist(() => cache.get())).spec.shards;
    await insist(() => cache.edit({ shards }));
  }
  return await inflict(cache, operator, { ...options, random }, {
    faults: {
      reshard,
      "delete every pod": () => insist(() => team.deletePods("--all")),
      async scale() {
        for (const replicas of [1, 2]) {
          await insist(() => cache.edit({ replicas }));
          await insist(() => sharded.settled());
        }
      },
      async "reshard, and kill it midway"(pod) {
        await reshard();
        await eventually(async () => {
          const { metadata, status: { resharding, observedGeneration } } = await cache.get();
          return observedGeneration === metadata.generation && (resharding?.slotsLeft ?? 0) < 4096;
        }, "4m");
        await delay(random(300));
        await insist(() => cache.kill("valkey", pod));
      },
    },
    workload: await sharded.startWorkload({ wait: true }),
    use: (work) => work(sharded.client),
    read: (keys) => valuesOf(sharded.client, keys),
    async roles() {
      const [{ servers }, shard] = [await sharded.settled(), random(3)];
      return ["primary", "replica"].map((role) =>
        servers.find((each) => each.shard === shard && each.role === role).name
      );
    },
    isHealthy: () => sharded.assertWhole().then(() => true),
  });
}
