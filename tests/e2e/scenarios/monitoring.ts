import assert from "node:assert/strict";
import { join } from "node:path";
import { NetworkPolicy, Pod } from "../../../runtime/mod.ts";
import { eventually } from "../../../runtime/testing.ts";
import { CHART_NAMESPACE } from "../../../tools/chart.ts";
import { CONDA_TESTS, KUBECONFIG } from "../../../tools/cluster/layout.ts";
import { kubectl } from "../../access.ts";
import { authority } from "../../authority.ts";
import { monitoringObjects } from "../../monitoring.ts";
import { freePort, launch } from "../../programs.ts";
import { seed } from "../../valkey.ts";
import { ask, backUp, outcome, SCHEDULE, storeFor } from "../backing.ts";
import { scenario } from "../scenario.ts";

const selectorOf = ({ matchLabels = {} }) => Object.entries(matchLabels).map((pair) => pair.join("=")).join();

/** Converts a PodMonitor to a scrape configuration, as the Prometheus Operator does. */
function scrapeConfig({ metadata, spec: { selector, namespaceSelector, podMetricsEndpoints: [endpoint] } }) {
  return {
    job_name: metadata.name,
    honor_labels: endpoint.honorLabels ?? false,
    kubernetes_sd_configs: [{
      role: "pod",
      kubeconfig_file: KUBECONFIG,
      namespaces: { names: namespaceSelector?.any ? [] : [metadata.namespace] },
      selectors: [{ role: "pod", label: selectorOf(selector) }],
    }],
    relabel_configs: [
      { action: "keep", source_labels: ["__meta_kubernetes_pod_container_port_name"], regex: endpoint.port },
      { source_labels: ["__meta_kubernetes_namespace"], target_label: "namespace" },
      { source_labels: ["__meta_kubernetes_pod_name"], target_label: "pod" },
      ...(endpoint.relabelings ?? []).map((each) => ({
        source_labels: each.sourceLabels,
        target_label: each.targetLabel,
      })),
    ],
  };
}

scenario("a real Prometheus finds a series for every query of the dashboard and the alerts", {
  pods: 3,
  seconds: 60,
  long: true,
}, async (team) => {
  const [{ monitors, rule, dashboard }, store] = [await monitoringObjects(), await storeFor(team)];
  await team.putSecret("cache-tls", await (await authority()).issue());
  const cache = await team.ready({
    replicas: 2,
    tls: { mode: "CustomCertificate", customCertificate: { serverTLSSecret: "cache-tls" } },
    backup: { schedule: SCHEDULE, s3: store.spec, continuous: true },
    autoscaling: { memory: { max: "256Mi" } },
  });
  const address = `127.0.0.1:${freePort()}`;
  const config = { global: { scrape_interval: "3s" }, scrape_configs: monitors.map(scrapeConfig) };
  team.cleanup.use(
    launch(join(CONDA_TESTS, "bin/prometheus"), [`--web.listen-address=${address}`], {
      files: { "prometheus.yml": JSON.stringify(config) },
    }),
  );
  const found = (query) =>
    eventually(async () => {
      const { data, error } =
        await (await fetch(`http://${address}/api/v1/query?${new URLSearchParams({ query })}`)).json();
      assert.ok(data?.result.length > 0, `${query}: ${error ?? "no series"}`);
      return data.result;
    }, "1m");
  await cache.use(seed, { tls: { rejectUnauthorized: false } });
  await backUp(team, "first");

  const variables = { namespace: team.kit.namespace, valkey: "cache", __rate_interval: "1m" };
  const filled = (query) => query.replace(/\$(\w+)/g, (_, name) => variables[name]);
  const queries = dashboard.panels.flatMap(({ targets }) => targets.map(({ expr }) => filled(expr)));
  assert.ok(queries.length > 20);
  for (const query of queries) await found(query);
  for (const { query } of dashboard.templating.list.filter(({ type }) => type === "query")) {
    const [, series, label] = /^label_values\((.*), (\w+)\)$/.exec(query);
    assert.ok((await found(filled(series))).some(({ metric }) => metric[label] === variables[label]));
  }
  // No alert should fire, so each query runs without its thresholds, and with the status of a healthy instance. Such an
  // instance has no series for a warning or a hole, so a unit test checks the names of those.
  for (const { expr } of rule.spec.groups[0].rules) {
    if (/valet_warning|valet_archive_hole/.test(expr)) continue;
    await found(
      expr.replace(/ (>|==) [\d.]+/g, "").replace('status="False"', 'status="True"').replace(/^absent/, "")
        .replace('reason="UpdateFailed"', 'reason="Current"'),
    );
  }

  const own = `{namespace="${team.kit.namespace}"}`;
  assert.equal((await found(`valet_failovers_total${own}`)).length, 1);
  await cache.kill("valkey", (await cache.roles())[0]);
  await found(`valet_failovers_total${own} == 1`);
  await found(
    rule.spec.groups[0].rules.find(({ alert }) => alert === "ValkeyFailedOver").expr.replace(":30s", ":3s"),
  );
});

// Nothing here enforces a policy, so the API server is asked which real pods each rule selects.
scenario(
  "a NetworkPolicy lets in its clients, the controllers, the servers and the backups, and no other pod",
  { pods: 3, seconds: 25, long: true },
  async (team) => {
    const store = await storeFor(team);
    const { namespace } = team.kit;
    const allowedClients = [{ podSelector: { matchLabels: { app: "shop" } } }];
    const cache = await team.ready({
      replicas: 2,
      networkPolicy: { allowedClients },
      backup: { s3: { ...store.spec, bucket: "absent" } },
    });
    for (const app of ["shop", "unrelated"]) {
      const { spec } = await cache.pod();
      const containers = [{ name: app, image: "none", securityContext: spec.containers[0].securityContext }];
      await team.kit.create(Pod, app, {
        metadata: { labels: { app } },
        spec: { securityContext: spec.securityContext, containers, nodeSelector: { no: "node" } },
      });
    }
    await ask(team, "job");
    await outcome(team, "job", "BucketMissing");

    async function admitted(port) {
      const { spec } = await team.kit.get(NetworkPolicy, "cache-valet");
      const peers = spec.ingress.filter(({ ports }) => ports[0].port === port).flatMap(({ from }) => from);
      const names = await Promise.all(peers.map(async ({ podSelector, namespaceSelector }) => {
        const within = namespaceSelector
          ? (await kubectl("get", "namespaces", "-l", selectorOf(namespaceSelector), "-o=name")).split("/")[1]
          : namespace;
        assert.ok([namespace, CHART_NAMESPACE].includes(within));
        return (await kubectl("get", "pods", "-n", within, "-l", selectorOf(podSelector), "-o=name")).split(
          "\n",
        );
      }));
      // The pod of the store's trial is short-lived, so it is left out.
      const lasting = names.flat().filter((name) => !name.startsWith("pod/cache-try-"));
      return [...new Set(lasting.map((name) => name.replace(/^pod\/|-\w{8,}-\w{5}$/g, "")))].sort();
    }
    assert.deepEqual(await admitted(6379), ["cache-0", "cache-1", "job", "shop", "valet-controller"]);
    assert.deepEqual(await admitted(9121), ["valet-controller"]);
    await cache.edit({ networkPolicy: { allowedClients: [] } });
    await cache.ready();
    assert.deepEqual(await admitted(6379), ["cache-0", "cache-1", "job", "valet-controller"]);
    await cache.edit({ networkPolicy: null });
    await eventually(async () => !await team.kit.get(NetworkPolicy, "cache-valet"));
  },
);
