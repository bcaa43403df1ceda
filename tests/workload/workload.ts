import assert from "node:assert/strict";
import { eventually } from "../../runtime/testing.ts";
import { abortable, sleep } from "../../runtime/time.ts";
import { send } from "./commands.ts";
import { differing, fact, GROUP } from "./facts.ts";
import { LIBRARY, sharedNames, steps } from "./steps.ts";

const BLOCK = 2_000;

/** A blocked connection needs a timeout longer than its block to tell that the server has gone silent. */
const WAITING = { commandTimeout: undefined, socketTimeout: BLOCK + 1_500 };

/** A client handles these errors by itself. EXECABORT only repeats the error of a queued command. */
const ROUTINE = /^(MOVED|ASK|NOSCRIPT) |^EXECABORT .* previous errors/;
const NO_FUNCTION = /Function not found/;

/** A new shard has no functions, and the WAIT behind a redirected write stays at the server that redirected it. */
const ROUTINE_IN_CLUSTER = /Function not found|WAIT cannot be used with replica/;

const CREATE_GROUP = "return redis.pcall('XGROUP', 'CREATE', KEYS[1], ARGV[1], 0, 'MKSTREAM') and 1";

/**
 * An application that writes in every way until it is stopped, and records what is acknowledged. It has four
 * connections: a writer, a worker blocked on a list, another on a stream, and a subscriber.
 */
export class Workload {
  /** In each acknowledged write, `at` is when the answer came, and `confirmed` tells whether a replica has it. */
  writes = [];
  /** Each has `at`, `text` and `command`. */
  errorReplies = [];
  /** This is the writer's client, once it has been made. */
  redis;

  #connect;
  #wait;
  #shared;
  #unacknowledged = [];
  #messages = [];
  /** This records when each connection last succeeded. For the writer, it is when that write was sent. */
  #progress = { writer: 0, list: 0, stream: 0, subscriber: 0 };
  #lastFailure = {};
  #stopping = new AbortController();
  #done;

  /**
   * `connect(options)` gives a new client with those options, which for a Cluster are its `redisOptions`. With `wait`,
   * each write that doesn't block also asks WAIT for a replica. `databases` and `fieldExpiries` leave those steps out when false.
   */
  constructor(
    connect,
    { wait = false, pause = 18, prefix = crypto.randomUUID().slice(0, 8), ...parts } = {},
  ) {
    this.#connect = connect;
    this.#wait = wait;
    this.#shared = sharedNames(prefix);
    this.#done = Promise.all([
      this.#repeat("writer", {}, pause, (redis) => this.#writer(redis, prefix, parts)),
      this.#repeat("list", WAITING, 0, (redis) => () => this.#takeJob(redis)),
      this.#repeat("stream", WAITING, 0, (redis) => this.#streamReader(redis)),
      this.#repeat("subscriber", WAITING, 500, (redis) => this.#subscriber(redis)),
    ]);
  }

  async #client(options) {
    const redis = await this.#connect({
      // A command whose connection closes must fail, since it may have run.
      autoResendUnfulfilledCommands: false,
      maxRetriesPerRequest: 0,
      // Redis 7.0 would answer CLIENT SETINFO with an error.
      disableClientInfo: true,
      // ioredis shows this hook every error reply, even those to its handshake.
      reconnectOnError: (error) => (this.#note(error), false),
      ...options,
    });
    // With any other value, a Cluster would send such a command again.
    if (redis.isCluster) redis.options.retryDelayOnFailover = 0;
    return redis.on("error", () => {});
  }

  #note(error) {
    const isRoutine = ROUTINE.test(error.message) ||
      this.redis?.isCluster && ROUTINE_IN_CLUSTER.test(error.message);
    if (!isRoutine) {
      this.errorReplies.push({ at: Date.now(), text: error.message, command: error.command?.name });
    }
  }

  /** Makes a client, gets a unit of work for it from `start`, and repeats that work through any failure. */
  async #repeat(name, options, pause, start) {
    const { signal } = this.#stopping;
    let redis, round;
    while (!signal.aborted) {
      try {
        redis ??= await this.#client(options);
        round ??= start(redis);
        await abortable(round(), signal);
        if (pause > 0) await sleep(pause, signal);
      } catch (error) {
        this.#lastFailure[name] = error.message;
        // The hook misses the errors inside the reply to EXEC, which are the ones without a command.
        if (error.name === "ReplyError" && !error.command) this.#note(error);
        if (redis?.isCluster && !signal.aborted) redis.refreshSlotsCache();
        await sleep(name === "writer" ? pause : 50, signal);
      }
    }
    redis?.disconnect();
  }

  #acknowledge({ kind, tag = this.#shared.tag, db = 0, facts }, { at, confirmed }) {
    // WAIT may hold one connection's write back while another's is recorded.
    const position = this.writes.findLastIndex((write) => write.at <= at) + 1;
    this.writes.splice(position, 0, { kind, tag, db, facts, key: facts[0].key, at, confirmed });
  }

  #writer(redis, prefix, { databases = !redis.isCluster, fieldExpiries = true }) {
    this.redis = redis;
    const all = steps(prefix, { databases, fieldExpiries });
    let loaded = redis.isCluster;
    return async () => {
      loaded ||= await redis.function("LOAD", "REPLACE", LIBRARY);
      const [step, sentAt] = [all.next().value, Date.now()];
      const options = { db: step.db, wait: this.#wait };
      await step.prepare?.(redis);
      this.#unacknowledged.push(step);
      const answer = await send(redis, step.commands, options).catch((error) => {
        if (!/^NOSCRIPT/.test(error.message) && !NO_FUNCTION.test(error.message)) throw error;
        return send(redis, step.fallback, options);
      });
      if (!answer.replies) return;
      this.#acknowledge(this.#unacknowledged.pop(), answer);
      this.#progress.writer = sentAt;
    };
  }

  /** WAIT would confirm a command that has blocked even if no replica had it, so neither worker asks for that. */
  async #takeJob(redis) {
    const { queue } = this.#shared;
    const take = ["blmove", queue, `${queue}:taken`, "left", "right", BLOCK / 1000];
    const answer = await send(redis, [take]);
    const [job] = answer.replies;
    if (job === null) return;
    this.#acknowledge({ kind: "pop", facts: [fact("queue", queue, `taken ${job}`, 1)] }, answer);
    this.#progress.list = answer.at;
  }

  /** The reader acknowledges about every second entry, and leaves the others pending. */
  #streamReader(redis) {
    const [{ stream }, options] = [this.#shared, { wait: this.#wait }];
    const read = ["xreadgroup", "group", GROUP, "reader", "count", 1, "block", BLOCK, "streams", stream, ">"];
    let created = false;
    return async () => {
      created ||= await redis.eval(CREATE_GROUP, 1, stream, GROUP);
      const delivery = await send(redis, [read]).catch((error) => {
        if (/^NOGROUP/.test(error.message)) created = false;
        throw error;
      });
      if (delivery.replies[0] === null) return;
      const [_stream, id, _field, event] = delivery.replies.flat(Infinity);
      this.#progress.stream = delivery.at;
      if (event % 8 < 4) {
        const facts = [fact("stream", stream, `pending ${event}`, "reader 1")];
        return this.#acknowledge({ kind: "delivery", facts }, delivery);
      }
      const answer = await send(redis, [["xack", stream, GROUP, id]], options);
      const facts = [fact("stream", stream, `done ${event}`, true)];
      if (answer.replies[0] === 1) this.#acknowledge({ kind: "xack", facts }, answer);
    };
  }

  /** Subscribing again changes nothing, and shows whether the server still answers. */
  #subscriber(redis) {
    redis.on("message", (_, message) => {
      this.#messages.push(message);
      this.#progress.subscriber = Date.now();
    });
    return () => redis.subscribe(this.#shared.channel);
  }

  async #progressed(names, within) {
    const now = Date.now();
    const stuck = () => names.filter((name) => this.#progress[name] <= now);
    await eventually(() => stuck().length === 0, within).catch(() => {
      const reasons = stuck().map((name) => `${name} (last failure: ${this.#lastFailure[name] ?? "none"})`);
      assert.fail(
        `Within ${within}, the workload got nothing done on these connections: ${reasons.join(", ")}`,
      );
    });
  }

  /** Waits until a write that is sent from now on is acknowledged. */
  resumed(within = "1m") {
    return this.#progressed(["writer"], within);
  }

  /** Waits until the workers and the subscriber have each received something too, which takes a turn of all steps. */
  allResumed(within = "1m") {
    return this.#progressed(Object.keys(this.#progress), within);
  }

  /** Returns the longest time between two acknowledged writes since the given moment, in seconds. */
  longestGap(since = 0) {
    return this.writes.reduce(
      (most, { at }, index) =>
        at > since && index > 0 ? Math.max(most, at - this.writes[index - 1].at) : most,
      0,
    ) / 1000;
  }

  async stop() {
    this.#stopping.abort();
    await this.#done;
  }

  async #differing(writes, given) {
    const redis = given ?? await this.#connect({ commandTimeout: 10_000, socketTimeout: 10_000 });
    try {
      return await differing(redis, writes);
    } finally {
      if (!given) redis.disconnect();
    }
  }

  /**
   * Returns the acknowledged writes whose values differ, each with its `differences`. By default it uses a new client.
   */
  async lost(redis = undefined) {
    return (await this.#differing([...this.writes], redis)).map(({ write, differences }) => ({
      ...write,
      differences,
    }));
  }

  /**
   * Waits for every connection to work, unless it is stopped already, and then stops and compares. With `wait`, only
   * what was confirmed has to be there. No write, acknowledged or not, may be there in part or twice.
   */
  async assertKept(wait = this.#wait) {
    if (!this.#stopping.signal.aborted) await this.allResumed();
    await this.stop();
    assert.ok(
      this.writes.some(({ confirmed }) => confirmed || !wait),
      "no write was acknowledged and confirmed",
    );
    const faults = (await this.#differing([...this.writes, ...this.#unacknowledged]))
      .filter(({ write, absent }) => !absent || (wait ? write.confirmed : write.at))
      .map(({ write: { kind, db, at, confirmed }, differences }) => ({
        kind,
        db,
        at,
        confirmed,
        differences,
      }));
    const first = faults.slice(0, 10).map((each) => JSON.stringify(each)).join("\n");
    assert.ok(faults.length === 0, `${faults.length} of ${this.writes.length} writes differ:\n${first}`);
    assert.equal(new Set(this.#messages).size, this.#messages.length, "a message was delivered twice");
  }

  [Symbol.asyncDispose]() {
    return this.stop();
  }
}
