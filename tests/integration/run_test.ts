// Whole operators, started through `run`.
import assert from "node:assert/strict";
import { join } from "node:path";
import { withGreeter } from "../../docs/examples/embedded.ts";
import { Greeting } from "../../docs/examples/greeter.ts";
import { ConfigMap, Lease, run } from "../../runtime/mod.ts";
import { eventually, TestKit } from "../../runtime/testing.ts";
import { ROOT } from "../../tools/process.ts";
import { kubectl } from "../access.ts";
import { projectWithClone } from "../outside.ts";
import { freePort, launch } from "../programs.ts";
import { startWebhook } from "../webhook.ts";

Deno.test("two copies of the smallest operator, outside the checkout, elect a leader and hand over", async () => {
  await using kit = await TestKit.start();
  using project = await projectWithClone();
  const start = (port) =>
    launch(Deno.execPath(), [
      "run",
      "--allow-all",
      `--lock=${join(project.folder, "valet.lock")}`,
      join(project.folder, "welcome.ts"),
      "-n",
      kit.namespace,
      "--lease-namespace",
      kit.namespace,
      `--port=${port}`,
    ]);
  // The cluster's network leads to no registry, so the versions must be those that are cached. Deno would look them up
  // again if the lock file described a workspace, since this project has none.
  const lock = { ...JSON.parse(Deno.readTextFileSync(join(ROOT, "deno.lock"))), workspace: undefined };
  Deno.writeTextFileSync(join(project.folder, "valet.lock"), JSON.stringify(lock));
  const page = async (port, path) => await (await fetch(`http://127.0.0.1:${port}${path}`)).text();
  const welcomes = async (name) => {
    await kit.create(ConfigMap, name, { metadata: { labels: { welcome: "yes" } } });
    await kit.until(ConfigMap, name, ({ metadata }) => metadata.annotations);
    return (await kit.events(name)).map(({ source, message }) => `${source.component}: ${message}`);
  };
  const ports = [freePort(), freePort()];
  await using first = start(ports[0]);
  await kit.until(Lease, "welcome");
  await using _second = start(ports[1]);
  await eventually(async () => await page(ports[1], "/readyz") === "ok");
  assert.deepEqual(await welcomes("a"), ["welcome: hello, a"]);
  assert.match(await page(ports[0], "/metrics"), /leader_election_master_status{name="welcome"} 1/);
  Deno.kill(first.pid, "SIGTERM");
  await eventually(async () => /master_status.* 1/.test(await page(ports[1], "/metrics")), "10s");
  assert.deepEqual(await welcomes("b"), ["welcome: hello, b"]);
  assert.equal((await kit.events("a")).length, 1);
});

Deno.test("an embedded operator runs beside the program's work, and hands its Lease back", async () => {
  await using kit = await TestKit.start();
  // Other tests own the CRD of Greeting, so this operator is a guest, with no Ready condition.
  await kit.install([Greeting]);
  await withGreeter(kit.namespace, async () => {
    await kit.create(Greeting, "hi", { spec: { whom: "you" } });
    await kit.until(Greeting, "hi", ({ status }) => status.length === 10);
  });
  assert.equal((await kit.get(Lease, "greeter")).spec.holderIdentity, undefined);
});

Deno.test("an embedded operator throws where a whole one would exit", async () => {
  const options = { name: "Bad Name", handlers: [], args: [], signal: new AbortController().signal };
  await assert.rejects(run(options), /"Bad Name" can't be an operator's name/);
  await assert.rejects(run({ ...options, name: "good", args: ["--nope"] }), /unknown option '--nope'/);
});

Deno.test("the guard's webhook sees the user, a dry run and a deletion of a built-in kind", async () => {
  await using kit = await TestKit.start();
  const { namespace } = kit;
  const requests = { resource: "configmaps", operations: ["CREATE", "UPDATE", "DELETE"] };
  await using _webhook = await startWebhook(kit, "docs/examples/guard.ts", requests);
  await eventually(async () => {
    await kit.delete(ConfigMap, "a");
    return (await kit.create(ConfigMap, "a", { metadata: { labels: { guarded: "yes" } } })).metadata
      .annotations;
  });
  assert.equal((await kit.get(ConfigMap, "a")).metadata.annotations["example.com/edited-by"], "admin");
  const remove = (...flags) =>
    kubectl("delete", "configmap", "a", "-n", namespace, "--dry-run=server", ...flags);
  await eventually(() =>
    remove("--warnings-as-errors").then(
      () => false,
      (error) => /Warning: metadata.labels.guarded/.test(error),
    )
  );
  await remove();
  await assert.rejects(kit.delete(ConfigMap, "a"), /remove the label before you delete this/);
  await kit.patch(ConfigMap, "a", { metadata: { labels: null } });
  await kit.delete(ConfigMap, "a");
  assert.equal(await kit.get(ConfigMap, "a"), undefined);
});
