import type { AgentReport, RestoreProgress, ServerReport } from "../../resources/valkey/agent_protocol.ts";
import { USERS } from "../../resources/valkey/security/acl.ts";
import { messageOf } from "../../runtime/errors.ts";
import type { Log } from "../../runtime/log.ts";
import { Connection, isNobodyListening, isRefusal, isSilence } from "../client/connection.ts";
import { readMounted } from "./mounted.ts";
import type { PodState } from "./pod.ts";
import { PollConnection } from "./poll_connection.ts";
import { ServerSync } from "./server_sync.ts";
import { FileRepairs } from "./storage/file_repairs.ts";

/** Keeps a connection to the server, and syncs the server with the mounted files. It never changes a role. */
export class Agent implements Disposable {
  readonly #sync: ServerSync;
  readonly #fileRepairs: FileRepairs;
  readonly #polls: PollConnection;
  server?: Connection;
  #report?: ServerReport;
  #restore?: RestoreProgress;
  #endedRun?: string;
  #frozenSince?: number;
  #appending?: boolean;
  #lastWarning?: string;

  /** Writes the boot files, or throws. `wake` is called when a reconcile is due. */
  constructor(readonly state: PodState, private readonly log: Log, private readonly wake: () => void) {
    this.#sync = new ServerSync(state, log);
    this.#fileRepairs = new FileRepairs(state, log);
    this.#polls = new PollConnection(state.pod.paths.socket, this.#sync.bootFiles.password, wake);
    this.#sync.bootFiles.write();
  }

  get report(): AgentReport {
    return {
      podUid: this.state.pod.uid,
      mounted: this.state.mounted.revision,
      proven: this.#sync.liveConfig.proven,
      granted: this.state.lone,
      reopens: true,
      endedRun: this.#endedRun,
      frozenMinutes: this.#frozenSince && Math.floor((performance.now() - this.#frozenSince) / 60_000),
      appending: this.#appending,
      storage: this.#sync.freeSpace.problem,
      fileRepair: this.#fileRepairs.last,
      restore: this.#restore,
      server: this.#report,
    };
  }

  /** A server that may fork must be polled at least this often, so that the fork guard can act in time. */
  get maxPollInterval(): number {
    const { forked, pollInterval } = this.#sync.forkGuard;
    const mayFork = this.state.mounted.settings.persistence !== "None" || !this.state.lone || forked;
    return mayFork ? pollInterval : Infinity;
  }

  /** Asks for a reconcile if the server has written, saved or forked. It costs far less than a reconcile. */
  poll(): Promise<void> {
    return this.#polls.poll();
  }

  /** Never throws. After an error the report has no server, and the next reconcile connects again. */
  async reconcile(): Promise<AgentReport> {
    const { state } = this;
    try {
      state.mounted = readMounted(state.pod.paths.mounted, state.mounted);
    } catch (error) {
      this.#warnOnce("the mounted files are unusable, so the last good ones stay in force", error);
    }
    try {
      if (!this.#sync.settings.applied) this.#sync.bootFiles.write();
      // This is read first, so that a report which says that the data is loaded describes the server after that.
      const { progress } = this.#sync.restorer;
      this.#report = await this.#sync.sync(this.server ?? await this.#connect());
      // The sync may have found that the loaded data is gone.
      this.#restore = progress?.state === "loaded" ? this.#sync.restorer.progress : progress;
      this.#frozenSince = undefined;
      this.#appending = this.#report.durable && state.mounted.settings.persistence.includes("AOF");
      this.#fileRepairs.advance(this.#report);
      this.#sync.bootFiles.write();
    } catch (error) {
      if (this.#report || isRefusal(error)) this.#warnOnce("lost the connection to the server", error);
      this.#disconnect();
      if (isNobodyListening(error)) this.#whileStopped();
      // A server that is busy with a script answers with an error, and so doesn't count as frozen.
      this.#frozenSince = isSilence(error) ? this.#frozenSince ?? performance.now() : undefined;
    }
    return this.report;
  }

  [Symbol.dispose](): void {
    this.#disconnect();
    this.#sync.bootstrapper[Symbol.dispose]();
  }

  #whileStopped(): void {
    this.#endedRun = this.state.lastRunId;
    try {
      this.#sync.freeSpace.observeStopped();
      this.#fileRepairs.advance(undefined);
    } catch (error) {
      this.#warnOnce("can't use the volume", error);
    }
  }

  async #connect(): Promise<Connection> {
    const socket = { path: this.state.pod.paths.socket };
    this.server = await Connection.open(socket, USERS.agent, this.#sync.bootFiles.password, this.wake);
    await this.server.call("CLIENT", "NO-EVICT", "ON");
    return this.server;
  }

  #disconnect(): void {
    this.#polls[Symbol.dispose]();
    this.server?.[Symbol.dispose]();
    this.server = this.#report = undefined;
    this.#sync.settings.reset();
  }

  #warnOnce(message: string, error: unknown): void {
    if (this.#lastWarning !== messageOf(error)) this.log.warn(message, { error: messageOf(error) });
    this.#lastWarning = messageOf(error);
  }
}
