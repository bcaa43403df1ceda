// Runs test tiers on the local cluster's network. It uses the running cluster, or else starts one and stops it.
import { Argument, Command, Option } from "commander";
import { DEFAULT_AGENT_IMAGE } from "../resources/release.ts";
import { SetupError } from "../runtime/errors.ts";
import { Cluster } from "./cluster/cluster.ts";
import { PLUGIN, state } from "./cluster/layout.ts";
import { checkOut } from "./earlier.ts";
import { bundleEntry } from "./image/bundle.ts";
import { installPlugin } from "./plugin.ts";
import { attach, ROOT, task } from "./process.ts";

/** What a run needs. `controlPlane` is a cluster of its own, with no nodes. */
type Ground = "apiServer" | "pods" | "controlPlane";

/** Runs Deno with the arguments. */
async function onCluster(args: string[], ground: Ground = "pods"): Promise<void> {
  const borrowed = Cluster.running();
  if (borrowed && ground === "controlPlane") {
    throw new SetupError(
      "this starts a cluster with no nodes; stop the running one with: deno task cluster down",
    );
  }
  try {
    const cluster = borrowed ?? await Cluster.up(ground === "controlPlane" ? 0 : undefined);
    if (ground === "pods") await cluster.buildValet(DEFAULT_AGENT_IMAGE);
    // Here, since the cluster's network leads to no registry.
    if (ground === "pods") await installPlugin(PLUGIN);
    if (ground === "controlPlane") await bundleEntry("main.ts", state("main.js"));
    Deno.exitCode = await attach(cluster.enter([Deno.execPath(), ...args]), { cwd: ROOT });
  } finally {
    if (!borrowed) await Cluster.down();
  }
}

// Ctrl-C ends the tests, and this process stays to clear up.
for (const signal of ["SIGINT", "SIGTERM"] as const) Deno.addSignalListener(signal, () => {});

const BENCHMARKS: Record<string, Ground> = {
  runtime: "controlPlane",
  fleet: "controlPlane",
  churn: "controlPlane",
  instance: "pods",
  changes: "pods",
  admission: "pods",
  failover: "pods",
  backup: "pods",
  shards: "pods",
};
const FORMS = ["replicas", "shards"];

const program = new Command();

program.command("tiers", { isDefault: true })
  .addArgument(new Argument("<tiers...>").choices(["integration", "e2e"]))
  .option("--filter <text>", "run only the tests whose names hold this; for e2e, a regular expression")
  .action((tiers: string[], { filter }: { filter?: string }) => {
    const only = !filter ? [] : tiers.includes("e2e") ? ["--", filter] : ["--filter", filter];
    const folders = tiers.map((tier) => `tests/${tier}`);
    return task(() =>
      onCluster(
        ["test", "--allow-all", "--no-check", ...folders, ...only],
        tiers.includes("e2e") ? "pods" : "apiServer",
      )
    );
  });

program.command("bench")
  .addArgument(
    new Argument("[names...]").choices(Object.keys(BENCHMARKS)).default(Object.keys(BENCHMARKS), "all"),
  )
  .action((names: string[]) =>
    task(async () => {
      for (const name of names) {
        if (!Deno.exitCode) {
          await onCluster(["run", "--allow-all", `tests/bench/${name}.ts`], BENCHMARKS[name]);
        }
      }
    })
  );

program.command("upgrade")
  .argument("<commit>", "an earlier one, whose chart is installed first")
  .action((commit: string) =>
    task(async () => {
      await using earlier = await checkOut(commit);
      await onCluster(["run", "--allow-all", "tests/e2e/upgrade.ts", earlier.folder]);
    })
  );

program.command("chaos")
  .option("--minutes <number>", "how long to inflict faults", "10")
  .option("--seed <number>", "picks the faults", String(Date.now() % 1e6))
  .addOption(new Option("--with <forms...>").choices(FORMS).default(FORMS))
  .action(({ minutes, seed, with: forms }: { minutes: string; seed: string; with: string[] }) =>
    task(async () => {
      if (!(Number(minutes) > 0 && /^\d+$/.test(seed))) {
        throw new SetupError("--minutes and --seed take numbers");
      }
      await onCluster(["run", "--allow-all", "tests/e2e/chaos/main.ts", minutes, seed, ...forms]);
    })
  );

await program.parseAsync();
