// Draws the faults of each round, and inflicts them side by side.
import assert from "node:assert/strict";
import { setTimeout as delay } from "node:timers/promises";
import { seeded } from "../../random.ts";
import { BRIEF, DESTRUCTIVE, STOP_NO_SERVER } from "./faults.ts";

/**
 * Yields the faults that begin each round: random ones for so many seconds, or each fault alone if no time is given.
 * Each random round begins with one of `first`.
 */
export function* rounds(names, { seconds, seed, first = names }) {
  // How many numbers a round draws depends on its timing, so the order of the rounds has a source of its own.
  const random = seeded(seed);
  const unknown = first.filter((name) => !names.includes(name));
  assert.ok(unknown.length === 0, `--first: ${unknown} is not one of ${names.join(", ")}`);
  if (seconds === undefined) return yield* names.map((name) => [name]);
  const draw = (from) => from[random(from.length)];
  for (const deadline = Date.now() + seconds * 1000; Date.now() < deadline;) {
    const drawn = Array.from({ length: 1 + random(3) }, (_, index) => draw(index ? names : first));
    const destructive = drawn.find((name) => DESTRUCTIVE.includes(name));
    yield [
      ...new Set(destructive ? [destructive, ...drawn.slice(1).map(() => draw(STOP_NO_SERVER))] : drawn),
    ];
  }
}

/**
 * Starts the drawn faults within seconds of each other. When one ends before the others, brief faults follow it, so
 * that the later steps of a restart or a repair meet faults too. Returns the names of all that were inflicted.
 */
export async function playRound(drawn, faults, [primary, ...replicas], { random, log }) {
  const isDestructive = drawn.some((name) => DESTRUCTIVE.includes(name));
  // Each fault comes at most once, so that a rolling restart can still finish.
  const unused = [...STOP_NO_SERVER, ...isDestructive ? [] : BRIEF].filter((name) => !drawn.includes(name));
  const [start, inflicted] = [Date.now(), []];
  function inflict(fault) {
    const replica = replicas[random(replicas.length)];
    const victim = random(3) ? primary : replica;
    inflicted.push(fault);
    log(`  at ${(Date.now() - start) / 1000} s: ${fault} (${victim})`);
    return faults[fault](victim, replica);
  }

  log(`${new Date().toISOString()}: ${drawn.join(" + ")}, with ${primary} as a primary`);
  const underWay = drawn.map((fault, index) => delay(index && random(4_000)).then(() => inflict(fault)));
  const allEnded = Promise.all(underWay).then(() => true);
  async function follow(fault) {
    await fault;
    while (!await Promise.race([allEnded, delay(random(8_000))]) && unused.length > 0) {
      await inflict(unused.splice(random(unused.length), 1)[0]);
    }
  }
  await Promise.all([allEnded, ...underWay.map(follow)]);
  return inflicted;
}
