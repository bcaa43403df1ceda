// The archiver reads the store for this command, so that its user needs no keys for the bucket.
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { INSTANCE_LABEL } from "../resources/valkey/names.ts";
import { isArchiver } from "../resources/valkey_archive/deployment.ts";
import {
  HISTORY_PORT,
  type HistoryLine,
  type HistoryQuery,
  type Write,
} from "../resources/valkey_archive/protocol.ts";
import { forward } from "../runtime/api/tunnel.ts";
import { Pod } from "../runtime/builtin.ts";
import { messageOf, SetupError } from "../runtime/errors.ts";
import { request } from "../valkey/client/reports.ts";
import { requireStarted, type Target } from "./target.ts";
import { timeFlag } from "./terminal.ts";

type Flags =
  & { since: string; values?: boolean }
  & Partial<Record<"until" | "command" | "key" | "output", string>>;

export async function history(
  target: Target,
  { since, until, command, key, values, output }: Flags,
): Promise<void> {
  const query: HistoryQuery = {
    since: timeFlag("--since", since),
    until: until === undefined ? undefined : timeFlag("--until", until),
    commands: command?.toUpperCase().split(/[,\s]+/),
    key,
    values,
  };
  const pod = await archiverOf(target);
  using tunnel = forward(target.client, pod, HISTORY_PORT);
  const path = `/?query=${encodeURIComponent(JSON.stringify(query))}`;
  const response = await request(tunnel, path, target.client.signal).catch((error: unknown) => {
    throw new SetupError(
      `can't reach pod ${pod.metadata.name} (${
        messageOf(error)
      }); this command needs the right to port-forward`,
    );
  });
  let count = 0;
  for await (const write of writesIn(response)) {
    if (count++ === 0 && !output) {
      console.log(rowOf({ time: "TIME", position: "POSITION", db: "DB", command: "COMMAND", keys: [] }));
    }
    console.log(output ? JSON.stringify(write) : rowOf(write));
  }
  if (count === 0) console.error("The archive has no such write. The latest take a few seconds to arrive.");
}

/** Reads the archiver's reply. A list that lacks its last line is an error, so that nobody takes it for the whole. */
export async function* writesIn(response: Readable): AsyncGenerator<Write> {
  try {
    for await (const text of createInterface({ input: response })) {
      const line: HistoryLine = JSON.parse(text);
      if ("error" in line) throw new SetupError(line.error);
      if ("end" in line) return;
      yield line.write;
    }
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ECONNRESET") throw error;
  }
  throw new SetupError("the archiver stopped before the end of the list; try again");
}

async function archiverOf(target: Target): Promise<Pod> {
  const valkey = await target.valkey();
  if (!valkey.spec.backup?.continuous) {
    throw new SetupError(`${target.name} has no archive; set spec.backup.continuous to start one`);
  }
  const { items } = await target.client.list(Pod, {
    namespace: target.namespace,
    labelSelector: `${INSTANCE_LABEL}=${target.name}`,
  });
  const pod = items.find((pod) => isArchiver(pod) && pod.status?.containerStatuses?.[0]?.ready);
  if (pod) return pod;
  requireStarted(valkey);
  throw new SetupError(`the archiver of ${target.name} isn't running; ${target.statusHint}`);
}

/** The rows are printed as they arrive, so the columns have fixed widths. */
function rowOf(
  { time, position, db, command, keys, arguments: all = keys }: Omit<Write, "db"> & { db: number | string },
): string {
  return [time.padEnd(24), position.padEnd(37), String(db).padEnd(2), [command, ...all].join(" ")].join("  ");
}
