import { GATED_PORT, type ServerReport } from "../../resources/valkey/agent_protocol.ts";
import type { Log } from "../../runtime/log.ts";
import type { Connection, Info } from "../client/connection.ts";
import { dropSilentReplicas, lagsOf, replicasIn, serverInfoOf } from "../client/replication.ts";
import { Bootstrapper } from "./bootstrap/bootstrapper.ts";
import { Access } from "./config/access.ts";
import { BootFiles, readProven } from "./config/boot.ts";
import { ForkGuard } from "./config/fork_guard.ts";
import { Listener } from "./config/listener.ts";
import { LiveConfig } from "./config/live_config.ts";
import { Membership } from "./config/membership.ts";
import { isDiskWritable, isUnsaved, Persistence } from "./config/persistence.ts";
import { Reopener } from "./config/reopener.ts";
import { SettingsSync } from "./config/settings_sync.ts";
import { Headroom } from "./monitoring/headroom.ts";
import { Refusals } from "./monitoring/refusals.ts";
import { WriteProbe } from "./monitoring/write_probe.ts";
import type { PodState } from "./pod.ts";
import { Restorer } from "./restore/restorer.ts";
import { FreeSpace } from "./storage/free_space.ts";

const SECTIONS = [
  "server",
  "clients",
  "memory",
  "persistence",
  "stats",
  "errorstats",
  "replication",
  "keyspace",
];

/** Runs the steps that bring a running server in line with the mounted files, in the order that is safe. */
export class ServerSync {
  readonly forkGuard = new ForkGuard();
  readonly bootstrapper: Bootstrapper;
  readonly freeSpace: FreeSpace;
  readonly liveConfig: LiveConfig;
  readonly settings: SettingsSync;
  readonly bootFiles: BootFiles;
  readonly restorer: Restorer;
  readonly #access = new Access();
  readonly #reopener = new Reopener();
  readonly #writeProbe = new WriteProbe();
  readonly #headroom = new Headroom();
  readonly #refusals = new Refusals();
  readonly #membership?: Membership;
  readonly #listener: Listener;
  readonly #persistence: Persistence;

  constructor(private readonly state: PodState, log: Log) {
    this.bootstrapper = new Bootstrapper(state);
    this.freeSpace = new FreeSpace(state);
    if (state.sharded) this.#membership = new Membership(state);
    this.#listener = new Listener(state);
    this.liveConfig = new LiveConfig(readProven(state), state.pod.image);
    this.settings = new SettingsSync(state, this.liveConfig, log);
    this.bootFiles = new BootFiles(state, this.liveConfig, this.#listener, this.#access);
    this.#persistence = new Persistence(state, this.bootFiles);
    this.restorer = new Restorer(state, this.bootFiles, log);
  }

  async sync(server: Connection): Promise<ServerReport> {
    const { state, bootFiles } = this;
    const { pod, mounted, mounted: { settings } } = state;
    const restoring = this.restorer.isLoading;
    const info = await server.info(...SECTIONS);
    this.forkGuard.observe(info, mounted.memoryLimit);
    const { runId, role: ownRole, loading, rewriting, keys } = serverInfoOf(info);
    state.lastRunId = runId;
    await dropSilentReplicas(server, info);
    const users = await this.#access.apply(server, mounted, loading, () => bootFiles.reloadAcl(server));
    const gated = await this.#membership?.isGated(server, info);
    const role = gated ? "parked" : ownRole;
    const tls = await this.#listener.apply(server, gated ? GATED_PORT : pod.port, () => bootFiles.write());
    if (!(loading && state.lone)) await this.#reopener.observe(server, info, pod.probed);
    await this.settings.sync(server, info, this.forkGuard.tripped);
    await this.freeSpace.observe(server, info);
    if (role === "primary" || info.master_link_status === "up") state.discarded = false;
    const intake = this.bootstrapper.observe(info, role === "primary");
    // Persistence waits for a bootstrap, because a restored file must survive a restart until the server is
    // promoted, and an import has nothing to save before it has synced.
    const tooEarly = loading || restoring || (intake && info.master_link_status !== "up");
    const cuttingOver = Boolean(intake && settings.bootstrap?.source?.cuttingOver);
    const switching = tooEarly ? undefined : await this.#persistence.advance(server, info, cuttingOver);
    await this.restorer.advance(server, info);
    const { waitingFor, ...directives } = this.settings.outcome;
    const writeError = loading || role !== "primary"
      ? undefined
      : await this.#writeProbe.errorOf(server, info);
    return {
      runId,
      version: info.valkey_version ?? "",
      replids: [info.master_replid ?? "", info.master_replid2 ?? ""],
      role,
      linked: info.master_link_status === "up" || replicasIn(info).length > 0,
      rewriting,
      loading,
      usedMemory: Number(info.used_memory),
      usage: {
        maxmemory: Number(info.maxmemory),
        keys,
        clients: Number(info.connected_clients),
        lags: lagsOf(info),
      },
      intake: intake && { ...intake, whole: intake.whole && !switching && !rewriting },
      writeError,
      ...await this.#fullnessAndWarnings(server, info, Boolean(writeError)),
      durable: settings.persistence !== "None" && !loading && !restoring && !switching &&
        isDiskWritable(info),
      unsaved: settings.persistence === "RDB" && isUnsaved(info),
      applying: switching ?? (waitingFor && `waiting for ${waitingFor}`),
      ...directives,
      ...users,
      ...tls,
    };
  }

  async #fullnessAndWarnings(
    server: Connection,
    info: Info,
    refusesWrites: boolean,
  ): Promise<Pick<ServerReport, "fullness" | "warnings">> {
    const { pod: { name: pod }, volume, mounted: { memoryLimit, settings } } = this.state;
    const space = settings.persistence === "None"
      ? undefined
      : { ...volume.space, snapshotSize: volume.snapshotSize };
    const { fullness, warnings } = this.#headroom.observe(info, { pod, memoryLimit, volume: space });
    warnings.push(...await this.#refusals.observe(server, info, pod, refusesWrites));
    return { fullness, warnings: warnings.length > 0 ? warnings : undefined };
  }
}
