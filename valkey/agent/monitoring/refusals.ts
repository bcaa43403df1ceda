import { MORE_CONNECTIONS, MORE_MEMORY } from "../../../resources/valkey/status/advice.ts";
import { isOwnUser } from "../../../resources/valkey/security/acl.ts";
import type { Problem } from "../../../runtime/status.ts";
import { type Connection, fieldsOf, type Info } from "../../client/connection.ts";
import { refusals } from "../../diagnosis/acl_log.ts";

/** In milliseconds. Refusals are counted over this long, and their warning ends after twice this long without enough. */
const PERIOD = 60_000;
const ASK_DOCTOR = "`kubectl valet doctor` says whose";

/** Libraries try a command or two that they can do without, and people mistype passwords, so a few of those don't count. */
const REFUSALS = [
  {
    counters: ["errorstat_OOM"],
    least: 1,
    reason: "WritesRefused",
    what: `writes for lack of memory; ${MORE_MEMORY}`,
  },
  {
    counters: ["rejected_connections"],
    least: 1,
    reason: "ConnectionsRefused",
    what: `connections; ${MORE_CONNECTIONS}`,
  },
  {
    counters: ["errorstat_WRONGPASS", "errorstat_NOAUTH"],
    least: 10,
    reason: "LoginsRefused",
    inAclLog: true,
    what: `clients with a wrong password or none, and ${ASK_DOCTOR}; give them their user's present Secret`,
  },
  {
    counters: ["errorstat_NOPERM"],
    least: 10,
    reason: "CommandsRefused",
    inAclLog: true,
    what:
      `commands that their user may not run, and ${ASK_DOCTOR}; change the client, or its user in spec.users`,
  },
];

/** Notices, from the server's counters, that clients are being refused though the test write succeeds. */
export class Refusals {
  /** By the reason: the count at the start of this period, and when the warning ends. */
  readonly #periods = new Map<string, { count: number; start: number; until: number }>();

  /** While the test write fails, the status already says why, and the warning would only outlast the mend. */
  async observe(server: Connection, info: Info, pod: string, refusesAll: boolean): Promise<Problem[]> {
    if (refusesAll) {
      this.#periods.clear();
      return [];
    }
    const now = performance.now();
    const warnings: Problem[] = [];
    let onlyReplicas: boolean | undefined;
    for (const { counters, least, reason, inAclLog, what } of REFUSALS) {
      const count = counters.reduce(
        (sum, name) => sum + Number(fieldsOf(info[name]).count ?? info[name] ?? 0),
        0,
      );
      const period = this.#periods.getOrInsert(reason, { count, start: now, until: 0 });
      const isEnough = count - period.count >= least;
      if (isEnough && !(inAclLog && (onlyReplicas ??= await refusedOnlyReplicas(server)))) {
        period.until = now + 2 * PERIOD;
      }
      if (isEnough || count < period.count || now - period.start > PERIOD) {
        Object.assign(period, { count, start: now });
      }
      if (now < period.until) warnings.push({ reason, message: `${pod} has just refused ${what}` });
    }
    return warnings;
  }
}

/**
 * Valet gives a replica a wrong password on purpose, if its node was lost or it has no room for a full sync. The replica
 * keeps trying to log in, and sends REPLCONF before it has read the refusal. No client needs mending then.
 * The ACL log leaves out requests with no password, so those are noticed only once the replica has stopped.
 */
async function refusedOnlyReplicas(server: Connection): Promise<boolean> {
  const recent = (await refusals(server)).filter(({ agoSeconds }) => agoSeconds * 1000 < PERIOD);
  return recent.length > 0 && recent.every(({ user, object }) => isOwnUser(user) || object === "replconf");
}
