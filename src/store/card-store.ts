import { DurableObject } from "cloudflare:workers";
import type { AdminRequest, OperationName } from "../api/operations.ts";
import { Problem, type ProblemBody } from "../api/problem.ts";
import type { Answer, Question } from "../api/sync.ts";
import { KID_PREFIX } from "../api/sync.ts";
import { MINUTE, SECOND } from "../base/time.ts";
import type { Config } from "../config/config.ts";
import { signingKeys } from "../keys/ring.ts";
import { deployedFrom } from "../tenants/deployed.ts";
import { Directory, lookupIn } from "../tenants/directory.ts";
import { pastAgent } from "./admin/agents.ts";
import { API_KEY_HANDLERS } from "./admin/api-keys.ts";
import { backup } from "./admin/backup.ts";
import { KEY_HANDLERS } from "./admin/keys.ts";
import { operatorsAmong, TOKEN_HANDLERS } from "./admin/named-tokens.ts";
import { restore } from "./admin/restore.ts";
import { revertTenants } from "./admin/revert.ts";
import { statusOf } from "./admin/status.ts";
import { TENANT_HISTORY_HANDLERS } from "./admin/tenant-history.ts";
import { TENANT_HANDLERS } from "./admin/tenants.ts";
import { noteAdminTokens, refuseRetiredToken } from "./admin/tokens.ts";
import { TRUST_HANDLERS } from "./admin/trust.ts";
import { readAudit } from "./audit.ts";
import { historyEntry } from "./documents.ts";
import type { Env } from "./env.ts";
import { cardAt, readHistory } from "./history.ts";
import { bug, messageOf, warn } from "./log.ts";
import { type Handlers, Store } from "./store.ts";

/** A failure inside the object, as plain data. An exception's own fields would be lost over RPC. */
export type Failed = { problem: ProblemBody };

/** What the Worker may ask of the object. */
export interface StoreApi {
  read(question: Question): Promise<Answer | Failed>;
  admin(
    name: OperationName,
    request: AdminRequest,
  ): Promise<{ json: string; etag?: string | undefined } | Failed>;
}

const HANDLERS: Handlers<OperationName> = {
  ...KEY_HANDLERS,
  ...TENANT_HANDLERS,
  ...API_KEY_HANDLERS,
  ...TENANT_HISTORY_HANDLERS,
  ...TOKEN_HANDLERS,
  ...TRUST_HANDLERS,
  deployed: ({ config }) => ({ body: { ...deployedFrom(config) } }),
  backup,
  restore,
  revertTenants,
  status: (store, { configId }) => ({ body: statusOf(store, configId) }),
  lookUp: ({ tenants }, { body: { names } }) => ({
    body: { listings: tenants.lookUp([names]).listings, revoked: tenants.revokedAmong(names) },
  }),
  audit: ({ db, versions }, { params }) => ({ body: readAudit(db, versions, params) }),
  history: (store, { params }) => ({ body: readHistory(store.db, pastAgent(store, params.agent), params) }),
  cardAt: (store, { params }) => ({
    body: cardAt(store.db, pastAgent(store, params.agent), Date.parse(params.at)),
  }),
};

/**
 * These operations skip the scheduled work. A restore into an empty store must not make keys first, and a revocation
 * must not wait for a signature.
 */
const NO_CATCH_UP: readonly OperationName[] = ["restore", "revoke", "revokeAll"];

/** The one Durable Object: keys, tenants, history and audit. It signs the publication, and for callers only looks records up. */
export class CardStore extends DurableObject<Env> implements StoreApi {
  readonly #store: Store;
  #alarmAt: number | undefined;

  constructor(state: DurableObjectState, env: Env, config: Config) {
    super(state, env);
    this.#store = new Store(config, env, state.storage);
    state.blockConcurrencyWhile(async () => {
      // Under dev, the token in the environment and the saved one are used in turn, so neither is retired.
      if (!config.local) await noteAdminTokens(this.#store.db, env.CARDSEAL_ADMIN_TOKEN);
      await this.#store.deploys.note(config);
      await this.#store.publisher.unlock(env.CARDSEAL_MASTER_KEY);
    });
  }

  read({ lookups, used, masterKeys, ...known }: Question): ReturnType<StoreApi["read"]> {
    return this.#answer(async () => {
      const { db, publisher, tenants } = this.#store;
      await publisher.catchUp();
      // Nothing is awaited while the answer is put together, so all of it describes one moment.
      const { ring, vault, fault } = publisher;
      const names = lookups.flat();
      const kids = names
        .filter((name) => name.startsWith(KID_PREFIX))
        .map((name) => name.slice(KID_PREFIX.length));
      const answer: Answer = {
        publication:
          publisher.revision === known.publication
            ? undefined
            : publisher.publication(JSON.parse(known.documents)),
        tenants: tenants.revision,
        changed: tenants.changedSince(known.tenants),
        ...tenants.lookUp(lookups),
        revoked: tenants.revokedAmong(names),
        keys: kids.flatMap((kid) => publisher.keys.get(kid) ?? []).map(historyEntry),
        operators: operatorsAmong(db, names),
      };
      this.#noteUse(used, answer);
      if (!vault || fault || !ring.period) return answer;
      const keys = await Promise.all(signingKeys(ring.keys).map((key) => vault.reseal(key, masterKeys)));
      return { ...answer, signing: { period: ring.period, keys } };
    });
  }

  admin(name: OperationName, request: AdminRequest): ReturnType<StoreApi["admin"]> {
    return this.#answer(async () => {
      refuseRetiredToken(this.#store.db, request.actor);
      this.#store.use.save();
      if (!NO_CATCH_UP.includes(name)) await this.#store.publisher.catchUp();
      const { body, etag } = await HANDLERS[name](this.#store, request as never);
      return { json: JSON.stringify(body), etag };
    });
  }

  #noteUse(used: Question["used"], { listings }: Answer): void {
    const { use, config, directory } = this.#store;
    const isSaveDue = use.hasUnsaved;
    if (used.length > 0) use.note(used, new Directory(config, lookupIn(listings), directory.configured));
    if (use.hasUnsaved && !isSaveDue) this.ctx.waitUntil(scheduler.wait(2 * SECOND).then(() => use.save()));
  }

  async #answer<T>(work: () => Promise<T>): Promise<T | Failed> {
    try {
      return await work();
    } catch (error) {
      // SQLite's own errors, such as a full disk, reach the Worker as a failure of the store.
      if (messageOf(error).includes("SQLITE_")) throw error;
      return { problem: (error instanceof Problem ? error : bug(error)).body };
    } finally {
      this.#schedule();
    }
  }

  override async alarm(): Promise<void> {
    this.#alarmAt = undefined;
    try {
      this.#store.recheck.step();
      await this.#store.publisher.catchUp();
      this.#schedule();
    } catch (error) {
      // The error is not thrown, because the platform would give up on the alarm after six retries.
      warn("alarm.failed", { cause: messageOf(error) });
      await this.ctx.storage.setAlarm(Date.now() + MINUTE);
    }
  }

  /** Starts a pending KV write, and sets the alarm to the earliest duty. */
  #schedule(): void {
    const { publisher, fallback, recheck } = this.#store;
    // An empty store has no duty yet, and may be waiting for a restore.
    if (publisher.revision === 0) return;
    if (Date.now() >= fallback.dueAt) this.ctx.waitUntil(fallback.flush().then(() => this.#schedule()));
    const dueAt = Math.min(publisher.dueAt, fallback.dueAt, recheck.done ? Number.POSITIVE_INFINITY : 0);
    if (dueAt === this.#alarmAt || !Number.isFinite(dueAt)) return;
    this.#alarmAt = dueAt;
    this.ctx.waitUntil(this.ctx.storage.setAlarm(Math.max(dueAt, Date.now() + 100)));
  }
}
