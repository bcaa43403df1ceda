// Builds Valkey's ACL file. Later rules win, so each user's line ends with the commands that no user may run.
import { createHash } from "node:crypto";
import { ordinals } from "../names.ts";
import { MOST_SHARDS } from "../cluster/slots.ts";

export const USERS = {
  control: "valet-control",
  agent: "valet-agent",
  replication: "valet-replication",
} as const;

/** The controller moves slots as this user, with the control user's password. Only a shard's server has it. */
export const MIGRATION_USER = "valet-migration";

const MIGRATION_RULES = "~* +@connection +@transaction +cluster +client|kill +client|pause +client|unpause " +
  "+info +config|get +wait +memory|usage +migrate +unlink +function|list +function|load";

/** `kubectl valet doctor` and `clients` log in as this user, with the control user's password. */
export const DOCTOR_USER = "valet-doctor";

/** This user may list and measure keys, but has no command that returns a key's value or changes it. */
const DOCTOR_RULES =
  "%R~* +info +select +readonly +scan +type +memory|usage +hlen +llen +scard +zcard +xlen " +
  "+slowlog|get +command|info +command|getkeys +acl|log +client|list +client|kill +client|no-touch";

/** No user in a spec may have such a name. */
export function isOwnUser(name: string): boolean {
  return name.startsWith("valet-");
}

/** The agent tests whether writes work with an empty SETRANGE on a key with this prefix, which creates nothing. */
export const PROBE_KEY = "valet:probe";

const INTERNAL_RULES: Record<keyof typeof USERS, string> = {
  control: "+@admin +@connection +info +cluster",
  agent: `~${PROBE_KEY}* +setrange +info +config|get +config|set +bgsave +bgrewriteaof +client|no-evict ` +
    "+acl|load +acl|getuser +acl|cat +command|list +client|kill +client|list +slowlog|len +cluster|info +cluster|nodes " +
    "+acl|users +acl|log +flushall +debug +shutdown",
  replication: "+psync +sync +replconf +ping +info",
};

export const ROLES = ["ReadOnly", "ReadWrite", "Monitoring"] as const;
type Role = typeof ROLES[number];

const HANDSHAKE = "+@connection +info +time +cluster|info +cluster|nodes +cluster|shards +cluster|slots";

const ROLE_RULES: Record<Role, string[]> = {
  ReadWrite: ["+@all"],
  ReadOnly: (`${HANDSHAKE} +@read +@transaction +@pubsub +@scripting -@write -publish -spublish ` +
    "-script|debug -script|flush -script|kill -function|kill").split(" "),
  Monitoring: (`${HANDSHAKE} +dbsize +lastsave +role +client|list +slowlog|len +latency|latest ` +
    "+latency|histogram +memory|stats -client|tracking").split(" "),
};

/**
 * Client libraries need these commands: RQ looks for its own connection, and Lettuce for the replicas. A user whose keys
 * are limited doesn't get them, because it shares the server with others whose connections it shouldn't see.
 */
const DISCOVERY_RULES: Record<Role, string[]> = {
  ReadWrite: ["+client|list", "+role"],
  ReadOnly: ["+role"],
  Monitoring: [],
};

/** @admin includes CONFIG GET, which would show the replication password. MIGRATE could connect to any address. */
const FORBIDDEN = ["-@admin", "-acl", "-migrate"];

/** Valkey counts these as administration, but they can't change how the server runs. */
const HARMLESS = [
  "bgrewriteaof",
  "bgsave",
  "client|list",
  ...["get", "len", "reset"].flatMap((each) => [`commandlog|${each}`, `slowlog|${each}`]),
  "lastsave",
  ...["doctor", "graph", "histogram", "history", "latest", "reset"].map((each) => `latency|${each}`),
  "monitor",
  "role",
];

/** These commands take no key as an argument, so a user's key patterns don't restrict them. */
const WHOLE_KEYSPACE = [
  "flushall",
  "flushdb",
  "swapdb",
  "keys",
  "scan",
  "randomkey",
  "clusterscan",
  "cluster|getkeysinslot",
];

/**
 * CLUSTERSCAN exists from Valkey 9.1, so this rule is left out until the server is known to have it. That is safe,
 * because only a shard's server answers it, and such a server accepts no client before its agent has checked.
 */
const DENY_CLUSTERSCAN = "-clusterscan";

/** Every server knows these rules. Any other comes from a user, and would stop the boot of a server that lacks it. */
const OWN_RULES = new Set([
  "-@all",
  ...Object.values(ROLE_RULES).flat(),
  ...FORBIDDEN,
  ...Object.values(DISCOVERY_RULES).flat(),
  ...WHOLE_KEYSPACE.map((each) => `-${each}`).filter((rule) => rule !== DENY_CLUSTERSCAN),
]);

type Rights = { role: Role; keys?: string[]; channels?: string[]; commands?: string[] };

export function rightsOf({ role, keys, channels, commands = [] }: Rights): string {
  const all = role === "Monitoring" ? [] : ["*"];
  const limited = !(keys ?? all).includes("*");
  const granted = [
    ...ROLE_RULES[role],
    ...limited ? [] : DISCOVERY_RULES[role],
    ...commands.map((rule) => rule.toLowerCase()),
  ];
  // A user who adds `+cluster` wants the topology, so that rule doesn't give back the subcommand that lists keys.
  const withheld = WHOLE_KEYSPACE.filter((command) =>
    limited && !(granted.includes(`+${command}`) && isNamed(command, granted))
  );
  return [
    ...patterns("~", keys ?? all),
    ...patterns("&", channels ?? all),
    ...granted.filter((rule) => !HARMLESS.includes(rule.slice(1))),
    ...withheld.map((command) => `-${command}`),
    ...FORBIDDEN,
    ...HARMLESS.filter((command) => isNamed(command, granted)).map((command) => `+${command}`),
  ].join(" ");
}

/** Valkey refuses any other pattern beside `*`. */
function patterns(prefix: string, list: string[]): string[] {
  return (list.includes("*") ? ["*"] : list).map((pattern) => prefix + pattern);
}

/** Whether the rules grant the command by name, and no later rule takes it away. */
function isNamed(command: string, rules: string[]): boolean {
  const names = [command, command.split("|")[0]];
  const last = rules.findLast((rule) =>
    names.includes(rule.slice(1)) || ["-@all", "-@admin", "-@dangerous"].includes(rule)
  );
  return last?.startsWith("+") ?? false;
}

export const ANONYMOUS = {
  Open: `user default on nopass ${rightsOf({ role: "ReadWrite" })}\n`,
  Closed: "user default off -@all\n",
};

/**
 * Returns the users to replay an AOF with. Valkey checks each transaction in an AOF against the rights of `default`, so
 * that user gets every right, and is turned off so that nobody can log in as it. A ReadWrite `default` can stay, except
 * with shards, whose AOF also holds the administrative command that drops a slot.
 */
export function usersForReplay(clientUsers: string, sharded: boolean): string {
  const readWrite = ` ${rightsOf({ role: "ReadWrite" })}`;
  return clientUsers.replace(
    /^user default .*$/m,
    (line) => !sharded && line.endsWith(readWrite) ? line : "user default off ~* &* +@all",
  );
}

/** Only the start of the line is compared, since an earlier release of Valet may have written other rights. */
export function allowsAnonymous(clientUsers: string = ""): boolean {
  return /^user default on nopass /m.test(clientUsers);
}

export function userLine(user: Rights & { name: string }, hashes: string[]): string {
  return `user ${user.name} on ${hashes.map((hash) => `#${hash}`).join(" ")} ${rightsOf(user)}\n`;
}

export function hashOf(password: string | Uint8Array): string {
  return createHash("sha256").update(password).digest("hex");
}

export function shardUser(shard: number): string {
  return `${USERS.replication}-${shard}`;
}

/**
 * A replica with a stale address may reach another shard, so only a shard's own user may sync from it. Every shard's
 * user may write, because slots arrive that way. Backups log in as the user that has no shard number.
 */
function shardLines(own: number, password: string): string[] {
  const line = (user: string, rules: string): string => `user ${user} on #${hashOf(password)} ${rules}\n`;
  const moving = `~* &* +@all ${FORBIDDEN.join(" ")} +cluster|syncslots`;
  return [
    line(USERS.replication, `-@all ${INTERNAL_RULES.replication} +cluster|nodes +cluster|getslotmigrations`),
    ...ordinals(MOST_SHARDS).map((shard) =>
      line(shardUser(shard), shard === own ? `${moving} ${INTERNAL_RULES.replication}` : moving)
    ),
  ];
}

export function aclFile(
  clientUsers: string,
  passwords: Record<keyof typeof USERS, string>,
  shard?: number,
): string {
  const line = (role: keyof typeof USERS): string =>
    `user ${USERS[role]} on #${hashOf(passwords[role])} resetchannels -@all ${INTERNAL_RULES[role]}\n`;
  const replication = shard === undefined ? [line("replication")] : [
    ...shardLines(shard, passwords.replication),
    `user ${MIGRATION_USER} on #${hashOf(passwords.control)} resetchannels -@all ${MIGRATION_RULES}\n`,
  ];
  const doctor = `user ${DOCTOR_USER} on #${hashOf(passwords.control)} resetchannels -@all ${DOCTOR_RULES}\n`;
  return [line("control"), line("agent"), doctor, ...replication, clientUsers].join("");
}

/**
 * Removes the rules that name a command or category missing from `known`, and lists them by user. Until the server has
 * said what it knows, a rule that denies something becomes `-@all`, so that no user briefly has too many rights.
 */
export function withKnownRules(
  clientUsers: string,
  known: ReadonlySet<string> | undefined,
): { text: string; unknown: [user: string, rule: string][] } {
  const unknown: [string, string][] = [];
  const lines = clientUsers.split("\n").map((line) => {
    const words = line.split(" ");
    return words.flatMap((word) => {
      if (!/^[+-]/.test(word) || OWN_RULES.has(word) || known?.has(word.slice(1))) return [word];
      if (word === DENY_CLUSTERSCAN) return [];
      unknown.push([words[1] ?? "", word]);
      return !known && word.startsWith("-") ? ["-@all"] : [];
    }).join(" ");
  });
  return { text: lines.join("\n"), unknown };
}
