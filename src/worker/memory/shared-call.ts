import { MiB } from "../../base/limits.ts";
import { holds, type Lease, SECOND } from "../../base/time.ts";
import { bug } from "../../store/log.ts";
import { Outage } from "../outage.ts";
import type { Surroundings } from "../surroundings.ts";

/** One call. `at` is the time before the call was made, so that a slow answer is not mistaken for a recent one. */
export interface Call {
  number: number;
  at: number;
}

export interface Pacing {
  /** After this long a call counts as lost, as when the runtime has ended the request that made it. */
  life: number;
  /** The least time between the starts of two calls. */
  gap: number;
  /** After a failure, the next call waits a second. The wait doubles with each further failure, up to this limit. */
  longestPause: number;
}

const ROOM = 24 * MiB;
const LONGEST_POLL = 20;

/**
 * Lets many requests share one call at a time to something outside the isolate. On workerd, those who wait
 * on another request's promise hang or fail when that request ends. So `work` leaves its result in plain
 * data, and each request polls with a timer of its own.
 */
export class SharedCall<Visit extends Surroundings = Surroundings> {
  started = 0;
  ended = 0;
  /** How the last call failed, if it did. */
  failure: Outage | undefined;
  #failures = 0;
  /** No call starts while this holds. */
  #busy: Lease = { from: 0, until: 0 };
  /**
   * The memory that waiting requests hold. It is counted afresh for each call, so that a cancelled request cannot keep
   * its place.
   */
  #bytesWaiting = 0;

  constructor(
    private readonly pacing: Pacing,
    private readonly work: (visit: Visit, call: Call) => Promise<void>,
  ) {}

  /** Starts a call, unless one is under way or it is too soon. */
  start(visit: Visit): void {
    const { life, gap, longestPause } = this.pacing;
    const at = Date.now();
    if (holds(this.#busy, at)) return;
    const number = ++this.started;
    this.#busy = { from: at, until: at + life };
    const end = (failure?: Outage): void => {
      const now = Date.now();
      if (number !== this.started) return;
      this.ended = number;
      this.failure = failure;
      this.#bytesWaiting = 0;
      this.#failures = failure ? this.#failures + 1 : 0;
      this.#busy = {
        from: now,
        until: failure
          ? now + Math.min(SECOND * 2 ** (this.#failures - 1), longestPause)
          : Math.min(at, now) + gap,
      };
    };
    const fail = (error: unknown): void =>
      end(error instanceof Outage ? error : new Outage(bug(error).message, 500));
    visit.inBackground(this.work(visit, { number, at }).then(() => end(), fail));
  }

  /** Waits until the call under way has ended, or else a new one. Throws an `Outage` if that fails, or if there is no room to wait. */
  async next(visit: Visit): Promise<void> {
    const { ended } = this;
    const isPaused = this.failure && ended === this.started && holds(this.#busy, Date.now());
    // Only the end of a call makes room, so even a request that finds no room starts one.
    this.start(visit);
    if (visit.bytesHeld > 0 && this.#bytesWaiting + visit.bytesHeld > ROOM)
      throw new Outage("too many callers are waiting", 429, 1);
    this.#bytesWaiting += isPaused ? 0 : visit.bytesHeld;
    for (
      let waited = 0, pause = 0, polls = 0;
      !isPaused && this.ended === ended;
      pause = Math.min(polls++, LONGEST_POLL)
    ) {
      if (waited > 2 * this.pacing.life) throw new Outage("a shared call was lost twice");
      this.start(visit);
      await visit.wait(pause);
      waited += pause;
    }
    if (!this.failure) return;
    const { reason, status, retryAfter } = this.failure;
    throw new Outage(
      reason,
      status,
      Math.max(retryAfter, Math.ceil((this.#busy.until - Date.now()) / SECOND)),
    );
  }
}
