import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { hash } from "node:crypto";
import { rmSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { Log } from "../../runtime/log.ts";
import { eventually } from "../../runtime/testing.ts";
import { Bucket } from "../../valkey/s3/bucket.ts";
import { clear, download } from "../../valkey/transfer/download.ts";
import { tryStore } from "../../valkey/transfer/trial.ts";
import { upload } from "../../valkey/transfer/upload.ts";
import { Volume } from "../../valkey/storage/volume.ts";
import { freePort, outsideServer, VALKEY } from "../programs.ts";
import { KEYS, startStore } from "../store.ts";
import { proxyTo } from "../store_proxy.ts";
import { fill, FROM_REDIS, seed, WHOLE_SEED } from "../valkey.ts";

const setKeys = (keys) => Object.entries(keys).forEach(([name, value]) => Deno.env.set(name, value));
setKeys({ ...KEYS, AWS_EC2_METADATA_DISABLED: "true" });
const DENIED = [403, "AccessDenied", "Access Denied"];
const log = new Log(() => {});
const folderOf = (prefix, day) => `${prefix}/202601${day}T030000.000Z`;
const failing = (reason, message) => (error) => {
  assert.equal(error.reason, reason, error.stack);
  assert.match(error.message, message);
  return true;
};

Deno.test("a snapshot is uploaded to a real S3 server and restored", async (t) => {
  await using store = await startStore();
  await using server = await outsideServer(VALKEY, { password: "secret" });
  await seed(server.redis);
  const source = { name: "cache-0", host: server.host, port: server.port };

  async function backUp(
    prefix,
    day,
    { uid = "ours", keep, signal = new AbortController().signal, at, ca, retryFor, ...more } = {},
  ) {
    using bucket = new Bucket({ ...store.spec, ...at }, ca, retryFor);
    const about = { instance: { uid }, scheduled: Boolean(keep), startedAt: `day ${day}` };
    const task = {
      store: { prefix: folderOf(prefix, day) },
      servers: [source],
      memory: 2 ** 20,
      about,
      keep,
      abandoned: [],
      ...more,
    };
    return await upload(task, bucket, { username: "default", password: "secret" }, log, signal);
  }
  const daysIn = async (
    prefix,
  ) => [...new Set((await store.keys(`${prefix}/`)).map((key) => /202601(\d\d)/.exec(key)?.[1] ?? key))];
  const data = Deno.makeTempDirSync();
  const volume = new Volume(data);
  async function restore(from, at, retryFor) {
    using bucket = new Bucket({ ...store.spec, ...at }, undefined, retryFor);
    assert.ok(clear(volume));
    await download(from, bucket, volume, log);
    return volume.hasSnapshot ? hash("sha256", Deno.readFileSync(volume.path("dump.rdb"))) : undefined;
  }

  await t.step(
    "a backup is a plain RDB file, from the first server that answers, under any prefix, over HTTPS too",
    async () => {
      const prefix = "кэш #1/a+b&c=$(d)";
      const at = { endpoint: store.secure.endpoint };
      await assert.rejects(backUp(prefix, 10, { at }), failing("StoreUnreachable", /certificate|Issuer/i));
      const servers = [{ ...source, name: "gone", port: freePort() }, source];
      const { size, sha256, server } = await backUp(prefix, 10, { servers, at, ca: store.secure.ca });
      const key = `${folderOf(prefix, 10)}/dump.rdb`;
      assert.match(await store.checked(key), WHOLE_SEED);
      assert.deepEqual([size, server], [(await store.get(key)).length, "cache-0"]);
      assert.equal(await restore({ prefix: `/${prefix}/` }), sha256);
      assert.equal(await restore({ key }), sha256);
    },
  );

  await t.step("a second attempt at a finished backup changes nothing", async () => {
    const first = await backUp("twice", 10);
    assert.deepEqual(await backUp("twice", 10, { servers: [] }), first);
  });

  await t.step("retention removes only the older backups of this instance's own schedule", async () => {
    await backUp("kept", 10, { keep: 5, uid: "an earlier instance" });
    await backUp("kept", 11);
    await store.put(`${folderOf("kept", 12)}/manifest.json`, "{ not ours");
    await store.put("kept/notes.txt", "mine");
    for (const day of [13, 14, 20]) await backUp("kept", day, { keep: 5 });
    assert.equal((await backUp("kept", 15, { keep: 2 })).keptFrom, "day 14");
    assert.deepEqual(await daysIn("kept"), ["10", "11", "12", "14", "15", "20", "kept/notes.txt"]);
    await assert.rejects(backUp("kept", 21, { keep: 1, servers: [] }), failing("NoSnapshot", /no server/));
    assert.deepEqual(await daysIn("kept"), ["10", "11", "12", "14", "15", "20", "kept/notes.txt"]);
  });

  await t.step("retention keeps the backups within keepFor, and the last one that has keys", async () => {
    await using empty = await outsideServer(VALKEY, { password: "secret" });
    const on = (day, more) =>
      backUp("flushed", day, {
        keep: 2,
        about: { instance: { uid: "ours" }, scheduled: true, startedAt: `2026-01-${day}T03:00:00Z` },
        ...more,
      });
    const servers = [{ name: "cache-0", host: empty.host, port: empty.port }];
    for (const day of [10, 11, 12, 13]) {
      assert.equal((await on(day, { keepFor: 2.5 * 86_400_000 })).keys, 10_027);
    }
    assert.deepEqual(await daysIn("flushed"), ["11", "12", "13"]);
    for (const day of [14, 15]) await on(day, { servers });
    const { keys, keptFrom, spared } = await on(16, { servers });
    assert.deepEqual([keys, keptFrom, spared], [0, "2026-01-15T03:00:00Z", "2026-01-13T03:00:00Z"]);
    assert.deepEqual(await daysIn("flushed"), ["13", "15", "16"]);
    await on(17);
    assert.deepEqual(await daysIn("flushed"), ["16", "17"]);
  });

  await t.step(
    "a restore takes the newest backup that has a manifest, and a damaged one is an error",
    async () => {
      const older = await backUp("new", 10);
      await server.redis.set("later", 1);
      const { sha256 } = await backUp("new", 11);
      await store.put(`${folderOf("new", 12)}/dump.rdb`, "unsealed");
      assert.equal(await restore({ prefix: "new" }), sha256);
      assert.equal(await restore({ prefix: folderOf("new", 10) }), older.sha256);
      const key = `${folderOf("new", 11)}/dump.rdb`;
      await store.put(key, await store.get(`${folderOf("new", 10)}/dump.rdb`));
      await assert.rejects(restore({ prefix: "new" }), failing("BackupDamaged", /checksum/));
      await store.remove(key);
      await assert.rejects(
        restore({ prefix: "new", ifMissing: "Empty" }),
        failing("BackupDamaged", /is gone/),
      );
      assert.ok(!volume.hasData);
    },
  );

  await t.step("a file that is missing, or isn't a whole RDB, never reaches the server", async () => {
    const whole = await server.dump();
    const bad = [
      [whole.subarray(0, 5000), /truncated/],
      [gzipSync(whole), /compressed/],
      ["", /not an RDB/],
      ["*1\r\n", /not an RDB/],
    ];
    for (const [body, fault] of bad) {
      await store.put("bad.rdb", body);
      await assert.rejects(restore({ key: "bad.rdb" }), failing("BackupDamaged", fault));
      assert.ok(!volume.hasData);
    }
    for (const from of [{ key: "none" }, { prefix: "none" }]) {
      await assert.rejects(restore(from), failing("BackupMissing", /s3:\/\/backups\/none/));
      assert.equal(await restore({ ...from, ifMissing: "Empty" }), undefined);
    }
  });

  await t.step(
    "a file that a page blob has padded with zeros is restored, unless it was cut short first",
    async () => {
      const padded = (bytes) => Buffer.concat([bytes], (Math.floor(bytes.length / 512) + 1) * 512);
      const whole = await server.dump();
      await store.put("padded.rdb", padded(whole));
      assert.equal(await restore({ key: "padded.rdb" }), hash("sha256", padded(whole)));
      await store.put(
        "padded.rdb",
        padded(Buffer.concat([whole.subarray(0, 5000), Buffer.from("ends in text")])),
      );
      await assert.rejects(restore({ key: "padded.rdb" }), failing("BackupDamaged", /truncated/));
    },
  );

  await t.step("a file from `valkey-cli --rdb -` is restored, without the marker after its end", async () => {
    // valkey-cli asks for the RDB format of Redis 7.2.
    await using older = await outsideServer(VALKEY);
    await seed(older.redis, FROM_REDIS);
    const login = ["-h", older.host, "-p", String(older.port)];
    const { stdout } = await new Deno.Command("valkey-cli", { args: [...login, "--rdb", "-"] }).output();
    await store.put("piped.rdb", stdout);
    assert.equal(await restore({ key: "piped.rdb" }), hash("sha256", stdout.subarray(0, -40)));
    await store.put("piped.rdb", Buffer.concat([stdout.subarray(0, 5000), stdout.subarray(-40)]));
    await assert.rejects(restore({ key: "piped.rdb" }), failing("BackupDamaged", /truncated/));
  });

  await t.step(
    "keys work with the newline, the spaces or the byte order mark that came with them",
    async () => {
      using _ = { [Symbol.dispose]: () => setKeys({ ...KEYS, AWS_SESSION_TOKEN: "" }) };
      for (
        const [day, [before, after]] of [["", "\n"], ["", "\r\n"], [" ", " \t"], ["\uFEFF", "\r\n"]].entries()
      ) {
        for (const [name, key] of Object.entries({ ...KEYS, AWS_SESSION_TOKEN: "" })) {
          setKeys({ [name]: before + key + after });
        }
        const { sha256 } = await backUp("padded", 10 + day);
        assert.equal(await restore({ prefix: "padded" }), sha256);
      }
    },
  );

  await t.step("an endpoint that includes the bucket fails a backup, and starts nothing empty", async () => {
    for (const path of ["/backups", "/backups/"]) {
      const at = { endpoint: store.spec.endpoint + path };
      const named = failing("EndpointWrong", new RegExp(`${at.endpoint} .*to ${store.spec.endpoint}\\b`));
      await assert.rejects(backUp("doubled", 10, { at }), named);
      assert.deepEqual(await store.keys("backups/doubled"), []);
      for (const from of [{ prefix: "twice" }, { key: `${folderOf("twice", 10)}/dump.rdb` }]) {
        await assert.rejects(restore({ ...from, ifMissing: "Empty" }, at), named);
      }
    }
  });

  await t.step(
    "an endpoint with any other path that isn't the store's is named before a restore starts empty",
    async () => {
      const at = { endpoint: `${store.spec.endpoint}/backups/valkey` };
      await assert.rejects(
        restore({ prefix: "twice", ifMissing: "Empty" }, at),
        failing("EndpointWrong", /no bucket in its/),
      );
    },
  );

  await t.step(
    "a backup that was once made through such an endpoint is still restored by its folder",
    async () => {
      const { sha256 } = await backUp("backups/earlier", 10);
      const at = { endpoint: `${store.spec.endpoint}/backups` };
      assert.equal(await restore({ prefix: folderOf("earlier", 10) }, at), sha256);
      await assert.rejects(restore({ prefix: "earlier", ifMissing: "Empty" }, at), {
        reason: "EndpointWrong",
      });
    },
  );

  await t.step("a backup that the store takes, and then doesn't list, isn't complete", async () => {
    const listing = "<ListBucketResult><Name>backups</Name></ListBucketResult>";
    await using at = await proxyTo(store.spec, ({ url }) => url.includes("list-type") && { body: listing });
    await assert.rejects(
      backUp("unlisted", 10, { at }),
      failing("EndpointWrong", /127.0.0.1.* doesn't list/),
    );
    assert.deepEqual(await store.keys("unlisted"), []);
  });

  await t.step("an identity that may only write still makes backups", async () => {
    await using at = await proxyTo(store.spec, ({ method }) => method === "GET" && { refusal: DENIED });
    const { sha256 } = await backUp("blind", 10, { at });
    assert.equal(await restore({ prefix: "blind" }), sha256);
    const doubled = { endpoint: `${at.endpoint}/backups` };
    await assert.rejects(backUp("blind", 11, { at: doubled }), { reason: "EndpointWrong" });
  });

  await t.step("a volume that clients have written to is left alone", async () => {
    await restore({ prefix: "twice" });
    volume.markPermanent();
    assert.deepEqual([clear(volume), volume.hasSnapshot], [false, true]);
    volume.remove("dump.rdb");
  });

  await t.step("wrong keys, no keys and a missing bucket are named", async () => {
    await assert.rejects(
      backUp("x", 10, { at: { bucket: "absent" } }),
      failing("BucketMissing", /no bucket absent/),
    );
    Deno.env.set("AWS_SECRET_ACCESS_KEY", "wrong");
    await assert.rejects(backUp("x", 10), failing("CredentialsRefused", /keys in Secret s3/));
    Deno.env.delete("AWS_SECRET_ACCESS_KEY");
    await assert.rejects(backUp("x", 10), failing("CredentialsMissing", /credentialsSecret/));
    Deno.env.set("AWS_SECRET_ACCESS_KEY", KEYS.AWS_SECRET_ACCESS_KEY);
  });

  async function trial(at) {
    using bucket = new Bucket({ ...store.spec, ...at }, undefined, 200);
    await tryStore(bucket, "tried/shop/cache", log);
  }

  await t.step(
    "a trial leaves nothing, even under Object Lock, and cleans up after one that was killed",
    async () => {
      const contents = await store.lockedBucket("vault");
      await trial({ bucket: "vault" });
      assert.deepEqual(await contents(), []);
      await store.beginUpload("tried/shop/cache/trial");
      await trial();
      assert.deepEqual([await store.keys("tried"), await store.unfinished("tried")], [[], []]);
    },
  );

  await t.step("a trial fails where a backup would, and passes an identity that may only write", async () => {
    await assert.rejects(trial({ bucket: "absent" }), { reason: "BucketMissing" });
    await assert.rejects(trial({ endpoint: `${store.spec.endpoint}/backups` }), { reason: "EndpointWrong" });
    await assert.rejects(trial({ endpoint: store.secure.endpoint }), { reason: "StoreUnreachable" });
    await using website = await proxyTo(store.spec, () => ({ body: "<html><body>Sign in</body></html>" }));
    await assert.rejects(trial(website), { reason: "EndpointWrong" });
    await using reading = await proxyTo(store.spec, ({ method }) => method !== "GET" && { refusal: DENIED });
    await assert.rejects(trial(reading), { reason: "CredentialsRefused" });
    await using writing = await proxyTo(store.spec, ({ method }) => method === "GET" && { refusal: DENIED });
    await trial(writing);
    assert.deepEqual(await store.unfinished("tried"), []);
  });

  await fill(server.redis, 9);

  await t.step("a backup of several parts reaches a store with a private CA", async () => {
    const { sha256 } = await backUp("large", 10, {
      at: { endpoint: store.secure.endpoint },
      ca: store.secure.ca,
    });
    assert.equal(await restore({ prefix: "large" }), sha256);
  });

  await t.step(
    "a bucket with Object Lock gets a checksum with each upload, and retention goes on",
    async () => {
      await store.lockedBucket("locked");
      const refusal = [400, "InvalidRequest", "Object Lock needs a checksum"];
      await using proxy = await proxyTo(
        store.spec,
        ({ method, headers }) => method === "PUT" && !headers["content-md5"] && { refusal },
      );
      const at = { endpoint: proxy.endpoint, bucket: "locked" };
      await backUp("worm", 10, { at, keep: 1 });
      const { sha256, keptFrom } = await backUp("worm", 11, { at, keep: 1 });
      assert.deepEqual([await restore({ prefix: "worm" }, at), keptFrom], [sha256, "day 11"]);
    },
  );

  await t.step("an upload outlasts seconds of 503s, and names an outage that doesn't end", async () => {
    let [began, lasts] = [undefined, 2_000];
    await using at = await proxyTo(store.spec, ({ url }) => {
      if (url.includes("partNumber=2")) began ??= Date.now();
      return Date.now() - began < lasts && { refusal: [503, "ServiceUnavailable", "try later"] };
    });
    const { sha256 } = await backUp("outage", 10, { at });
    assert.equal(await restore({ prefix: "outage" }), sha256);
    lasts = Infinity;
    await assert.rejects(
      backUp("outage", 11, { at, retryFor: 200 }),
      failing("StoreFailed", /503.*try later/),
    );
  });

  await t.step("a download that breaks goes on from where it was", async () => {
    const key = `${folderOf("large", 10)}/dump.rdb`;
    const ranges = [];
    await using at = await proxyTo(store.spec, ({ url, headers }) => {
      if (url.includes("dump.rdb")) ranges.push(Number(/\d+/.exec(headers.range ?? "0")));
      return { cutAfter: 3 * 2 ** 20 };
    });
    assert.equal(await restore({ prefix: "large" }, at), hash("sha256", await store.get(key)));
    assert.ok(ranges.length > 3 && ranges.every((start, index) => index === 0 || start > ranges[index - 1]));
  });

  await t.step("a download ends if the file is replaced meanwhile, or no more of it comes", async () => {
    const whole = await server.dump();
    await store.put("moving.rdb", whole);
    await using replacing = await proxyTo(store.spec, async ({ headers }) => {
      if (headers.range) await store.put("moving.rdb", whole.toReversed());
      return { cutAfter: 2 ** 20 };
    });
    await assert.rejects(restore({ key: "moving.rdb" }, replacing), failing("Interrupted", /replaced/));
    await using stuck = await proxyTo(store.spec, () => ({ cutAfter: 0 }));
    await assert.rejects(
      restore({ key: "moving.rdb" }, stuck, 200),
      failing("Interrupted", /cut short.*keeps breaking off .*moving.rdb after 0 bytes/),
    );
    assert.ok(!volume.hasData);
  });

  await t.step("an upload that is stopped, or loses its server, leaves nothing", async () => {
    await server.redis.flushall();
    await fill(server.redis, 40);
    await server.redis.config("SET", "rdb-key-save-delay", 200_000);
    for (
      const interrupt of [
        (stop) => stop.abort(new Error("stopped")),
        () => server.redis.client("KILL", "TYPE", "replica"),
      ]
    ) {
      const stop = new AbortController();
      const refused = assert.rejects(
        backUp("cut", 10, { signal: stop.signal }),
        failing("Interrupted", /cut short/),
      );
      await eventually(async () => (await store.unfinished("cut/")).length > 0);
      await interrupt(stop);
      await refused;
      assert.deepEqual([await store.keys("cut/"), await store.unfinished("cut/")], [[], []]);
    }
    await server.redis.config("SET", "rdb-key-save-delay", 0);
  });

  await t.step("the next backup cleans up after one that was killed, unless that had finished", async () => {
    await backUp("swept", 10);
    await store.put(`${folderOf("swept", 11)}/dump.rdb`, "unsealed");
    await store.beginUpload(`${folderOf("swept", 12)}/dump.rdb`);
    await backUp("swept", 13, { abandoned: [10, 11, 12].map((day) => folderOf("swept", day)) });
    assert.deepEqual([await daysIn("swept"), await store.unfinished("swept/")], [["10", "13"], []]);
    assert.match(await store.checked(`${folderOf("swept", 13)}/dump.rdb`), /40 keys read/);
  });
  rmSync(data, { recursive: true });
});
