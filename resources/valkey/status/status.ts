import * as z from "zod";
import { Problem } from "../../../runtime/status.ts";

const PendingChange = Problem.extend({
  action: z.enum(["restart", "save", "switchover", "wait"]).optional().describe(
    "This is the next step toward a restart. It is absent when Valet isn't going to restart the server.",
  ),
});
export type PendingChange = z.infer<typeof PendingChange>;

const Usage = z.object({
  usedBytes: z.int(),
  limitBytes: z.int(),
  percent: z.int().describe("The figures are rewritten only once this has moved by five points."),
});
export type Usage = z.infer<typeof Usage>;

const Server = z.object({
  name: z.string().describe("This is the name of the server's pod."),
  shard: z.int().optional(),
  uid: z.string().optional(),
  node: z.string().optional().describe(
    "The pod runs on this node. While the pod isn't scheduled, this is where its volume was last used.",
  ),
  role: z.enum(["primary", "replica", "parked"]).optional(),
  runId: z.string().optional().describe("The run id changes whenever the server restarts."),
  unavailable: Problem.optional().describe(
    "This says why clients can't write to a primary, or why a replica isn't in sync.",
  ),
  storage: Problem.optional().describe("This says why the server can't write to its volume."),
  warnings: z.array(Problem).optional().describe(
    "These say why the server refuses some of its clients, or soon will.",
  ),
  anonymous: z.boolean().optional().describe("If true, the server accepts clients with no password."),
  unsynced: Problem.optional().describe("This says why the server's users differ from the plan's."),
  expiring: Problem.optional().describe("This is set when the server's certificate is near or past expiry."),
  outdated: PendingChange.optional().describe("This says why the server doesn't match the plan."),
  pendingTemplate: z.boolean().optional().describe(
    "If true, the pod template has changed since the pod was made. The change applies at its next restart.",
  ),
});
export type Server = z.infer<typeof Server>;

const RecentRepair = z.object({
  server: z.string(),
  attempts: z.int().describe("The wait before the server's next repair doubles with each of these."),
  at: z.string().describe("The last attempt began at this time."),
});
export type RecentRepair = z.infer<typeof RecentRepair>;

const User = z.object({
  name: z.string(),
  problem: Problem.optional(),
  warning: Problem.optional().describe("The user works, but this says why a client's login may fail."),
  overlapEnds: z.string().optional().describe(
    "The user's oldest replaced password stops working at this time.",
  ),
});
export type UserStatus = z.infer<typeof User>;

const Resize = Problem.extend({
  to: z.string().describe("This is the size that the spec asks for, or that autoscaling chose."),
  automatic: z.boolean().optional().describe(
    "If true, autoscaling asked for it, and no server restarts for it.",
  ),
});
export type Resize = z.infer<typeof Resize>;

export const ChosenSizes = z.object({
  memory: z.string().optional().describe("Autoscaling chose this memory size, in place of the spec's."),
  volume: z.string().optional().describe("Autoscaling chose this volume size, in place of the spec's."),
});
export type ChosenSizes = z.infer<typeof ChosenSizes>;

const Trial = z.object({
  fingerprint: z.string().optional().describe(
    "This is a digest of the store's settings and of its Secrets' versions.",
  ),
  endedAt: z.string().optional().describe("The last trial of those settings ended at this time."),
  failures: z.int().optional().describe("This many trials in a row have failed."),
  problem: Problem.optional(),
});
export type Trial = z.infer<typeof Trial>;

const ArchiveStatus = z.object({
  from: z.string().optional().describe("This is the earliest time that can be restored."),
  to: z.string().optional().describe("This is the latest time that can be restored."),
  lagSeconds: z.int().optional().describe("Writes that are newer than this may not be in the store yet."),
  holes: z.array(z.object({ from: z.string(), to: z.string() })).optional().describe(
    "No time between a hole's two ends can be restored. This lists the latest ten.",
  ),
  problem: Problem.optional(),
});
export type ArchiveStatus = z.infer<typeof ArchiveStatus>;

const Update = Problem.extend({
  state: z.enum(["Manual", "Waiting", "Updating", "Failed", "Skipped"]).describe(
    "Manual and Skipped wait for a person, Waiting for a window or a turn, and Failed halts the class's other updates.",
  ),
  problemsSince: z.record(z.string(), z.string()).optional().describe(
    "During the instance's turn, this says since when each of these servers has had a problem.",
  ),
});
export type Update = z.infer<typeof Update>;

const Surge = z.object({
  state: z.enum(["Surging", "Ending", "NoRoom"]).describe(
    "Surging has a temporary replica, and Ending removes it. With NoRoom, the server restarts as under Recreate.",
  ),
  since: z.string(),
  message: z.string(),
  request: z.string().optional().describe(
    "This was the annotation valet.db/restarted-at when the state began.",
  ),
  drainingSince: z.string().optional().describe("The surge has held up a node's drain since this time."),
  noRoomSince: z.string().optional().describe(
    "The replica has waited for a node or for quota since this time.",
  ),
  keepsClaim: z.boolean().optional().describe(
    "If true, the replica's claim existed before, and stays afterwards.",
  ),
});
export type Surge = z.infer<typeof Surge>;

export const Status = z.object({
  primary: z.string().optional().describe("This pod accepts writes. The field is absent with shards."),
  version: z.string().optional().describe("The primary reports this version of Valkey."),
  servers: z.array(Server),
  replicas: z.int().optional().describe("This counts the pods. With shards, it counts the first shard's."),
  selector: z.string().optional().describe("This label selector matches the pods that replicas counts."),
  shards: z.array(z.object({
    primary: z.string().optional().describe("This pod is the shard's primary, or was its last one."),
    slots: z.int(),
    ranges: z.string().describe("The shard owns these slots, written like `0-99 105`."),
  })).optional(),
  resharding: Problem.extend({ slotsLeft: z.int() }).optional().describe(
    "This is set until the slots are spread over as many shards as spec.shards asks for.",
  ),
  replication: z.object({
    epoch: z.int().optional().describe("The epoch rises with each promotion."),
    failovers: z.int().optional().describe("This counts the promotions that replaced a lost primary."),
    fenced: z.boolean().optional().describe("If true, the primary needs a replica to accept writes."),
    outage: Problem.optional().describe("This says why there is no primary."),
    problem: Problem.optional(),
  }).optional().describe("This is absent for a lone server."),
  repairs: z.array(RecentRepair).optional().describe(
    "This lists the servers that Valet has lately rebuilt or restarted for a fault, until the repair has worked.",
  ),
  usage: z.object({
    memory: Usage.optional().describe("The fullest primary uses this much of its maxmemory."),
    volume: Usage.optional().describe("The fullest volume's file system is this full."),
  }).optional(),
  warnings: z.array(Problem).optional().describe(
    "These say why clients can't connect or log in, though the servers are healthy.",
  ),
  update: Update.optional().describe(
    "This is set while a new image or pod template has yet to reach every server.",
  ),
  surge: Surge.optional().describe("This is set while a lone server restarts behind a temporary replica."),
  violations: z.array(z.string()).optional().describe(
    "The instance keeps running, though it doesn't meet these requirements of its class.",
  ),
  stop: Problem.optional().describe("While spec.stopped is true, this says how far the stop has come."),
  classDefaults: z.string().optional().describe(
    "Valet keeps a copy of the annotation valet.db/class-defaults here.",
  ),
  users: z.array(User).optional(),
  tls: z.object({
    notAfter: z.string().describe("The certificate being served expires at this time."),
    daysLeft: z.int().describe("The certificate expires in this many whole days."),
    warning: Problem.optional().describe("This says why some clients can't verify the certificate."),
  }).optional(),
  requestedCertificate: z.string().optional().describe(
    "This names the Certificate that Valet has asked cert-manager for.",
  ),
  volume: z.object({
    capacity: z.string().optional(),
    problem: Problem.optional().describe("This says why a volume is smaller than the spec asks."),
  }).optional(),
  backup: z.object({
    last: z.string().optional().describe("This names the newest ValkeyBackup that is complete."),
    lastAt: z.string().optional().describe("The newest complete backup began at this time."),
    problem: Problem.optional().describe(
      "This says what is wrong with the store or the latest backup.",
    ),
    trial: Trial.optional().describe("This is the result of the Job that tests access to the store."),
    schedule: z.string().optional().describe("Valet computed nextAt from this schedule and time zone."),
    nextAt: z.string().optional(),
  }).optional(),
  archive: ArchiveStatus.optional().describe("This is absent unless spec.backup.continuous is on."),
  bootstrappedFrom: z.string().optional().describe(
    "This names the backup or the moment that filled the instance.",
  ),
  bootstrap: z.enum(["Pending", "Done", "Skipped"]).optional().describe(
    "This is the state of spec.bootstrap. It is Skipped if the instance wasn't new, or had data.",
  ),
  autoscaling: ChosenSizes.extend({
    problem: Problem.optional().describe("This says why a size that should grow can't."),
  }).optional(),
  resize: Resize.optional().describe("This is set while a new size waits, or is being applied in place."),
  classChange: z.enum(["Waiting", "Applying"]).optional().describe(
    "This is set while a change of the class waits for its turn, or is being applied.",
  ),
  unavailableBeforeClassChange: z.record(z.string(), z.string()).optional().describe(
    "This records why each server was already unavailable when Valet began to apply a change of the class.",
  ),
});
export type Status = z.infer<typeof Status>;

/** Returns the pods that should accept writes: the instance's primary, or that of each shard that owns slots. */
export function primariesOf({ primary, shards }: Partial<Status> = {}): string[] {
  return (shards?.filter(({ slots }) => slots > 0) ?? [{ primary }]).flatMap(({ primary }) => primary ?? []);
}
