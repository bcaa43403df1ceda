// Runs chaos on three servers.
import { setTimeout as delay } from "node:timers/promises";
import { seeded } from "../../random.ts";
import { QUICK } from "../../valkey.ts";
import { insist, switchOver } from "./faults.ts";
import { podsReplacedBy, specFor } from "./features.ts";
import { inflict } from "./inflict.ts";

export async function chaos(team, operator, options) {
  const random = seeded(options.seed + 1);
  const cache = await team.seeded({ replicas: 3, restartStrategy: "Surge", ...await specFor(team) });
  const summary = await inflict(cache, operator, { ...options, random }, {
    faults: {
      async scale() {
        for (const replicas of [1 + random(2), 3]) {
          await insist(() => cache.edit({ replicas }));
          await insist(() => cache.roles());
        }
      },
      async surge() {
        await insist(() => cache.edit({ replicas: 1 }));
        await insist(() => cache.roles());
        await podsReplacedBy(cache, () => cache.requestRestart());
        await insist(() => cache.roles());
        await insist(() => cache.edit({ replicas: 3 }));
      },
      async "switch over, and kill the controller"(_, replica) {
        await switchOver(cache, replica, () => delay(random(200)).then(() => insist(operator.kill)));
      },
    },
    workload: await cache.startWorkload({ wait: true }),
    use: (work) => cache.use(work),
    read: (keys) => cache.use((redis) => redis.mget(keys)),
    roles: () => cache.roles(),
    // The status may not have heard of the fault yet, so the servers themselves are asked.
    isHealthy: async () =>
      await cache.roles() &&
      await cache.use(async (redis) => await redis.set("whole", 1) && await redis.wait(2, 500) === 2, QUICK),
  });
  await cache.assertSeeded();
  return summary;
}
