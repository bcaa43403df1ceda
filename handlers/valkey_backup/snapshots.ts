import { FILES } from "../../resources/valkey/agent_protocol.ts";
import { Valkey } from "../../resources/valkey/kind.ts";
import { filesOf } from "../../resources/valkey/manifests/files.ts";
import { INSTANCE_LABEL, namesOf } from "../../resources/valkey/names.ts";
import { lastPlan, type Plan } from "../../resources/valkey/spec/plan.ts";
import { backupJob, jobName, sourcesOf } from "../../resources/valkey_backup/job.ts";
import { type BackupStatus, ValkeyBackup } from "../../resources/valkey_backup/kind.ts";
import {
  delayOf,
  hasEnded,
  newRun,
  type Outcome,
  outcomeOf,
  podsOf,
  type Run,
  runAnnotation,
  runOf,
  shareFolder,
  statusOf,
} from "../../resources/valkey_backup/run.ts";
import { same } from "../../runtime/digest.ts";
import {
  ConfigMap,
  type Context,
  Job,
  onCreate,
  onDrift,
  Pod,
  Secret,
  StatefulSet,
  TemporaryError,
  timer,
} from "../../runtime/mod.ts";
import { podRefusal, READ_EVENTS } from "../pod_refusal.ts";
import type { Setup } from "../setup.ts";
import { requireSecrets } from "./store.ts";

const MOST_ABANDONED = 10;

const RECREATED = {
  reason: "Recreated",
  message: "it was recreated from a copy made while it ran, and a backup runs once; create another",
};

function lacksPod({ status }: ValkeyBackup): boolean {
  return status?.state === "Running" && ["Starting", "PodRefused"].includes(status.problem?.reason ?? "");
}

/** The controller never connects to a store. A Job does, with only the access that its namespace has. */
export class Snapshots {
  #lastStart = 0;

  constructor(private readonly setup: Setup) {}

  @onCreate(ValkeyBackup)
  @onDrift(ValkeyBackup, {
    owns: [Job],
    watches: [Pod],
    permissions: [{ kind: ValkeyBackup, verbs: ["patch"] }, { kind: Valkey, verbs: ["get"] }, READ_EVENTS],
  })
  @timer(ValkeyBackup, { every: "10s", when: lacksPod })
  async snapshot(ctx: Context<ValkeyBackup>): Promise<BackupStatus> {
    const { metadata, spec } = ctx.object;
    // The instance finds its backups by this label.
    if (metadata.labels?.[INSTANCE_LABEL] !== spec.valkeyName) {
      await ctx.patch(ctx.object, { metadata: { labels: { [INSTANCE_LABEL]: spec.valkeyName } } });
    }
    let run = runOf(ctx.object) ?? await this.#begin(ctx);
    await storeRun(ctx, run);
    if (!hasEnded(run)) {
      if (run.uid !== metadata.uid) return statusOf(await end(ctx, run, { problem: RECREATED }));
      const job = ctx.child(Job, jobName(ctx.object)) ?? await this.#launch(ctx, run);
      const pods = podsOf(job, ctx.children(Pod));
      const outcome = outcomeOf(job, pods);
      // The result was lost with the Job's pod. A new Job will find the backup's manifest and report the same result.
      if (!outcome && job.status?.succeeded && !pods.some(({ status }) => status?.phase === "Succeeded")) {
        await ctx.delete(job);
      }
      const refusal = !outcome && !pods[0] && lacksPod(ctx.object) ? await podRefusal(ctx, job) : undefined;
      if (!outcome) return { ...statusOf(run), problem: refusal ?? delayOf(job, pods) };
      run = await end(ctx, run, outcome);
    }
    // The status must say how the run ended even if deleting the Job fails.
    ctx.setStatus(statusOf(run));
    // A Job that has failed stays, so that its log can be read.
    if (run.uploaded) await ctx.prune([Job]);
    return statusOf(run);
  }

  async #begin(ctx: Context<ValkeyBackup>): Promise<Run> {
    const { valkey, plan: { spec: { backup } } } = await instanceOf(ctx);
    if (valkey.status?.resharding?.reason === "Resharding") {
      throw new TemporaryError("Resharding", "waiting for the slots to stop moving", { retryAfter: "5s" });
    }
    if (!backup) {
      const message = `instance ${ctx.object.spec.valkeyName} has no store; give it a spec.backup.s3`;
      throw new TemporaryError("NoStore", message, { retryAfter: "5s" });
    }
    await requireSecrets(ctx, "spec.backup.s3", backup.s3);
    // The folder is named after the start time, so no two backups may start in the same millisecond.
    return newRun(ctx.object, backup, this.#lastStart = Math.max(Date.now(), this.#lastStart + 1));
  }

  async #launch(ctx: Context<ValkeyBackup>, run: Run): Promise<Job> {
    const { namespace } = ctx.object.metadata;
    const abandoned = ctx.peers().filter(({ metadata }) => metadata.namespace === namespace)
      .flatMap((peer) => runOf(peer) ?? [])
      .filter((other) =>
        other.problem && other.problem.reason !== RECREATED.reason && shareFolder(other, run)
      )
      .map(({ store }) => store.prefix).sort().slice(-MOST_ABANDONED);
    const instance = await instanceOf(ctx);
    const mutualTls = FILES.authClients in filesOf(await ctx.get(Secret, namesOf(instance.valkey).tls));
    return await ctx.apply(
      backupJob({ backup: ctx.object, run, ...instance, mutualTls, platform: this.setup, abandoned }),
    );
  }
}

async function instanceOf(ctx: Context<ValkeyBackup>): Promise<{ valkey: Valkey; plan: Plan }> {
  const { valkeyName: name } = ctx.object.spec;
  const valkey = await ctx.get(Valkey, name);
  if (!valkey) {
    throw new TemporaryError("NoInstance", `spec.valkeyName: there is no instance ${name}; create it`);
  }
  const names = namesOf(valkey);
  const plan = lastPlan(await ctx.get(ConfigMap, names.config), await ctx.get(StatefulSet, names.workload));
  if (plan && sourcesOf(valkey).length > 0) return { valkey, plan };
  const message = `instance ${name} has no server that could give a snapshot yet`;
  throw new TemporaryError("NoServer", message, { retryAfter: "5s" });
}

async function end(ctx: Context<ValkeyBackup>, run: Run, { uploaded, problem }: Outcome): Promise<Run> {
  const ended = { ...run, uploaded, problem };
  await storeRun(ctx, ended);
  if (problem) await ctx.event("Warning", problem.reason, problem.message);
  else await ctx.event("Normal", "Complete", `${uploaded?.size} bytes are in ${statusOf(ended).location}`);
  return ended;
}

async function storeRun(ctx: Context<ValkeyBackup>, run: Run): Promise<void> {
  const stored = runOf({ ...ctx.object, status: undefined });
  if (!same(stored, run)) {
    await ctx.patch(ctx.object, { metadata: { annotations: runAnnotation(run) } });
  }
}
