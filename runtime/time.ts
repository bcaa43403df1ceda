import { setTimeout as timeout } from "node:timers/promises";

/** Spreads a delay by up to a tenth either way, so that a fleet doesn't act in step. */
export function jitter(delay: number): number {
  return delay * (0.9 + Math.random() * 0.2);
}

export function backoff(failures: number, longest: number = 60_000): number {
  return jitter(Math.min(250 * 2 ** (failures - 1), longest));
}

/** Resolves after the delay, or as soon as the signal aborts. */
export async function sleep(delay: number, signal: AbortSignal): Promise<void> {
  await timeout(delay, undefined, { signal }).catch(() => {});
}

export interface Scope extends Disposable {
  readonly signal: AbortSignal;
  abort(reason: unknown): void;
}

/** One for all, since making an error takes as long as the rest of a scope. */
const ENDED = new DOMException("its scope has ended", "AbortError");

/** A signal that aborts with its parent, on request, at an optional deadline, and at the end of the block. */
export function scope(parent: AbortSignal, deadline?: number): Scope {
  const controller = new AbortController();
  const follow = (): void => controller.abort(parent.reason);
  const expire = (): void =>
    controller.abort(new DOMException(`timed out after ${deadline} ms`, "TimeoutError"));
  const timer = deadline === undefined ? undefined : setTimeout(expire, deadline);
  if (parent.aborted) follow();
  parent.addEventListener("abort", follow);
  return {
    signal: controller.signal,
    abort: (reason) => controller.abort(reason),
    [Symbol.dispose](): void {
      clearTimeout(timer);
      parent.removeEventListener("abort", follow);
      controller.abort(ENDED);
    },
  };
}

/** Stops waiting once the signal aborts, even for work that ignores it. */
export function abortable<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abandon = (): void => reject(signal.reason);
    if (signal.aborted) abandon();
    signal.addEventListener("abort", abandon);
    work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abandon));
  });
}

/** Lets a loop rest until it is rung. A ring from while the loop was busy cuts its next rest short. */
export class Bell {
  #rung = false;
  #wake?: () => void;

  ring(): void {
    this.#rung = true;
    this.#wake?.();
  }

  /** Returns whether it was rung. It makes no signal of its own, since an agent rests several times a second. */
  async rest(longest: number, signal: AbortSignal): Promise<boolean> {
    if (!this.#rung && !signal.aborted) {
      const { promise, resolve } = Promise.withResolvers<void>();
      const wake = this.#wake = (): void => resolve();
      const timer = setTimeout(wake, longest);
      signal.addEventListener("abort", wake);
      await promise;
      clearTimeout(timer);
      signal.removeEventListener("abort", wake);
    }
    const rung = this.#rung;
    this.#rung = false;
    return rung;
  }
}
