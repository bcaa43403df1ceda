// Compares the runtime with a bare script. Both are bundled as the image is, and they run in turn.
import { setTimeout as delay } from "node:timers/promises";
import { installCrds } from "../../runtime/crd.ts";
import { TestKit } from "../../runtime/testing.ts";
import { API_SERVER, state } from "../../tools/cluster/layout.ts";
import { bundleEntry } from "../../tools/image/bundle.ts";
import { kubectl } from "../access.ts";
import { Widget, widget } from "../integration/widget.ts";
import { launch } from "../programs.ts";
import { cpuOf, cpuOfPrograms, median, report, timed } from "./figures.ts";
import { inParallel, Population } from "./population.ts";

const [OBJECTS, EDITS, RUNS] = [1_000, 100, 15];
const servingTime = () => cpuOfPrograms("kube-apiserver", "etcd");

/** Returns the number of writes by the API server's own count. */
async function writes() {
  const rows = (await kubectl("get", "--raw", "/metrics")).match(
    /^apiserver_request_total.*resource="(widgets|configmaps)".*verb="(APPLY|PATCH|POST|PUT)".*/gm,
  );
  return rows.reduce((sum, row) => sum + Number(row.split(" ").at(-1)), 0);
}

async function measure(rival, ...args) {
  // The namespace stays, since deleting it would load the next run.
  const kit = await TestKit.start();
  await installCrds(kit.client, [Widget]);
  await inParallel(OBJECTS, (index) => widget(kit, `w${index}`));
  using population = await Population.follow(kit, Widget);
  const [before, idle] = [await writes(), servingTime()];
  await using child = launch(Deno.execPath(), [
    "run",
    "-A",
    "--no-config",
    state(`${rival}.js`),
    kit.namespace,
    ...args,
  ]);
  const start = await timed(() => population.until(({ size }) => size === OBJECTS));
  const [own, serving] = [cpuOf(child.pid), servingTime() - idle];
  await delay(2_000);
  const [each, edits] = [(await writes() - before) / OBJECTS, []];
  for (let index = 0; index < EDITS; index++, await delay(20)) {
    edits.push(await timed(() => population.edit(`w${index}`, { size: 2 })) * 1000);
  }
  return { start, own, serving, each, edit: median(edits) };
}

for (const rival of ["bare", "handlers"]) {
  await bundleEntry(`tests/bench/rivals/${rival}.ts`, state(`${rival}.js`));
}
const [bare, ours] = [[], []];
const credentials = ["ca.crt", "admin.crt", "admin.key"].map((file) => state(file));
const turns = [
  async () => bare.push(await measure("bare", API_SERVER, ...credentials)),
  async () => ours.push(await measure("handlers")),
];
// The API server slows as it fills, so neither always goes first.
for (let run = 0; run < RUNS; run++, turns.reverse()) for (const turn of turns) await turn();
const compare = (what, field, target) => {
  const [figure, baseline] = [ours, bare].map((runs) => median(runs.map((run) => run[field])));
  report(what, figure, { baseline, ...target });
};
compare("The runtime: 1,000 objects from process start", "start", { unit: "s", most: 1.25, ratio: true });
compare("The runtime: its own CPU until then", "own", { unit: "s" });
compare("The runtime: the CPU of the API server and etcd", "serving", { unit: "s" });
compare("The runtime: writes an object", "each", { most: 2 });
compare("The runtime: an edit until its status, median", "edit", { unit: "ms", most: 1.25, ratio: true });
