// Replaces a running primary's data with a fetched file. At each step, the volume boots the old data or the new.
import { USERS } from "../../../resources/valkey/security/acl.ts";
import { type Command, Connection, type Info } from "../../client/connection.ts";
import { clientUsers } from "../../client/replication.ts";
import { AOF, INCOMING, SNAPSHOT } from "../../storage/volume.ts";
import { Failure } from "../../transfer/failure.ts";
import type { BootFiles } from "../config/boot.ts";
import type { PodState } from "../pod.ts";

const LONGEST_LOAD = 6 * 3_600_000;

/** Returns the server's INFO after the load. If it throws before the reload, the running server still has its old data. */
export async function loadData({ pod, volume, mounted }: PodState, bootFiles: BootFiles): Promise<Info> {
  // The agent's own connection stays free, so that it can report on the server while that loads.
  using server = await Connection.open({ path: pod.paths.socket }, USERS.agent, bootFiles.password);
  server.timeout = LONGEST_LOAD;
  const [save = "", users] = [await server.get("save"), await clientUsers(server)];
  // A snapshot of the old data that ended later would overwrite the new file.
  await server.set({ save: "" });
  try {
    const info = await server.info("persistence", "replication");
    // An order must not wait for this server to be the primary again, since the restore may be long over by then.
    if (info.role !== "master") throw new Failure("Replacing", `${pod.name} is no longer the primary`);
    if (info.rdb_bgsave_in_progress === "1") throw new Error("a snapshot is under way");

    Deno.renameSync(volume.path(INCOMING), volume.path(SNAPSHOT));
    volume.sync();
    await server.set({ appendonly: "no" });
    // The boot file changes first, because a server with `appendonly yes` and no AOF starts empty.
    bootFiles.write({ appendonly: "no" });
    volume.setAside(AOF);
    volume.sync();

    await reload(server, users);
  } finally {
    await server.set({ save });
  }
  volume.remove(`${AOF}.old`);
  if (mounted.settings.persistence === "None") volume.remove(SNAPSHOT);
  return await server.info("server", "stats", "replication");
}

/**
 * The commands go in one write, so nothing runs between them, and the replicas are gone before the flush could reach
 * them. They aren't a transaction, because DEBUG RELOAD in one crashes the server.
 */
async function reload(server: Connection, users: string[]): Promise<void> {
  const replies = await server.pipeline(
    // A client that is blocked on a list or a stream wouldn't notice the restored entries.
    ...users.map((user): Command => ["CLIENT", "KILL", "USER", user]),
    // Before Valkey 9.1, DEBUG RELOAD frees the old data without answering anybody, and could seem frozen.
    ["FLUSHALL", "ASYNC"],
    // With a new id, no replica can add the next writes to its old data. Each must sync afresh.
    ["DEBUG", "CHANGE-REPL-ID"],
    ["CLIENT", "KILL", "TYPE", "replica"],
    ["INFO", "replication"],
    ["DEBUG", "RELOAD", "NOSAVE"],
  );
  const [role, reloaded] = replies.slice(-2);
  // A server that was demoted at the last moment would add its primary's writes to the restored data. One that failed
  // to load has no data, which its replicas would copy. A restart prevents both, and a replica takes over.
  if (String(role).includes("role:master") && !(reloaded instanceof Error)) return;
  await server.call("SHUTDOWN", "NOSAVE", "NOW");
}
