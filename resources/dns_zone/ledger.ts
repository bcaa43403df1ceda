// The records that Valet created, which alone it may delete. Whenever there is doubt, it forgets one.
import * as z from "zod";
import { ConfigMap } from "../../runtime/builtin.ts";
import { digest } from "../../runtime/digest.ts";
import { manifest } from "../../runtime/kind.ts";
import { stored } from "../stored.ts";
import { type DnsRecord, type Listed, samePlace, sameRecord } from "./records.ts";

const Created = z.object({
  /** Absent while the answer to the request is unknown. Such an entry owns nothing, and only prevents a second request. */
  id: z.int().optional(),
  name: z.string(),
  type: z.string(),
  value: z.string(),
  /** The value that an edit is about to give it. */
  next: z.string().optional(),
  at: z.number(),
});
export type Created = z.infer<typeof Created>;

export function ledgerName(zoneName: string): string {
  return `${zoneName}-valet-dns`;
}

const Ledger = z.object({
  /** The organisation and the domain, since an id means nothing in another. */
  account: z.string(),
  created: z.array(Created),
  /** The entries that weren't managed when this was saved. */
  watched: z.array(z.string()),
});
export type Ledger = z.infer<typeof Ledger>;

export function ledgerMap(zoneName: string, ledger: Ledger): ConfigMap {
  return manifest(ConfigMap, {
    metadata: { name: ledgerName(zoneName) },
    data: { "state.json": JSON.stringify(ledger, null, 2) },
  });
}

export function ledgerIn(map: ConfigMap | undefined): Ledger | undefined {
  return stored(Ledger, map?.data?.["state.json"]);
}

/**
 * Without what has been released. That needs no answer from DNS, so it counts during an outage too. A new entry that
 * isn't managed may be a record's old one with another value, so it releases those of its name and type that have none.
 */
export function afterReleases(last: Ledger | undefined, account: string, listed: Listed[]): Ledger {
  const keyOf = ({ name, type, value }: DnsRecord): string => digest([name, type, value]);
  const watched = listed.filter(({ managed }) => !managed);
  const isReleased = (record: Created): boolean =>
    watched.some((each) =>
      sameRecord(each, record) ||
      (samePlace(each, record) && !last?.watched.includes(keyOf(each)) &&
        !listed.some((other) => sameRecord(other, record)))
    );
  const created = last?.account === account
    ? last.created.filter((each) => each.id === undefined || !isReleased(each))
    : [];
  return { account, created, watched: watched.map(keyOf).sort() };
}
