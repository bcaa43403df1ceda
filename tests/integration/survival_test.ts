import assert from "node:assert/strict";
import { ConfigMap, daemon, manifest, onCreate, onDrift, onUpdate, Secret } from "../../runtime/mod.ts";
import { Operator } from "../../runtime/operator.ts";
import { eventually, TestKit } from "../../runtime/testing.ts";
import { account, connectionFor, restartApiServer, scratchFile } from "../access.ts";
import { metric, probe, resize, Widget, widget } from "./widget.ts";
import { wire } from "./wire.ts";

class Mirror {
  signals = new Map();

  @onCreate(Widget)
  @onUpdate(Widget)
  @onDrift(Widget, { owns: [ConfigMap], refers: [{ kind: Secret, name: ({ spec }) => spec.secret }] })
  async mirror(ctx) {
    const { metadata: { name }, spec } = ctx.object;
    await ctx.apply(manifest(ConfigMap, { metadata: { name } }));
    return { seen: spec.size, note: spec.secret && atob((await ctx.get(Secret, spec.secret)).data.key) };
  }

  @daemon(Widget)
  follow(ctx) {
    this.signals.set(ctx.object.metadata.name, ctx.signal);
  }
}

Deno.test("the operator and its lease survive a restart of the API server", async () => {
  await using kit = await TestKit.start();
  const election = { lease: { namespace: kit.namespace, name: "test" }, identity: "only", duration: "3s" };
  const handler = new Mirror();
  const operator = await kit.run({ handlers: [handler], election });
  await widget(kit, "w");
  await kit.condition(Widget, "w", "Ready");
  await restartApiServer();
  assert.equal((await resize(kit, "w", 2)).status.seen, 2);
  assert.equal((await probe(operator, "/healthz")).status, 200);
});

Deno.test("after a compacted watch, everything that happened in the gap is noticed", async () => {
  await using kit = await TestKit.start();
  using path = await wire();
  const handler = new Mirror();
  await kit.run({ handlers: [handler], connection: path.connection });
  await kit.create(Secret, "s", { stringData: { key: "old" } });
  for (const name of ["edited", "deleted", "orphaned", "referring"]) {
    await widget(kit, name, name === "referring" ? { secret: "s" } : {});
    await kit.condition(Widget, name, "Ready");
  }

  path.cut();
  await kit.patch(Widget, "edited", { spec: { size: 2 } });
  await kit.delete(Widget, "deleted");
  await kit.delete(ConfigMap, "orphaned");
  await kit.patch(Secret, "s", { stringData: { key: "new" } });
  await widget(kit, "added");
  // A new API server has no history, so it answers every older version with 410.
  await restartApiServer();
  path.mend();

  await kit.until(Widget, "edited", ({ status }) => status.seen === 2);
  await kit.until(Widget, "referring", ({ status }) => status.note === "new");
  await kit.until(ConfigMap, "orphaned");
  await kit.condition(Widget, "added", "Ready");
  assert.ok(handler.signals.get("deleted").aborted);
  assert.ok(kit.logs.some((line) => line.includes("too old resource version")), kit.logs.join("\n"));
});

Deno.test("a connection that goes silent is given up for a new one", async () => {
  await using kit = await TestKit.start();
  using path = await wire();
  await kit.run({ handlers: [new Mirror()], connection: path.connection, watchPeriod: "2s" });
  await widget(kit, "w");
  await kit.condition(Widget, "w", "Ready");
  path.silence();
  assert.equal((await resize(kit, "w", 2)).status.seen, 2);
  assert.ok(kit.logs.some((line) => line.includes("timed out")), kit.logs.join("\n"));
});

for (const [source, user] of [["file", (tokenFile) => ({ tokenFile })], ["exec plugin", plugin]]) {
  Deno.test(`a rotated token is picked up from its ${source}`, async () => {
    await using kit = await TestKit.start();
    const token = await account(kit.namespace, "cluster-admin");
    await kit.create(Secret, "anchor");
    const file = await scratchFile(await token("--bound-object-kind=Secret", "--bound-object-name=anchor"));
    const operator = await kit.run({ handlers: [new Mirror()], connection: await connectionFor(user(file)) });
    await widget(kit, "w");

    await Deno.writeTextFile(file, `${await token()}\n`);
    await kit.delete(Secret, "anchor");
    // The API server honours a revoked token for some seconds more.
    let size = 1;
    await eventually(async () =>
      await resize(kit, "w", ++size) && await metric(operator, "rest_client_requests_total", /"401"/)
    );
    assert.equal((await resize(kit, "w", 1)).status.seen, 1);
    assert.deepEqual(await kit.events("w"), []);
  });
}

function plugin(file) {
  const script = `printf '{"kind":"ExecCredential","status":{"token":"%s"}}' "$(cat "$0")"`;
  return {
    exec: { apiVersion: "client.authentication.k8s.io/v1", command: "sh", args: ["-c", script, file] },
  };
}

Deno.test("a list longer than a page arrives whole, and readiness waits for it", async () => {
  await using kit = await TestKit.start(new Mirror());
  await using big = await TestKit.start();
  const seen = new Set();
  class Handler {
    @daemon(Widget)
    note(ctx) {
      seen.add(ctx.object.metadata);
    }
  }
  await Promise.all(Array.from({ length: 10 }, async (_, batch) => {
    for (let index = 0; index < 26; index++) await widget(big, `w${batch}-${index}`);
  }));
  const unstarted = new Operator({ connection: kit.client.connection, handlers: [new Handler()] });
  assert.equal((await probe(unstarted, "/readyz")).status, 503);
  await big.run({ handlers: [new Handler()] });
  await eventually(() => seen.size === 260);
  assert.ok([...seen].every(({ managedFields }) => !managedFields));
  assert.ok(!kit.logs.join().includes(big.namespace));
});

Deno.test("at start-up, what changed with no controller goes ahead of what didn't", async () => {
  await using kit = await TestKit.start();
  {
    await using _first = await kit.run({ handlers: [new Mirror()] });
    for (let index = 0; index < 40; index++) await widget(kit, `old-${index}`);
    for (let index = 0; index < 40; index++) await kit.condition(Widget, `old-${index}`, "Ready");
  }
  await kit.patch(Widget, "old-9", { spec: { size: 2 } });
  await widget(kit, "young");

  const order = new Set();
  class Handler {
    @onCreate(Widget)
    @onUpdate(Widget)
    @onDrift(Widget)
    mirror(ctx) {
      order.add(ctx.object.metadata.name);
    }
  }
  await kit.run({ handlers: [new Handler()] });
  await eventually(() => order.size === 41);
  assert.deepEqual([...order].slice(0, 2).sort(), ["old-9", "young"]);
});
