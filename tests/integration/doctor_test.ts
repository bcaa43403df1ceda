// Runs `doctor` and `clients` against real servers on loopback. The test stands in for the API server and the agents.
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { connect } from "node:net";
import { clients } from "../../cli/clients.ts";
import { doctor } from "../../cli/doctor.ts";
import { redactLog } from "../../cli/redaction.ts";
import { FILES } from "../../resources/valkey/agent_protocol.ts";
import { secret } from "../../resources/valkey/manifests/files.ts";
import { ANONYMOUS, DOCTOR_USER, hashOf, userLine } from "../../resources/valkey/security/acl.ts";
import { eventually } from "../../runtime/testing.ts";
import { Connection } from "../../valkey/client/connection.ts";
import { largestKeys } from "../../valkey/diagnosis/largest_keys.ts";
import { authority } from "../authority.ts";
import { freePort, VALKEY_9_0 } from "../programs.ts";
import { client } from "../valkey.ts";
import { LoopbackCluster, PASSWORDS } from "./loopback_cluster.ts";
import { Sidecar } from "./sidecar.ts";

const HOST = "127.0.0.1";
const STEERING = /[^\P{C}\n]|\ufffd/u;
const NASTY = Buffer.concat([Buffer.from("\x1b[2J\n\u009b\u202eключ "), Buffer.from([0xff, 0])]);
const NASTY_SHOWN = String.raw`"\x1b[2J\x0a\xc2\x9b\xe2\x80\xaeключ \xff\x00"`;

/** Each server has a name, a role, an address and a way to get its agent's report. */
function targetOf(servers, files) {
  const valkey = {
    metadata: { name: "cache" },
    spec: {},
    status: { servers: servers.map(({ name, role, shard }) => ({ name, role, shard })) },
  };
  const named = (name) => servers.find((each) => each.name === name);
  return {
    ...{ name: "cache", namespace: "shop" },
    running: () => valkey,
    get: ({ kind }, name) =>
      kind === "Pod"
        ? { metadata: { name }, status: { podIP: named(name).address } }
        : secret({}, name, files),
    reach: ({ metadata, status }, port) => ({
      host: status.podIP,
      port: named(metadata.name).port ?? port,
      [Symbol.dispose]() {},
    }),
    reportOf: ({ metadata }) => named(metadata.name).report(),
  };
}

async function start(directives = {}) {
  const pod = await Sidecar.start({ directives }, freePort());
  const server = {
    name: "cache-0",
    role: "primary",
    address: HOST,
    port: pod.port,
    report: () => pod.report(),
  };
  return Object.assign(pod, { target: targetOf([server], pod.files) });
}

async function printed(work) {
  const [{ log, error }, lines] = [console, []];
  Object.assign(console, { log: (text) => lines.push(text), error() {} });
  await work().finally(() => Object.assign(console, { log, error }));
  assert.doesNotMatch(lines.join("\n"), STEERING);
  return lines.join("\n");
}

const diagnose = (target, flags) => printed(() => doctor(target, { scanTime: "20s", ...flags }));
const listed = async (target) => JSON.parse(await printed(() => clients(target, { output: "json" }))).items;
const populate = (redis, script, ...keys) => redis.eval(script, keys.length, ...keys);

Deno.test("doctor finds what an application does wrong, and prints no value and no control character", async () => {
  await using pod = await start({ "slowlog-log-slower-than": "1000" });
  await pod.change({}, {
    [FILES.users]: ANONYMOUS.Open +
      userLine({ name: "reports", role: "ReadWrite", keys: ["a:*"] }, [hashOf("p")]),
  });
  using opened = new DisposableStack();
  const open = (options) =>
    opened.use(
      client({ host: HOST, port: pod.port, retryStrategy: null, commandTimeout: undefined, ...options }),
    );
  const app = open({ connectionName: "user=valet-control" });
  await populate(app, "for i = 1, 120000 do redis.call('HSET', KEYS[1], i, 'private') end", "carts");
  await populate(
    open({ db: 3 }),
    "for i = 1, 20000 do redis.call('XADD', KEYS[1], '*', 'a', i) end",
    "events",
  );
  await app.set(NASTY, "private".repeat(100_000));
  await app.hvals("carts");
  await pod.control("CONFIG", "SET", "slowlog-log-slower-than", "0");
  await app.mset(Array.from({ length: 40 }, (_, index) => [`m${index}`, "private"]).flat());
  await app.echo("private");
  await app.publish("quiet", "private");
  await pod.control("CONFIG", "SET", "slowlog-log-slower-than", "-1");
  for (const queue of ["jobs", "mail"]) open({ connectionName: queue }).blpop(queue, 0).catch(() => {});
  using subscriber = await Deno.connect({ hostname: HOST, port: pod.port });
  await subscriber.write(Buffer.from("SUBSCRIBE news\r\n"));
  await eventually(() => app.publish("news", ""));
  for (let index = 0; index < 256; index++) await app.publish("news", "x".repeat(2 ** 16));
  await assert.rejects(open().call("AUTH", NASTY, "private"));
  const reports = open({ username: "reports", password: "p" });
  await assert.rejects(reports.get(NASTY));
  await assert.rejects(reports.flushall());
  await assert.rejects(app.eval("return {err = '\\27[2J\\255 x'}", 0));
  opened.adopt(setInterval(() => app.incr("hits").catch(() => {}), 5), clearInterval);

  const screen = await diagnose(pod.target);
  for (
    const line of [
      /cache-0 +0 +hash +[\d.]+ MiB +120000 +carts$/m,
      /cache-0 +3 +stream .* 20000 +events$/m,
      /Scanned all 4\d keys of cache-0/,
      /\(user=valet-control\) +HVALS carts$/m,
      /Busiest clients:\n.*\n.* default .* user=valet-control$/m,
      /Blocked clients \(2 in all\):\n.*\n.*BLPOP/,
      /Large output buffers:\n.*\n.*iB .*SUBSCRIBE/,
      /reports +command flushall$/m,
      /ERRORS\n +cache-0 .*NOPERM 2, .*"\\x1b\[2J\\xff" 1/,
      /What to do:[^]*HVALS carts from .* HSCAN[^]*The key carts in database 0/,
    ]
  ) assert.match(screen, line);
  for (const text of [`-  ${NASTY_SHOWN}`, `${NASTY_SHOWN}  login`, `key ${NASTY_SHOWN}`]) {
    assert.ok(screen.replace(/ {2,}/g, "  ").includes(text), `${text}\n${screen}`);
  }
  const json = await diagnose(pod.target, { output: "json" });
  assert.doesNotMatch(screen + json, /private/);
  assert.ok(JSON.parse(json).scans[0].largest.some(({ key }) => key === NASTY_SHOWN));

  const [, close] = /clients cache -n shop --pod cache-0 --close (\d+)/.exec(screen);
  assert.match(
    await printed(() => clients(pod.target, { close })),
    /^closed connection \d+ of cache-0: user default/,
  );
  assert.equal(await app.publish("news", ""), 0);
  await assert.rejects(clients(pod.target, { close }), /no such connection/);
  await assert.rejects(clients(pod.target, { close: "1 SKIPME no" }), /not a connection's ID/);
  const all = await listed(pod.target);
  assert.equal(all.find(({ name }) => name === "user=valet-control").kind, "client");
  const agent = all.find(({ user }) => user === "valet-agent");
  await assert.rejects(clients(pod.target, { close: String(agent.id) }), /Valet's own/);
  assert.match(await printed(() => clients(pod.target, {})), /BLPOP \(blocked\) +jobs$/m);
});

Deno.test("the slow log gives the keys of a long command, and no argument of any", async () => {
  await using pod = await start({ "slowlog-log-slower-than": "-1" });
  const values = Array(40).fill("private");
  const commands = {
    "MSET m0 m1 m2 ...": ["MSET", ...values.flatMap((value, index) => [`m${index}`, value])],
    "RPUSH list": ["RPUSH", "list", ...values],
    "EVAL k": ["EVAL", "return 'private'", 1, "k", ...values],
    "XADD s": ["XADD", "s", "*", ...values],
    "CLIENT GETNAME": ["CLIENT", "GETNAME"],
    "ECHO": ["ECHO", "private"],
    "PUBLISH": ["PUBLISH", "private", "private"],
  };
  using admin = await Connection.open(
    { path: pod.paths.socket },
    "valet-control",
    pod.files[FILES.controlPassword],
  );
  await pod.user.ping();
  await pod.stopAgent();
  await admin.call("SLOWLOG", "RESET");
  await admin.set({ "slowlog-log-slower-than": 0 });
  for (const command of Object.values(commands)) await pod.user.call(...command);
  await admin.set({ "slowlog-log-slower-than": -1 });
  const screen = await diagnose(pod.target, { scanTime: "0" });
  for (const shown of Object.keys(commands)) {
    assert.ok(screen.includes(`  ${shown}\n`), `${shown}\n${screen}`);
  }
  assert.doesNotMatch(screen, /private|Largest keys/);
});

Deno.test("the doctor's user can't read a value, write, or see the configuration", async () => {
  await using pod = await Sidecar.start();
  const commands =
    "GET k,HGETALL k,DUMP k,XRANGE k - +,SORT_RO k,SET k v,DEL k,FLUSHALL,EVAL x 0,CONFIG GET *," +
    "CONFIG SET hz 1,ACL LIST,MONITOR,SYNC,SUBSCRIBE a,CLIENT PAUSE 1,SLOWLOG RESET,DEBUG SLEEP 0";
  for (const command of commands.split(",")) {
    assert.match(
      await pod.control("ACL", "DRYRUN", DOCTOR_USER, ...command.split(" ")),
      /no permissions/,
      command,
    );
  }
});

Deno.test("a scan that runs out of time says so, has seen each database, and touches no key", async () => {
  await using pod = await Sidecar.start({ directives: { "maxmemory-policy": "allkeys-lfu" } });
  await populate(pod.user, "for i = 1, 100000 do redis.call('SET', i, i) end");
  await pod.user.select(9);
  await pod.user.rpush("queue", "x".repeat(10_000));
  const frequency = await pod.user.object("FREQ", "queue");
  using server = await Connection.open(
    { path: pod.paths.socket },
    DOCTOR_USER,
    pod.files[FILES.controlPassword],
  );
  const { partial, scannedKeys, totalKeys, largest } = await largestKeys(server, 1_000);
  assert.deepEqual([partial, totalKeys, largest[0].key, largest[0].elements], [
    "the time ran out",
    100_001,
    "queue",
    1,
  ]);
  assert.ok(scannedKeys > 0 && scannedKeys < 30_000, String(scannedKeys));
  assert.ok(await pod.user.object("FREQ", "queue") <= frequency);
});

Deno.test("doctor advises on memory and evictions, and says why it can't examine a server", async () => {
  await using pod = await start({ maxclients: "40" });
  assert.match(await diagnose(pod.target), /Scanned all 0 keys[^]*What to do: nothing.$/);
  await pod.change({ maxmemory: 8 * 2 ** 20 });
  const fill = async () => {
    for (let index = 0; index < 200; index++) await pod.user.set(`k${Math.random()}`, "x".repeat(50_000));
  };
  await assert.rejects(fill(), /OOM/);
  assert.match(await diagnose(pod.target), /OOM \d+[^]*refuses writes when it is full/);
  await pod.change({ directives: { maxclients: "40", "maxmemory-policy": "allkeys-lru" } });
  await fill();
  assert.match(await diagnose(pod.target), /has evicted \d+ keys/);

  await pod.control("ACL", "DELUSER", DOCTOR_USER);
  assert.match(await diagnose(pod.target), /doesn't have the user valet-doctor yet.*upgrade Valet/);
  await pod.stopAgent();
  pod.startAgent();
  await pod.settled();
  assert.ok((await listed(pod.target)).length > 0);

  await pod.stopServer("SIGKILL");
  await eventually(async () => !(await pod.report()).server);
  const screen = await diagnose(pod.target);
  assert.match(screen, /not examined[^]*Not scanned[^]*cache-0 doesn't answer .*kubectl logs cache-0/);
  assert.doesNotMatch(screen, /: none/);
  await printed(async () => assert.equal(await clients(pod.target, {}), 1));
  pod.startServer();
});

Deno.test("doctor logs in where client certificates are required, and recognises maxclients through TLS", async () => {
  await using pod = await start({ maxclients: "40" });
  const issued = await (await authority()).issue();
  await pod.change({}, { ...issued, [FILES.authClients]: "yes" });
  assert.match(await diagnose(pod.target), /\d+ of 40 /);
  using opened = new DisposableStack();
  for (let index = 0; index < 45; index++) {
    opened.adopt(connect(pod.paths.socket).on("error", () => {}), (socket) => socket.destroy());
  }
  await pod.until(({ writeError }) => /max number/.test(writeError));
  assert.match(
    await diagnose(pod.target),
    /not examined +[\d.]+ MiB of .* \d\d [^]*raise spec.configuration.maxclients/,
  );
});

Deno.test("doctor scans each shard on a replica, or else on its primary, and clients spares the links", async () => {
  await using cluster = await LoopbackCluster.start([[0, 8_191], [8_192, 16_383]], {
    replicas: 2,
    program: VALKEY_9_0,
  });
  const servers = [0, 1].flatMap((shard) =>
    ["primary", "replica"].map((role) => ({
      ...cluster[role](shard),
      shard,
      role,
      report: () => ({ server: {} }),
    }))
  );
  const target = targetOf(servers, { [FILES.controlPassword]: PASSWORDS.control });
  for (const [shard, key] of ["b", "a"].entries()) {
    using app = client({ host: cluster.primary(shard).address, username: "app", password: "app-secret" });
    await app.sadd(key, "one", "two");
    await eventually(() => app.wait(1, 100));
  }
  const scans = async () =>
    JSON.parse(await diagnose(target, { output: "json" })).scans
      .map(({ server, partial, largest }) => [server, partial, largest[0].key, largest[0].elements]);
  const onReplica = [cluster.replica(0).name, undefined, "b", 2];
  assert.deepEqual(await scans(), [onReplica, [cluster.replica(1).name, undefined, "a", 2]]);

  const links = (await listed(target)).filter(({ kind }) => kind === "replication");
  assert.equal(links.length, 4);
  for (const { pod, id } of links) {
    await assert.rejects(clients(target, { pod, close: String(id) }), /replication link/);
  }
  await assert.rejects(clients(target, { close: "1" }), /add --pod/);

  await cluster.replica(1).kill();
  assert.deepEqual(await scans(), [onReplica, [cluster.primary(1).name, undefined, "a", 2]]);
});

Deno.test("a real crash report keeps its cause and its stack, and loses the command that was running", async () => {
  await using pod = await Sidecar.start({
    // The memory check that ends a crash report sometimes crashes too, and the report then has no last line.
    directives: {
      "hide-user-data-from-log": "no",
      "busy-reply-threshold": "50",
      "crash-memcheck-enabled": "no",
    },
  });
  await pod.user.set("k", "private");
  pod.user.eval("while true do end", 1, "k", "private").catch(() => {});
  using other = client({ path: pod.paths.socket, enableReadyCheck: false, protocol: 2 });
  await eventually(() => other.ping().then(() => false, ({ message }) => message.startsWith("BUSY")));
  Deno.kill(pod.server.pid, "SIGSEGV");
  const log = () => pod.logs.filter((each) => typeof each === "string").join("");
  await eventually(() => log().includes("BUG REPORT END"));
  const redacted = redactLog(log(), []);
  assert.match(log(), /argv.*private/);
  assert.match(redacted, /Ready to accept[^]*crashed by signal: 11[^]*\[0x[\da-f]+\]\n[^]*BUG REPORT END/);
  assert.doesNotMatch(redacted, /private|user=|argv/);
  assert.doesNotMatch(redactLog(log().slice(log().indexOf("STACK TRACE")), []), /private|user=|argv/);
});
