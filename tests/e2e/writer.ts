import assert from "node:assert/strict";
import { setTimeout as delay } from "node:timers/promises";
import { eventually } from "../../runtime/testing.ts";
import { valuesOf } from "../valkey.ts";

/** For a client that must get over a dead connection by itself. */
export const QUICK = {
  commandTimeout: 1_000,
  socketTimeout: 1_000,
  connectTimeout: 500,
  retryStrategy: () => 20,
};

/** Writes one key after another, and records each that is acknowledged. With `wait`, it also asks WAIT for a replica. */
export class Writer {
  /** `at` is when the answer to SET came, and `confirmed` tells whether a replica has it. */
  writes = [];
  #stopped = false;

  constructor(redis, { wait = false, pause = 10, prefix = "written" } = {}) {
    this.redis = redis;
    this.done = (async () => {
      for (let index = 0; !this.#stopped && index < 1_000_000; index++, await delay(pause)) {
        const key = `${prefix}:${index}`;
        let at;
        const answered = () => at = Date.now();
        // WAIT speaks only for the writes of its own connection, so the two go together.
        const replies = wait
          ? redis.pipeline().set(key, key, answered).wait(1, 200).exec()
          : redis.set(key, key).then(answered).then(() => [[]]);
        const [[refusal], [, replicas] = []] = await replies.catch((error) => [[error]]);
        if (!refusal) this.writes.push({ key, at, confirmed: replicas > 0 });
      }
    })();
  }

  /** Waits for a write that is acknowledged after now. */
  async resumed(within = "1m") {
    const { length } = this.writes;
    await eventually(() => this.writes.length > length + 1, within);
  }

  /** The longest time between two acknowledged writes since the given moment, in seconds. */
  longestGap(since = 0) {
    return this.writes.reduce(
      (most, { at }, index) =>
        at > since && index > 0 ? Math.max(most, at - this.writes[index - 1].at) : most,
      0,
    ) / 1000;
  }

  stop() {
    this.#stopped = true;
    return this.done;
  }

  /** The acknowledged writes that the server lacks. */
  async lost() {
    const lost = [];
    for (let from = 0; from < this.writes.length; from += 5_000) {
      const batch = this.writes.slice(from, from + 5_000);
      const values = await eventually(() => valuesOf(this.redis, batch.map(({ key }) => key)));
      lost.push(...batch.filter(({ key }, index) => values[index] !== key));
    }
    return lost;
  }

  /** With `wait`, only what was confirmed has to be there. */
  async assertKept(wait = false) {
    await this.resumed();
    await this.stop();
    assert.ok(!wait || this.writes.some(({ confirmed }) => confirmed));
    assert.deepEqual((await this.lost()).filter(({ confirmed }) => confirmed || !wait), []);
  }
}
