import assert from "node:assert/strict";
import { Directory } from "../../docs/examples/valkey_directory.ts";
import { Instance } from "../../handlers/valkey/instance/instance.ts";
import { ClassReconciler } from "../../handlers/valkey_class/reconciler.ts";
import { Valkey } from "../../resources/valkey/kind.ts";
import { ConfigMap, EndpointSlice, Pod, reconcile, Secret, Service } from "../../runtime/mod.ts";
import { eventually } from "../../runtime/testing.ts";
import { API_HOST } from "../../tools/cluster/layout.ts";
import { writes } from "../integration/widget.ts";
import { LocalPod } from "./local_pod.ts";
import { allHandlers, Team } from "./team.ts";

/** Kubernetes gives no endpoint to a pod that has no node, and an instance that lacks one is never at rest. */
async function publish(team, { name, uid }) {
  const { metadata: service } = await team.until(Service, "cache");
  await team.create(EndpointSlice, "cache-published", {
    metadata: {
      labels: service.labels,
      ownerReferences: [{ apiVersion: "v1", kind: "Service", name: service.name, uid: service.uid }],
    },
    addressType: "IPv4",
    ports: [{ port: 6379 }],
    endpoints: [{ addresses: [API_HOST], targetRef: { kind: "Pod", name, uid } }],
  });
  await team.condition(Valkey, "cache", "Available");
}

Deno.test("a second operator extends an instance beside the controller, and at rest neither writes", async () => {
  await using team = await Team.idle();
  const connection = Object.assign(team.client.connection, { inCluster: true });
  // Classes have no namespace, so their handler would also write to those of the tests that run beside this one.
  const inNamespace = async () => (await allHandlers()).filter((each) => !(each instanceof ClassReconciler));
  const start = async () => [
    await team.run({ handlers: await inNamespace(), connection }),
    await team.run({ name: "directory", handlers: [new Directory()] }),
  ];
  const first = await start();
  await team.deploy();
  await publish(team, await LocalPod.start(team, "cache-0"));
  const { metadata } = await team.until(
    ConfigMap,
    "cache-directory",
    ({ data }) => data.version.startsWith("9."),
  );
  assert.deepEqual(metadata.labels, {
    "app.kubernetes.io/managed-by": "directory",
    "directory/valkey": "cache",
  });
  await eventually(async () => {
    const before = await Promise.all(first.map(writes));
    await team.advance("3s");
    return String(await Promise.all(first.map(writes))) === String(before);
  });
  const { status } = await team.get(Valkey, "cache");

  for (const operator of first) await operator[Symbol.asyncDispose]();
  const second = await start();
  await team.advance("2s");
  assert.deepEqual(await Promise.all(second.map(writes)), [0, 0]);
  assert.deepEqual((await team.get(Valkey, "cache")).status.conditions, status.conditions);
});

Deno.test("a second operator that imports Valet's own Valkey gets the Instance, and can command the primary", async () => {
  await using team = await Team.start();
  await team.deploy();
  await LocalPod.start(team, "cache-0");
  await team.until(Valkey, "cache", ({ status }) => status.primary);
  const replies = [];
  class Pinger {
    @reconcile(Valkey, { with: Instance, watches: [Pod, Secret] })
    async ping(_ctx, instance) {
      replies.push(await instance.callPrimaries("PING"));
    }
  }
  const connection = Object.assign(team.client.connection, { inCluster: true });
  await team.run({ name: "pinger", handlers: [new Pinger()], connection });
  const { status } = await team.until(Valkey, "cache", () => replies.length > 0);
  assert.deepEqual([replies[0], status.phases.ping], [["PONG"], undefined]);
});
