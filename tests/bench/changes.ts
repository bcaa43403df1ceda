// Measures how long a change takes to reach a running server, against a bare ConfigMap whose pod is also annotated.
import { setTimeout as delay } from "node:timers/promises";
import { ConfigMap, Namespace, Pod, Secret } from "../../runtime/mod.ts";
import { eventually } from "../../runtime/testing.ts";
import { PAUSE_IMAGE, state } from "../../tools/cluster/layout.ts";
import { authority } from "../authority.ts";
import { fromChart, fromKubeconfig } from "../e2e/operators.ts";
import { Team } from "../e2e/team.ts";
import { infoField } from "../valkey.ts";
import { quantile, report, timed } from "./figures.ts";

const ROUNDS = 30;

/** Returns the seconds from each change until it takes effect. */
async function measure(change, shows) {
  const times = [];
  for (let round = 11; round < 11 + ROUNDS; round++) {
    // The pause is random, so that the changes fall at every point of the kubelet's sync period.
    await delay(Math.random() * 1500);
    const limit = performance.now() + 120_000;
    times.push(
      await timed(async () => {
        await change(String(round));
        while (await shows() !== String(round) && performance.now() < limit) await delay(10);
      }),
    );
  }
  return times;
}

async function kubeletAlone() {
  await using team = await Team.start();
  const { kit } = team;
  await kit.patch(Namespace, kit.namespace, { metadata: { labels: null } });
  await kit.create(ConfigMap, "bare", { data: { value: "0" } });
  const containers = [{
    name: "idle",
    image: PAUSE_IMAGE,
    volumeMounts: [{ name: "files", mountPath: "/files" }],
  }];
  await eventually(() =>
    kit.create(Pod, "bare", {
      spec: {
        terminationGracePeriodSeconds: 0,
        containers,
        volumes: [{ name: "files", configMap: { name: "bare" } }],
      },
    })
  );
  const { metadata, spec } = await kit.until(Pod, "bare", ({ status }) => status.phase === "Running");
  const file = state(
    spec.nodeName,
    "root/var/lib/kubelet/pods",
    metadata.uid,
    "volumes/kubernetes.io~configmap/files/value",
  );
  return await measure(async (value) => {
    await kit.patch(ConfigMap, "bare", { data: { value } });
    await kit.patch(Pod, "bare", { metadata: { annotations: { value } } });
  }, () => Deno.readTextFile(file));
}

async function throughValet(name, start) {
  await using _operator = await start();
  await using team = await Team.start();
  const cache = await team.ready();
  using redis = await cache.connect();
  const directive = await measure(
    (hz) => cache.edit({ configuration: { hz } }),
    () => infoField(redis, "configured_hz"),
  );

  await team.putSecret("login", { password: "0" });
  const worker = { name: "worker", role: "ReadWrite", secretRef: { name: "login", key: "password" } };
  await cache.edit({ users: [...(await cache.get()).spec.users, worker] });
  await cache.ready();
  let latest;
  const password = await measure(
    (round) => team.kit.patch(Secret, "login", { stringData: { password: latest = round } }),
    () => redis.call("AUTH", "worker", latest).then(() => latest, () => {}),
  );

  const ca = await authority();
  await team.putSecret("pair", await ca.issue());
  await cache.edit({ tls: { mode: "CustomCertificate", customCertificate: { serverTLSSecret: "pair" } } });
  await cache.ready();
  const servedName = async (
    redis,
  ) => (await redis.ping(), redis.stream.getPeerCertificate().subjectaltname.split("-").at(-1));
  const certificate = await measure(
    async (round) =>
      team.kit.patch(Secret, "pair", { stringData: await ca.issue(["cache", `round-${round}`]) }),
    () => cache.use(servedName, { tls: { ca: ca.root, servername: "cache" } }),
  );
  return {
    [`${name}: a directive`]: directive,
    [`${name}: a password`]: password,
    [`${name}: a certificate`]: certificate,
  };
}

const baseline = quantile(await kubeletAlone(), 0.95);
for (const [name, start] of [["The chart", fromChart], ["deno task run", fromKubeconfig]]) {
  for (const [what, times] of Object.entries(await throughValet(name, start))) {
    report(`${what}, p95`, quantile(times, 0.95), { baseline, unit: "s", most: 2 });
  }
}
