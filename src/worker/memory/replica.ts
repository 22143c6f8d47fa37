import type { FallbackCopy } from "../../api/publication.ts";
import { FALLBACK_KEY, type KeyHistoryEntry, PUBLICATION_FORMAT } from "../../api/publication.ts";
import type { Answer, Question } from "../../api/sync.ts";
import { KiB } from "../../base/limits.ts";
import { SECOND } from "../../base/time.ts";
import type { Period } from "../../keys/ring.ts";
import { MASTER_KEY, readSecretList } from "../../keys/secrets.ts";
import { SealError, type Signer, Vault } from "../../keys/vault.ts";
import { within } from "../../store/deadline.ts";
import { messageOf, warn } from "../../store/log.ts";
import type { CredentialName } from "../../tenants/credentials.ts";
import { type Lookup, lookupIn } from "../../tenants/directory.ts";
import type { Refusal } from "../../tenants/refusal.ts";
import { Outage } from "../outage.ts";
import type { Visit } from "../visit.ts";
import {
  advance,
  COLD,
  type Freshness,
  isChecked,
  isConfirmed,
  isCurrent,
  type Memo,
  wantsRefresh,
} from "./freshness.ts";
import { HeldPublication } from "./held-publication.ts";
import { type Call, SharedCall } from "./shared-call.ts";

const DEADLINE = 2 * SECOND;
const BATCH_CHARACTERS = 256 * KiB;

export interface Signing {
  period: Period;
  signers: Signer[];
}

/** What the object found for a set of names. */
export interface Found {
  stored: Lookup;
  keys: KeyHistoryEntry[];
  operators: Answer["operators"];
  call: number;
}

interface Waiting {
  names: string[];
  used: CredentialName[];
  found?: Found;
}

/**
 * What one isolate knows of the object, and its only way to ask the object. All requests that need to ask share one
 * call at a time.
 */
export class Replica {
  readonly publication = new HeldPublication();
  /** Undefined if the object's master key or this isolate's does not open the keys. */
  signing: Signing | undefined;
  #state: Freshness = COLD;
  #vault: Vault | undefined;
  #vaultSecret: unknown;
  readonly #waiting = new Set<Waiting>();
  readonly #calls = new SharedCall<Visit>(
    { life: 2 * DEADLINE, gap: 0, longestPause: SECOND },
    (visit, call) => this.#sync(visit, call),
  );

  get isUnreachable(): boolean {
    return this.#calls.failure !== undefined;
  }

  /**
   * Whether a request for a document may be answered without asking first. If there is no document to serve, the
   * object is asked once a second.
   */
  knows(name: string, visit: Visit, now: number): boolean {
    if (wantsRefresh(this.#state, now)) this.#calls.start(visit);
    if (this.publication.serves(name, now)) return isChecked(this.#state, now);
    return this.publication.hasAskedFor(name) && isChecked(this.#state, now, SECOND);
  }

  /**
   * Waits until the document is current. It never rejects: if the object cannot be reached, the newer of this
   * isolate's publication and KV's is used.
   */
  async awaitDocument(name: string, visit: Visit): Promise<void> {
    this.publication.want(name);
    await this.#calls.next(visit).catch(() => {});
    // The call that was under way may have begun before this one was wanted.
    if (!this.publication.hasAskedFor(name) || !isChecked(this.#state, Date.now()))
      await this.#calls.next(visit).catch(() => {});
  }

  /** Returns once the object has confirmed, within `limit`, the signing keys and what `isCurrent` says. */
  async confirm(visit: Visit, limit?: number): Promise<void> {
    const now = Date.now();
    const { started } = this.#calls;
    if (wantsRefresh(this.#state, now)) this.#calls.start(visit);
    if (isConfirmed(this.#state, now, limit)) return;
    // However long it takes, a call that starts from now on is recent enough for this request.
    do await this.#calls.next(visit);
    while (this.#calls.ended <= started && !isConfirmed(this.#state, Date.now(), limit));
  }

  /**
   * Signs with the keys that the object has last confirmed. It starts over if they change meanwhile, because one may
   * have been revoked.
   */
  async sign<Signed>(work: (signing: Signing) => Signed | Promise<Signed>): Promise<Signed | Refusal> {
    for (;;) {
      const { signing } = this;
      if (!signing) return { status: 503, reason: "the master key does not open the signing keys" };
      if (Date.now() >= signing.period.expiresAt)
        return { status: 503, reason: "publishing has failed, and the signatures would be expired" };
      const signed = await work(signing);
      if (signing === this.signing) return signed;
    }
  }

  isCurrent(memo: Memo): boolean {
    if (!isCurrent(this.#state, memo)) return false;
    memo.call = this.#state.ended.number;
    return true;
  }

  async lookUp(names: string[], visit: Visit, used: CredentialName[] = []): Promise<Found> {
    const lookup: Waiting = { names, used };
    try {
      while (!lookup.found) {
        this.#waiting.add(lookup);
        await this.#calls.next(visit);
      }
      return lookup.found;
    } finally {
      this.#waiting.delete(lookup);
    }
  }

  /** Learns what an admin write has changed before the write is answered, so that this isolate follows at once. Never rejects. */
  async followWrite(visit: Visit): Promise<void> {
    await this.confirm(visit, 0).catch(() => {
      this.#state = advance(this.#state, { type: "doubt" });
    });
  }

  async #sync(visit: Visit, call: Call): Promise<void> {
    // A busy workerd reads its sockets only when idle. This pause lets it, and the batch fills meanwhile.
    await visit.wait(0);
    // Cloudflare may keep an isolate running when only its secrets change.
    const secret = visit.secret(MASTER_KEY);
    if (secret !== this.#vaultSecret) {
      const { values } = readSecretList(MASTER_KEY, secret);
      this.#vault = values && (await Vault.open(values));
      this.#vaultSecret = secret;
    }
    let size = 0;
    const batch = [...this.#waiting].filter(({ names }) => {
      size += names.join().length;
      return size <= BATCH_CHARACTERS;
    });
    const asked = this.publication.ask();
    try {
      const answer = await ask(visit, {
        ...asked.question,
        tenants: this.#state.tenants,
        masterKeys: this.#vault?.ids ?? [],
        lookups: batch.map(({ names }) => names),
        used: batch.flatMap(({ used }) => used),
      });
      const signing = await this.#open(answer.signing);
      const state = advance(this.#state, {
        type: "answered",
        call,
        tenants: answer.tenants,
        changed: answer.changed,
      });
      if (state === this.#state) return;
      this.#state = state;
      this.signing = signing;
      asked.take(answer.publication);
      const found = {
        stored: lookupIn(answer.listings, answer.revoked),
        keys: answer.keys,
        operators: answer.operators,
        call: call.number,
      };
      for (const lookup of batch.slice(0, answer.answered))
        this.#waiting.delete(Object.assign(lookup, { found }));
    } catch (error) {
      // A request that was cancelled never removes its own lookup.
      for (const lookup of batch) this.#waiting.delete(lookup);
      const copy = await readFallback(visit);
      this.#state = advance(this.#state, { type: "failed", call });
      // A newer publication may be without a key that this isolate would still sign with.
      if (copy && this.publication.takeCopy(copy)) this.#state = advance(this.#state, { type: "doubt" });
      throw error;
    }
  }

  /** The keys are opened once for each period, and cannot be exported from then on. */
  async #open(sealed: Answer["signing"]): Promise<Signing | undefined> {
    const vault = this.#vault;
    if (!sealed || !vault) return undefined;
    if (sealed.period.revision === this.signing?.period.revision) return this.signing;
    try {
      return {
        period: sealed.period,
        signers: await Promise.all(sealed.keys.map((key) => vault.signer(key))),
      };
    } catch (error) {
      if (error instanceof SealError) return undefined;
      throw error;
    }
  }
}

/** Asks within the deadline. A broken stub is replaced once, and an overloaded object is left alone. */
async function ask(visit: Visit, question: Question): Promise<Answer> {
  const attempt = async (): ReturnType<ReturnType<Visit["store"]>["read"]> => visit.store().read(question);
  const retry = (error: { retryable?: boolean; overloaded?: boolean }): ReturnType<typeof attempt> =>
    error.retryable && !error.overloaded ? attempt() : Promise.reject(error);
  const answer = await within(DEADLINE, attempt().catch(retry)).catch((error: unknown) => {
    warn("store.unreachable", { cause: messageOf(error) });
    throw new Outage("the store cannot be reached");
  });
  if ("problem" in answer) throw new Outage(answer.problem.detail, 500);
  return answer;
}

async function readFallback(visit: Visit): Promise<FallbackCopy | undefined> {
  try {
    const copy = await within(
      SECOND,
      visit.fallback().get<FallbackCopy>(FALLBACK_KEY, { type: "json", cacheTtl: 60 }),
    );
    return copy?.format === PUBLICATION_FORMAT ? copy : undefined;
  } catch (error) {
    warn("fallback.unreachable", { cause: messageOf(error) });
    return undefined;
  }
}
