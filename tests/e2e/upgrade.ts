// `deno task upgrade` runs this file. An earlier commit's chart stores data, and then this checkout's takes over.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { DEFAULT_AGENT_IMAGE } from "../../resources/release.ts";
import { Pod } from "../../runtime/mod.ts";
import { eventually } from "../../runtime/testing.ts";
import { installChart } from "../../tools/chart.ts";
import { EARLIER_VALET } from "../../tools/earlier.ts";
import { cluster } from "../access.ts";
import { authority } from "../authority.ts";
import { seed } from "../valkey.ts";
import { restore } from "./archiving.ts";
import { backUp, storeFor } from "./backing.ts";
import { uninstallChart } from "./operators.ts";
import { Sharded } from "./sharding.ts";
import { Team, VOLUME } from "./team.ts";

const [earlier] = Deno.args;
const has = (path) => existsSync(join(earlier, path));

await uninstallChart();
await cluster.load(join(earlier, EARLIER_VALET.archive));
await installChart(cluster, EARLIER_VALET.tag, {}, join(earlier, "chart"));
await using _chart = { [Symbol.asyncDispose]: uninstallChart };
await using team = await Team.start();

const ca = await authority();
await team.putSecret("tls", await ca.issue());
const backup = has("crds/valkeybackups.valet.db.yaml") ? { s3: (await storeFor(team)).spec } : undefined;
const diskless = await team.ready({ name: "diskless" });
const lone = await team.ready({ name: "lone", instance: VOLUME, configuration: { hz: 20 }, backup });
// The first release couldn't back up a hash field that has an expiry.
const parts = { fieldExpiries: false };
await lone.use((redis) => seed(redis, parts));
const replicated = await team.seeded({ name: "replicated", replicas: 3 });
const sharded = has("docs/examples/sharded.yaml") &&
  await Sharded.start(team, { replicas: 1, instance: VOLUME });
await diskless.use(seed);
await replicated.edit({ tls: { mode: "CustomCertificate", customCertificate: { serverTLSSecret: "tls" } } });
await replicated.ready();
if (backup) await backUp(team, "earlier", "lone");
const workload = await replicated.startWorkload({ tls: { ca: ca.root, servername: "cache" } });

// In early releases, a server with anonymous access closed couldn't replay a transaction from its AOF.
const restarted = await team.seeded({ name: "restarted" });
const earlierWork = await restarted.startWorkload();
await earlierWork.stop();
await team.deletePods("restarted-0");
if (!has("tests/integration/agent_replay_test.ts")) {
  await team.kit.until(
    Pod,
    "restarted-0",
    ({ status }) => status.containerStatuses[0].restartCount > 1,
    "1m",
  );
  console.log("One instance is crash-looping on its AOF.");
}

const instances = [diskless, lone, replicated, ...sharded ? [sharded.cache] : []];
const runs = () =>
  Promise.all(
    instances.map(async (each) => (await each.ready(),
      (await each.get()).status.servers.map(({ runId }) => runId))
    ),
  );
const before = await runs();
await installChart(cluster, DEFAULT_AGENT_IMAGE);
await eventually(async () => {
  const { items } = await team.kit.client.list(Pod, {
    namespace: team.kit.namespace,
    // A pod that is crash-looping may be replaced whole, and then its agent has never restarted.
    labelSelector: "app.kubernetes.io/component=server,valet.db/instance!=restarted",
  });
  return items.every(({ status }) =>
    status.initContainerStatuses.at(-1).restartCount > 0 && status.initContainerStatuses.at(-1).started
  );
}, "3m");

// An edit shows that the new controller and the new agents have taken over.
for (const each of instances) await each.edit({ configuration: { timeout: 300 } });
assert.deepEqual(await runs(), before, "a server has restarted");
await diskless.assertSeeded();
await lone.assertSeeded({}, parts);
if (sharded) await sharded.assertWhole();
await replicated.switchTo((await replicated.roles())[1]);
await workload.assertUnnoticed();
console.log(
  `No server of ${before.flat().length} restarted. The longest gap between writes was ${workload.longestGap()} s.`,
);

await restarted.condition("Ready", undefined, "6m");
await earlierWork.assertIntact();
console.log(
  `The instance that restarted before the upgrade has all ${earlierWork.writes.length} of its writes.`,
);

const fromEarlier = { backup: { name: "earlier" } };
if (backup && !has("crds/valkeyrestores.valet.db.yaml")) {
  await restore(lone, "too-soon", fromEarlier, "RestartNeeded");
}
await lone.restartedBy(() => lone.requestRestart());
await lone.assertSeeded({}, parts);
if (sharded) {
  await sharded.restartedBy(() => team.deletePods("-l=valet.db/instance=cache"));
  await sharded.assertWhole();
}
if (backup) {
  await (await team.ready({ name: "restored", bootstrap: fromEarlier })).assertSeeded({}, parts);
  await lone.use((redis) => redis.flushall());
  await restore(lone, "in-place", fromEarlier);
  await lone.assertSeeded({}, parts);
}
console.log(`The earlier volumes${backup ? " and backup" : ""} open whole.`);
