import assert from "node:assert/strict";
import { Valkey } from "../../../resources/valkey/kind.ts";
import { UPDATING } from "../../../resources/valkey/names.ts";
import { DEFAULT_AGENT_IMAGE } from "../../../resources/release.ts";
import { ValkeyClass } from "../../../resources/valkey_class/kind.ts";
import { Watch } from "../../../runtime/api/watch.ts";
import { Log } from "../../../runtime/log.ts";
import { eventually } from "../../../runtime/testing.ts";
import { EARLIER_IMAGE, VALKEY_IMAGE } from "../../../tools/cluster/layout.ts";
import { cluster } from "../../access.ts";
import { backupsOf, storeFor } from "../backing.ts";
import { succeeds } from "../plugin.ts";
import { scenario } from "../scenario.ts";
import { VOLUME } from "../team.ts";

const offering = (image) => ({ versions: [{ name: "9", image }] });

/** Returns what kubectl prints, with its warnings. */
const kubectlSays = (team, line) =>
  cluster.run(["sh", "-c", `kubectl -n ${team.kit.namespace} ${line} 2>&1`]);

scenario(
  "a name and a size get the class's defaults, and a stricter class names the instance but blocks nothing",
  {
    pods: 3,
    seconds: 40,
  },
  async (team) => {
    const { spec: s3 } = await storeFor(team);
    const users = [{ name: "app", role: "ReadWrite", storeCredsToSecret: "cache-app" }];
    const valkeyClassName = await team.ownClass({
      copyLabels: ["team"],
      defaultUser: "Closed",
      defaults: {
        ...{ replicas: 2, users, tls: { mode: "Managed" }, deletionProtection: true },
        instance: { cpu: { coreFraction: 5 } },
        backup: { s3, beforeDelete: true },
      },
    });
    await team.kit.create(Valkey, "cache", {
      spec: { valkeyClassName, instance: { memory: { size: "128Mi" } } },
    });
    const cache = team.instance("cache");
    await cache.ready();
    await cache.routed();
    await cache.use((redis) => redis.set("order:1", "paid"), { tls: { rejectUnauthorized: false } });
    const { status: { servers } } = await cache.get();
    assert.equal(servers.length, 2);

    const stricter =
      `patch valkeyclass ${valkeyClassName} --type=merge -p '{"spec":{"validations":[{"rule":"replicas >= 3"}]}}'`;
    assert.match(
      await kubectlSays(team, `${stricter} --dry-run=server`),
      /Warning: test-\S+\/cache would violate the class/,
    );
    await kubectlSays(team, stricter);
    await cache.condition("Compliant", "ClassViolated");
    // An older cluster would restart the servers for a new size.
    const resizesInPlace = cluster.kubernetes >= "1.33";
    await cache.edit(
      resizesInPlace ? { instance: { memory: { size: "192Mi" } } } : { configuration: { hz: 20 } },
    );
    await team.kubectl("label", "valkey", "cache", "team=shop");
    await cache.condition("Ready", "Running");
    await eventually(async () => (await cache.pod()).metadata.labels.team === "shop");
    assert.deepEqual(
      (await cache.get()).status.servers.map(({ runId }) => runId),
      servers.map(({ runId }) => runId),
    );
    assert.match(
      await kubectlSays(team, `delete valkeyclass ${valkeyClassName} --dry-run=server`),
      /in use by test-\S+\/cache/,
    );

    await assert.rejects(team.kubectl("delete", "valkey", "cache"), /spec.deletionProtection: is true/);
    await cache.edit({ deletionProtection: false });
    await assert.rejects(
      team.kubectl("delete", "valkey", "cache", "--cascade=foreground"),
      /removes the pods first/,
    );
    await team.kubectl("delete", "valkey", "cache", "--timeout=90s");
    const [last] = await backupsOf(team);
    assert.equal(
      await team.kubectl("get", "valkeybackup", last, "-o=jsonpath={.status.state} {.status.keys}"),
      "Complete 1",
    );
  },
);

scenario("a namespace is deleted though its instance is protected, and its last backup can't run", {
  pods: 1,
  seconds: 60,
  long: true,
}, async (team) => {
  const backup = { beforeDelete: true, s3: { bucket: "backups", credentialsSecret: "missing" } };
  const [waiting] = await Promise.all([
    team.ready({ name: "waiting", backup }),
    team.ready({ name: "protected", backup, deletionProtection: true }),
  ]);
  await team.kubectl("delete", "valkey", "waiting", "--wait=false");
  assert.match(await waiting.condition("Ready", "LastBackupFailed"), /there is no Secret missing/);
  await waiting.use((redis) => redis.set("still", "serving"));
  await team.kubectl("delete", "namespace", team.kit.namespace, "--timeout=2m");
});

scenario(
  "a new image rolls through six instances under writers, and one that doesn't start halts at the first",
  {
    pods: 12,
    seconds: 400,
    takes: "controller",
    long: true,
  },
  async (team, operator) => {
    const valkeyClassName = await team.ownClass(offering(EARLIER_IMAGE));
    const create = (name, spec) => team.ready({ name, valkeyClassName, ...spec });
    const durable = { instance: VOLUME };
    const [skipped, ...instances] = await Promise.all([
      create("diskless"),
      create("a", { replicas: 2 }),
      create("b", { replicas: 2, ...durable }),
      create("c", { replicas: 2, ...durable, persistence: "RDB" }),
      create("d", { replicas: 3 }),
      create("e", durable),
      create("f", { ...durable, persistence: "RDB" }),
    ]);
    const workloads = await Promise.all(instances.map((each) => each.startWorkload()));
    const each = (work) => Promise.all(instances.map(work));
    const counts = (wanted, within = "1m") =>
      team.kit.until(
        ValkeyClass,
        valkeyClassName,
        ({ status }) => Object.entries(wanted).every(([name, count]) => status.instances?.[name] === count),
        within,
      );
    const turns = await followTurns(team);

    await team.editClass(offering(VALKEY_IMAGE));
    await counts({ pending: 7 });
    assert.match(
      await skipped.condition("UpToDate", "RestartPending"),
      /^the image localhost\/valkey:9.1.0 waits/,
    );
    const closed = { schedule: `0 ${(new Date().getUTCHours() + 12) % 24} * * *`, duration: "1h" };
    await team.editClass({
      updates: { policy: "InWindow", window: closed, concurrency: 2, minReadySeconds: 5 },
    });
    await each((instance) => instance.condition("UpToDate", "AwaitingWindow"));
    assert.equal(turns.most, 0);

    await team.editClass({ updates: { window: { schedule: "* * * * *" } } });
    await eventually(() => turns.most === 2);
    const killedAt = Date.now();
    await operator.kill();
    await counts({ upToDate: 6, skipped: 1 }, "5m");
    assert.equal(turns.most, 2);
    assert.deepEqual(
      await each(async (instance) => (await instance.get()).status.version),
      Array(6).fill("9.1.0"),
    );
    assert.equal((await skipped.get()).status.version, "9.0.3");

    // Valet's own image has no valkey-server.
    const restarts = turns.begun;
    await team.editClass({ ...offering(DEFAULT_AGENT_IMAGE), updates: { concurrency: 1 } });
    await counts({ failed: 1 }, "2m");
    await operator.kill();
    await team.editClass({ updates: { concurrency: 3 } });
    const failed = await team.kubectl(
      "get",
      "valkeys",
      "-l",
      UPDATING,
      "-o=jsonpath={.items[*].metadata.name}",
    );
    await each((instance) =>
      instance.condition("UpToDate", instance.name === failed ? "UpdateFailed" : "UpdateHalted")
    );
    assert.match((await succeeds(team, "status")).split("\n")[1], new RegExp(`\\b${failed}\\b`));

    await team.editClass(offering(VALKEY_IMAGE));
    await counts({ upToDate: 6, failed: 0 }, "3m");
    assert.equal(turns.begun, restarts + 1);
    await each((instance) => instance.ready());
    // If a primary's only replica stops while no controller leads, the fence stays on until one does.
    const isExcused = ({ at, text }) => /^NOREPLICAS/.test(text) && at > killedAt && at < killedAt + 10_000;
    for (const [index, workload] of workloads.entries()) {
      await workload.allResumed();
      await workload.assertKept();
      if ((await instances[index].get()).spec.replicas > 1) {
        assert.deepEqual(workload.errorReplies.filter((reply) => !isExcused(reply)), []);
      }
    }
  },
);

/** Counts the turns by a watch, which misses no moment. */
async function followTurns({ kit, cleanup }) {
  const turns = { most: 0, begun: 0 };
  const holders = new Set();
  const changed = ({ metadata: { name, labels } }) => {
    turns.begun += Number(Boolean(labels?.[UPDATING]) && !holders.has(name));
    holders[labels?.[UPDATING] ? "add" : "delete"](name);
    turns.most = Math.max(turns.most, holders.size);
  };
  const stop = cleanup.adopt(new AbortController(), (each) => each.abort());
  const options = { client: kit.client.until(stop.signal), log: new Log(), period: 60_000 };
  await new Watch(Valkey, { namespace: kit.namespace }, { listed() {}, changed }, options).start();
  return turns;
}
