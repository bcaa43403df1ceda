// While a snapshot or a rewrite runs, each page that the server changes is copied, and `maxmemory` doesn't count
// the copies. Heavy writes can then double the memory in use, and the kernel would kill the server.
import type { Info } from "../connection.ts";
import { isForked } from "./persistence.ts";

const PAGE = 4096;
/** Leaves room for what is written between two looks. */
const SAFE_SHARE = 0.85;
/** In bytes a millisecond. */
const FASTEST_WRITES = 2 ** 20;

export class ForkGuard {
  /** Whether writes should be refused until the fork ends. */
  tripped = false;
  /** How long the next look can wait, in milliseconds. */
  patience = 0;
  forked = false;
  #lastChanges?: string;
  #fork?: string;
  /** How much had been written by each look, from the last that is surely older than Valkey's measure of the copies. */
  #looks: { at: number; written: number }[] = [];

  observe(info: Info, limit: number, now: number = performance.now()): void {
    const forked = this.forked = isForked(info);
    const resident = Math.max(Number(info.used_memory_rss), Number(info.used_memory));
    const estimate = Math.min(this.#copied(info, now), resident);

    this.tripped = forked && (this.tripped || resident + estimate > limit * SAFE_SHARE);
    const busy = forked || (info.rdb_changes_since_last_save !== this.#lastChanges && resident > limit / 8);
    // A small idle server can be filled, forked and overwritten in well under a second.
    this.patience = busy ? 50 : Math.max((limit * SAFE_SHARE - resident) / FASTEST_WRITES, 200);
    this.#lastChanges = info.rdb_changes_since_last_save;
  }

  /** Valkey's measure, which reaches INFO a second or two late, and what it has been sent and has evicted since. */
  #copied(info: Info, now: number): number {
    const written = Number(info.total_net_input_bytes) + Number(info.evicted_keys) * PAGE;
    const [fork, measured] = [`${info.run_id} ${info.total_forks}`, Number(info.current_cow_size)];
    // A restart resets the count, so a higher one is of an earlier run.
    if (!this.forked || fork !== this.#fork) {
      this.#looks = this.#looks.slice(-1).filter((look) => look.written <= written);
    }
    this.#fork = fork;
    this.#looks.push({ at: now, written });
    // The age is rounded down to seconds.
    const measuredAfter = measured > 0 ? now - (Number(info.current_cow_size_age) + 1) * 1000 : -Infinity;
    while ((this.#looks[1]?.at ?? Infinity) <= measuredAfter) this.#looks.shift();
    return measured + written - this.#looks[0]!.written;
  }
}
