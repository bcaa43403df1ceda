import {
  EndpointSlice,
  MutatingWebhookConfiguration,
  Service,
  ValidatingWebhookConfiguration,
} from "../runtime/mod.ts";
import { API_HOST } from "../tools/cluster/layout.ts";
import { ROOT } from "../tools/process.ts";
import { freePort, launch } from "./programs.ts";

const Endpoints = { apiVersion: "v1", kind: "Endpoints", plural: "endpoints", namespaced: true };

/** Runs an operator's `webhook` command beside the API server, for one resource of the core group. */
export async function startWebhook(kit, script, { resource, operations, namespaces = [kit.namespace] }) {
  await using cleanup = new AsyncDisposableStack();
  const { namespace } = kit;
  const [name, port] = [`webhook-${namespace}`, freePort()];
  await kit.create(Service, name, { spec: { ports: [{ port: 443 }] } });
  await kit.create(EndpointSlice, name, {
    metadata: { labels: { "kubernetes.io/service-name": name } },
    ...{ addressType: "IPv4", endpoints: [{ addresses: [API_HOST] }], ports: [{ name: "", port }] },
  });
  // Before Kubernetes 1.34, the API server finds a webhook by its Endpoints.
  await kit.create(Endpoints, name, {
    subsets: [{ addresses: [{ ip: API_HOST }], ports: [{ port }] }],
  });
  const flags = [`--service=${name}`, `--namespace=${namespace}`, `--port=${port}`];
  cleanup.use(
    launch(Deno.execPath(), [
      "run",
      "--allow-all",
      `--config=${ROOT}deno.json`,
      ROOT + script,
      "webhook",
      ...flags,
    ]),
  );
  for (
    const [kind, path] of [[MutatingWebhookConfiguration, "/mutate"], [
      ValidatingWebhookConfiguration,
      "/validate",
    ]]
  ) {
    await kit.create(kind, name, {
      webhooks: [{
        ...{ name: "test.example.com", admissionReviewVersions: ["v1"], sideEffects: "None" },
        clientConfig: { service: { name, namespace, path } },
        namespaceSelector: {
          matchExpressions: [{ key: "kubernetes.io/metadata.name", operator: "In", values: namespaces }],
        },
        rules: [{ apiGroups: [""], apiVersions: ["v1"], resources: [resource], operations }],
      }],
    });
    cleanup.defer(() => kit.delete(kind, name));
  }
  return cleanup.move();
}
