import { rmSync } from "node:fs";
import { join } from "node:path";
import type { RestoreOrder, RestoreProgress } from "../../../resources/valkey/agent_protocol.ts";
import { messageOf } from "../../../runtime/errors.ts";
import type { Log } from "../../../runtime/log.ts";
import type { Connection, Info } from "../../client/connection.ts";
import { isPresent, readIfPresent, writeAtomically } from "../../storage/disk.ts";
import { INCOMING } from "../../storage/volume.ts";
import { Failure } from "../../transfer/failure.ts";
import type { BootFiles } from "../config/boot.ts";
import type { PodState } from "../pod.ts";
import { fetchData } from "./fetch.ts";
import { loadData } from "./load.ts";

const LOADED = "restored.json";

/** Carries out this pod's order in a ValkeyRestore. It first fetches the data, and loads it only when it is told to. */
export class Restorer {
  progress?: RestoreProgress;
  /** The step that is running in the background. */
  #step?: AbortController;
  /** The run of the server that loaded the data, and how many bytes it had received as a replica by then. */
  #loadedIn: { runId?: string; received?: number };

  /** An agent that restarts must not load the data again, since that would discard the writes after the restore. */
  constructor(
    private readonly state: PodState,
    private readonly bootFiles: BootFiles,
    private readonly log: Log,
  ) {
    ({ progress: this.progress, ...this.#loadedIn } = JSON.parse(readIfPresent(this.#path) ?? "{}"));
    state.volume.remove(INCOMING);
  }

  /** While this is true, nothing else may touch the server's files or its persistence. */
  get isLoading(): boolean {
    return this.progress?.state === "loading";
  }

  async advance(server: Connection, info: Info): Promise<void> {
    const { pod, volume, mounted: { restore } } = this.state;
    const order = restore?.orders.find(({ podUid }) => podUid === pod.uid);
    if (this.progress && !this.isLoading && (this.progress.id !== order?.id || this.#isLost(info))) {
      this.#step?.abort(new Error("the restore was withdrawn"));
      if (this.#step) return;
      volume.remove(INCOMING);
      rmSync(this.#path, { force: true });
      this.progress = undefined;
    }
    if (!order || this.#step || info.loading === "1") return;
    const { id } = order;
    const { state, keys } = this.progress ??= { id, state: "fetching" };
    if (state === "fetching") {
      const canReload = await server.get("enable-debug-command") !== "no";
      this.#run((signal) => this.#fetch(order, canReload, signal));
    } else if (state === "fetched" && restore?.load) {
      this.progress = { id, state: "loading", keys };
      this.#run(() => this.#load(id, keys));
    }
  }

  /** Loaded data is gone after a restart with no persistence, or a sync with a primary that never had it. */
  #isLost(info: Info): boolean {
    const { state, replid } = this.progress ?? {};
    if (state !== "loaded") return false;
    const { runId, received = 0 } = this.#loadedIn;
    const hasRestarted = info.run_id !== runId;
    if (hasRestarted && this.state.mounted.settings.persistence === "None") return true;
    // The role can't show this, since a server may sync and be promoted again between two polls.
    const hasSynced = Number(info.total_net_repl_input_bytes) > (hasRestarted ? 0 : received);
    return hasSynced && info.master_replid !== replid && info.master_replid2 !== replid;
  }

  get #path(): string {
    return join(this.state.pod.paths.run, LOADED);
  }

  #run(step: (signal: AbortSignal) => Promise<RestoreProgress>): void {
    this.#step = new AbortController();
    step(this.#step.signal).then((progress) => this.progress = progress)
      .catch((error: unknown) => this.log.warn("a step of the restore failed", { error: messageOf(error) }))
      .finally(() => this.#step = undefined);
  }

  async #fetch(order: RestoreOrder, canReload: boolean, signal: AbortSignal): Promise<RestoreProgress> {
    const { pod, volume } = this.state;
    try {
      if (!canReload) {
        const mend = "restart the instance once, with `kubectl valet restart`, and restore again";
        throw new Failure(
          "RestartNeeded",
          `an earlier release of Valet started ${pod.name}, which can't load a restore; ${mend}`,
        );
      }
      return { id: order.id, state: "fetched", keys: await fetchData(this.state, order, signal) };
    } catch (error) {
      if (error instanceof Failure) return this.#refuse(order.id, error);
      volume.remove(INCOMING);
      const message = `${pod.name} waits for the temporary server: ${messageOf(error)}`;
      return { id: order.id, state: "fetching", problem: { reason: "Checking", message } };
    }
  }

  #refuse(id: string, { reason, message }: Failure): RestoreProgress {
    this.state.volume.remove(INCOMING);
    return { id, state: "refused", problem: { reason, message } };
  }

  async #load(id: string, keys: number | undefined): Promise<RestoreProgress> {
    const { pod, volume } = this.state;
    try {
      const info = await loadData(this.state, this.bootFiles);
      const progress: RestoreProgress = { id, state: "loaded", keys, replid: info.master_replid };
      this.#loadedIn = { runId: info.run_id, received: Number(info.total_net_repl_input_bytes) };
      writeAtomically(this.#path, JSON.stringify({ progress, ...this.#loadedIn }));
      this.log.info("loaded the restored data", { keys });
      return progress;
    } catch (error) {
      if (error instanceof Failure) return this.#refuse(id, error);
      const problem = {
        reason: "Replacing",
        message: `${pod.name} can't load the data yet: ${messageOf(error)}`,
      };
      return { id, state: isPresent(volume.path(INCOMING)) ? "fetched" : "fetching", keys, problem };
    }
  }
}
