// The scenarios about shards share these steps.
import assert from "node:assert/strict";
import { Cluster } from "ioredis";
import { USERS } from "../../resources/valkey/security/acl.ts";
import { Valkey } from "../../resources/valkey/kind.ts";
import { Pod } from "../../runtime/mod.ts";
import { eventually } from "../../runtime/testing.ts";
import { run } from "../../tools/process.ts";
import { assertSeeded, seed } from "../valkey.ts";
import { Workload } from "../workload/mod.ts";

/** Returns ioredis's cluster client, given only the Service's address. */
async function clusterClient(cache, given) {
  const { host, ...login } = await cache.destination();
  const options = { ...login, ...given };
  const cluster = new Cluster([{ host, port: 6379 }], {
    redisOptions: { commandTimeout: 5_000, socketTimeout: 5_000, connectTimeout: 500, ...options },
    clusterRetryStrategy: () => 50,
    retryDelayOnFailover: 20,
    slotsRefreshTimeout: 500,
    slotsRefreshInterval: 1_000,
  }).on("error", () => {});
  // ioredis asks the Service again only once it has dropped every node, and it never drops an unused node by itself.
  cluster.on(
    "node error",
    (_, address) =>
      cluster.nodes().find(({ options }) => `${options.host}:${options.port}` === address)?.disconnect(),
  );
  cache.team.cleanup.defer(() => cluster.disconnect());
  await eventually(() => cluster.status === "ready");
  return cluster;
}

export class Sharded {
  /** Starts an instance, waits until it is Ready, and writes the test data. */
  static async start(team, spec = {}) {
    const cache = await team.apply({ shards: 3, replicas: 2, ...spec });
    const sharded = new Sharded(cache);
    const { servers } = await sharded.settled();
    // If one node got most of the first primaries, a switchover follows.
    if (servers.some(({ role }) => role === "replica")) await cache.condition("SurvivesNodeLoss", "Spread");
    await sharded.settled();
    await sharded.connect();
    await seed(sharded.client);
    return sharded;
  }

  constructor(cache) {
    this.cache = cache;
  }

  async connect(options = {}) {
    this.options = options;
    return this.client = await clusterClient(this.cache, options);
  }

  async settled(within = "4m") {
    return (await this.cache.kit.condition(Valkey, this.cache.name, "Ready", undefined, within)).status;
  }

  until(holds, within = "3m") {
    return this.cache.kit.until(Valkey, this.cache.name, ({ status }) => holds(status), within);
  }

  async primaries() {
    return (await this.settled()).shards.map(({ primary }) => primary);
  }

  /** Waits until no node runs more than two primaries, and returns one that runs two. */
  busiestNode() {
    return eventually(async () => {
      const primaries = (await this.settled()).servers.filter(({ role }) => role === "primary");
      const [[node, most]] = [...Map.groupBy(primaries, ({ node }) => node)].sort(([, a], [, b]) =>
        b.length - a.length
      );
      return most.length === 2 && node;
    }, "1m");
  }

  /** Waits until the instance is Ready, and the named servers (by default all) have restarted since the action. */
  async restartedBy(action, names = undefined) {
    const old = (await this.cache.get()).status.servers.filter(({ name }) => names?.includes(name) ?? true)
      .map(({ runId }) => runId);
    await action();
    await this.until(({ servers }) => servers.every(({ runId }) => runId && !old.includes(runId)), "6m");
    return await this.settled();
  }

  /** The workload's clients use the options of the last `connect`. */
  async startWorkload(options = {}) {
    const connect = (own) => clusterClient(this.cache, { ...this.options, ...own });
    const workload = this.cache.team.cleanup.use(new Workload(connect, options));
    await workload.allResumed();
    return workload;
  }

  /** Checks the test data, and that valkey-cli finds every slot served, none open, and all nodes in agreement. */
  async assertWhole(...flags) {
    const { servers, shards } = await this.settled();
    await eventually(() => assertSeeded(this.client).then(() => true), "1m");
    const { podIP } = (await this.cache.kit.get(Pod, servers[0].name)).status;
    const password = (await this.cache.team.secret(`${this.cache.name}-valet-passwords`))["control-password"];
    const login = ["--user", USERS.control, "--pass", password, "--no-auth-warning"];
    // A switchover that evens out the nodes' primaries may follow Ready, and the servers disagree while it lasts.
    await eventually(async () => {
      const report = await run(["valkey-cli", ...login, ...flags, "--cluster", "check", `${podIP}:6379`]);
      assert.match(report, /All nodes agree[^]*All 16384 slots covered/);
      assert.doesNotMatch(report, /WARNING|ERR|Could not/);
      assert.deepEqual([report.match(/M: \w{40}/g).length, report.match(/[MS]: \w{40}/g).length], [
        shards.length,
        servers.length,
      ]);
      return true;
    });
  }
}
