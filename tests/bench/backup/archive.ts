import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import { segmentIn } from "../../../resources/valkey_archive/format.ts";
import { positionIn } from "../../../resources/valkey_archive/moment.ts";
import { eventually } from "../../../runtime/testing.ts";
import { archiveStatus, archiving } from "../../e2e/archiving.ts";
import { VOLUME } from "../../e2e/team.ts";
import { restored, startMarkers, writesIn } from "../../moments.ts";
import { outsideServer, VALKEY } from "../../programs.ts";
import { infoField } from "../../valkey.ts";
import { cpuOf, denosWith, median, memoryOf, quantile, report, timed } from "../figures.ts";
import { shell } from "./shell.ts";

const ROOMY = { cpu: { cores: 1, coreFraction: 5 }, memory: { size: "2Gi" } };
const continuous = (store) => ({ s3: store.spec, continuous: true });
const archiverPid = () =>
  eventually(() => denosWith("/app/archiver.js").length === 1 && denosWith("/app/archiver.js")[0], "1m");
/** About half of this value compresses away. */
const value = () => randomBytes(100).toString("hex");

export async function delayOfWrites(team, store) {
  const cache = await team.ready({ replicas: 3, instance: VOLUME, backup: continuous(store) });
  const { prefix } = await archiving(cache);
  const workload = await cache.startWorkload();
  const writer = startMarkers(team.cleanup.use(await cache.connect()));
  const listedAt = new Map();
  for (const began = Date.now(); Date.now() < began + 52_000; await delay(100)) {
    if (Date.now() > began + 40_000) await Promise.all([writer.stop(), workload.stop()]);
    for (const key of await store.keys(`${prefix}/segments/`)) listedAt.getOrInsert(key, Date.now());
  }
  const offsets = new Map(
    (await writesIn(store, prefix, { key: "marker:*" })).map((
      { keys, position },
    ) => [keys[0], positionIn(position).offset]),
  );
  const delays = writer.markers.map(({ key, at }) =>
    ([...listedAt].find(([name]) => segmentIn(name).end > offsets.get(key))[1] - at) / 1000
  );
  report(`A write until it is in the store, p99 of ${delays.length}`, quantile(delays, 0.99), {
    unit: "s",
    most: 10,
  });
}

/** Everything shares two cores, so this counts the commands that the primary runs for each second of its own CPU time. */
export async function throughput(team, store) {
  for (const replicas of [2, 1]) {
    const cache = await team.ready({
      name: `of-${replicas}`,
      replicas,
      instance: ROOMY,
      backup: { s3: store.spec },
    });
    const cpu = () =>
      cache.use(async (redis) =>
        Number(await infoField(redis, "used_cpu_sys")) + Number(await infoField(redis, "used_cpu_user"))
      );
    const [rates, archiverCpu, COMMANDS] = [{ true: [], false: [] }, [], 200_000];
    for (const continuous of [false, true, false, true]) {
      await cache.edit({ backup: { continuous } });
      if (continuous) await archiving(cache);
      else await eventually(() => denosWith("/app/archiver.js").length === 0, "1m");
      const pid = continuous && await archiverPid();
      for (let run = 0; run < 3; run++) {
        const [before, own] = [await cpu(), pid && cpuOf(pid)];
        await shell(
          `valkey-benchmark $SERVER -q -t set -d 200 -r 100000 -n ${COMMANDS}`,
          await cache.destination(),
        );
        rates[continuous].push(COMMANDS / (await cpu() - before));
        if (pid) archiverCpu.push((cpuOf(pid) - own) / COMMANDS * 1e6);
      }
    }
    report(`SETs for each CPU second of the primary, with ${replicas} servers`, median(rates.true), {
      baseline: median(rates.false),
      least: 0.95,
      ratio: true,
    });
    report("  The archiver's CPU time for each", median(archiverCpu), { unit: "µs" });
    await team.kubectl("delete", "valkey", cache.name, "--cascade=foreground");
  }
}

export async function archiverMemory(team, store) {
  const cache = await team.ready({ replicas: 2, instance: ROOMY, backup: continuous(store) });
  await archiving(cache);
  const [pid, redis] = [await archiverPid(), team.cleanup.use(await cache.connect())];
  const values = Array.from({ length: 10_000 }, value);
  const peakAt = async (rate, what) => {
    let [peak, own, sent] = [0, 0, 0];
    for (const began = Date.now(); Date.now() < began + 25_000; await delay(20)) {
      const due = Math.floor((Date.now() - began) * rate / 1000) - sent;
      await redis.pipeline(
        Array.from(
          { length: due },
          (_, index) => ["set", `key:${(sent + index) % 100_000}`, values[(sent + index) % values.length]],
        ),
      ).exec();
      [sent, peak, own] = [
        sent + due,
        Math.max(peak, memoryOf(pid)),
        Math.max(own, memoryOf(pid, "RssAnon")),
      ];
    }
    report(`The archiver's private memory ${what} (resident: ${peak.toFixed(0)} MiB)`, own, {
      unit: "MiB",
      most: 128,
    });
  };
  await peakAt(2_000, "at 2,000 writes a second");
  await peakAt(20_000, "at 20,000 writes a second");
  await store.whileKilled(() => peakAt(20_000, "at that rate, while the store is down"));
  const end = new Date().toISOString();
  assert.equal((await archiveStatus(cache, ({ to }) => to > end)).holes, undefined);
}

export async function replaying(team, store) {
  const cache = await team.ready({ instance: ROOMY, backup: continuous(store) });
  const { prefix } = await archiving(cache);
  const file = Deno.makeTempFileSync();
  team.cleanup.defer(() => Deno.removeSync(file));
  const set = (index) =>
    `*3\r\n$3\r\nSET\r\n$11\r\nkey:${String(index).padStart(7, "0")}\r\n$200\r\n${value()}\r\n`;
  const tenth = Array.from({ length: Math.ceil(1e8 / set(0).length) }, (_, index) => set(index));
  Deno.writeTextFileSync(file, tenth.join(""));
  let time;
  for (let part = 0; part < 10; part++) {
    await shell(`valkey-cli $SERVER --pipe < ${file}`, await cache.destination());
    const since = Date.now();
    await cache.use((redis) => redis.set("part", part));
    [{ time }] = await eventually(
      () => writesIn(store, prefix, { since, key: "part" }).then((all) => all[0] && all),
      "2m",
    );
  }
  assert.equal((await store.keys(`${prefix}/snapshots/`)).length, 2);
  const [ours, theirs] = [[], []];
  for (let trial = 0; trial < 7; trial++) {
    await using server = await outsideServer(VALKEY);
    theirs.push(
      await timed(() => shell(`cat ${Array(10).fill(file).join(" ")} | valkey-cli $SERVER --pipe`, server)),
    );
    await using cleanup = new AsyncDisposableStack();
    ours.push(
      await timed(async () =>
        assert.equal(
          await cleanup.use(await restored(store, { prefix, time })).redis.dbsize(),
          tenth.length + 1,
        )
      ),
    );
  }
  report("Replaying 1 GB of archive, against valkey-cli --pipe", median(ours), {
    baseline: median(theirs),
    unit: "s",
    most: 1.5,
    ratio: true,
  });
}
