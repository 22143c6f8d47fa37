import type { Fetch } from "../client/http.ts";

/** What checking a credential needs from its surroundings. The Worker's `Visit` is one, and `cardseal explain` makes another. */
export interface Surroundings {
  /** Roughly how much memory the request holds while it waits. A request with 0 is never turned away for lack of room. */
  bytesHeld: number;
  secret(name: string): unknown;
  /** The fetch of a service binding or, with none named, the global one. */
  fetcher(service: string | undefined): Fetch;
  /** Keeps `work` going even if the caller hangs up. */
  inBackground(work: Promise<unknown>): void;
  wait(milliseconds: number): Promise<void>;
}
