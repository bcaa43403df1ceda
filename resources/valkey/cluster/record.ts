// Valkey Cluster stores its own members and slots. This record holds only the history that Valkey doesn't keep.
import * as z from "zod";
import { storedFile } from "../../stored.ts";

export const SHARDS_FILE = "shards.json";

/** The record is first written when every slot is served, so its absence means that the cluster is still forming. */
const ShardRecord = z.object({
  /** The epoch rises whenever a shard's primary changes or restarts. */
  epoch: z.int(),
  failovers: z.int(),
  bootstrapped: z.boolean().optional(),
  /** For each shard, the last primary that was seen serving, and how many pods the shard needed then. */
  primaries: z.array(
    z.object({
      name: z.string(),
      id: z.string(),
      runId: z.string(),
      replid: z.string().optional(),
      /** The node ids of the replicas that the primary counted as in sync. */
      synced: z.array(z.string()).optional(),
      count: z.int(),
      /** Whether the primary was about to be removed, so that its replacement is a planned change. */
      leaving: z.boolean().optional(),
    }).nullable(),
  ),
  /** The node ids of the replicas that were told to take over without a vote, since every server last answered. */
  takeovers: z.array(z.string()).optional(),
  /** The annotation values that have been carried out or found needless, so that none acts later. */
  served: z.object({ switchover: z.string().optional(), force: z.string().optional() }),
});
export type ShardRecord = z.infer<typeof ShardRecord>;

export const shardRecordIn = storedFile(ShardRecord, SHARDS_FILE);
