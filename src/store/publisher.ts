import { release } from "#built";
import { Problem } from "../api/problem.ts";
import { agentOfCard } from "../api/publication.ts";
import type { Answer } from "../api/sync.ts";
import { iso, SECOND, spoken } from "../base/time.ts";
import type { Config } from "../config/config.ts";
import { type KeyRing, nextDuty, type Period, type Policy, recentKeys, signingKeys } from "../keys/ring.ts";
import { MASTER_KEY, readSecretList } from "../keys/secrets.ts";
import type { Moment } from "../keys/transitions.ts";
import { advance, type Command } from "../keys/transitions.ts";
import { SealError, Vault } from "../keys/vault.ts";
import { record, SCHEDULE } from "./audit.ts";
import type { Database } from "./database.ts";
import { Documents } from "./documents.ts";
import { recordPublication } from "./history.ts";
import { ENDED_IN_RING, KeyTable } from "./key-table.ts";
import { messageOf, warn } from "./log.ts";
import type { TrustState } from "./trust.ts";
import { NO_TRUST, TRUST_ROW, trustAlerts, withKeyRevoked } from "./trust.ts";

const RETRY_AFTER = 10 * SECOND;

/** Who asks for a change. `guard` sees the ring's revision that it would apply to, and may throw. */
export interface Asker {
  actor: string;
  guard?(revision: number): void;
  /** A change to the roots or the online key, to be published along with the command. It may throw. */
  amend?(trust: TrustState): TrustState | Promise<TrustState>;
  /** The audit entry for that change. */
  entry?: [action: string, detail: Record<string, unknown>];
}

/**
 * Owns the key ring and the publication. Other requests run while it awaits, so it signs first and
 * then commits in one synchronous step, and only if the ring is still the one that it started from.
 */
export class Publisher {
  readonly policy: Policy;
  readonly keys: KeyTable;
  ring: KeyRing;
  trust: TrustState;
  /** The publication's revision, or 0 before the first. A changed card raises it, but starts no new period. */
  revision: number;
  /** Undefined if the master key is missing or malformed. */
  vault: Vault | undefined;
  /** Why nothing can be signed, if that is so. No key changes then, and the stored card is served until it expires. */
  fault: string | undefined;
  /** Why the last scheduled publication failed, and when it is tried again. */
  failure: { cause: string; retryAt: number } | undefined;
  readonly #documents: Documents;
  /** Whether the stored publication was made from another config, or by another release of cardseal. */
  #isOutdated: boolean;
  #catchingUp: Promise<void> | undefined;

  constructor(
    private readonly db: Database,
    private readonly config: Config,
  ) {
    this.policy = { ...config.keys, maxAge: config.cache.maxAge };
    this.#isOutdated = db.get("published") !== config.id + release;
    this.#documents = new Documents(db, config);
    this.revision = db.get<number>("publication") ?? 0;
    this.trust = db.get<TrustState>(TRUST_ROW) ?? NO_TRUST;
    this.keys = new KeyTable(db);
    this.ring = { keys: this.keys.ring(), period: db.get<Period>("terms") };
  }

  /** Opens the stored keys, and moves them under the newest master key. Runs before any request. */
  async unlock(secret: unknown): Promise<void> {
    const { values, fault } = readSecretList(MASTER_KEY, secret);
    this.fault = fault;
    if (values) {
      const vault = await Vault.open(values);
      this.vault = vault;
      try {
        const keys = await Promise.all(this.ring.keys.map((key) => vault.reseal(key)));
        await Promise.all(keys.filter((key) => key.sealed).map((key) => vault.signer(key)));
        const trust = { ...this.trust, key: this.trust.key && (await vault.reseal(this.trust.key)) };
        this.db.transaction(() => {
          if (trust.key !== this.trust.key) this.db.set(TRUST_ROW, trust);
          if (this.keys.save(keys, this.ring.keys) > 0)
            record(this.db, SCHEDULE, "keys.reencrypted", { masterKey: vault.ids[0] });
        });
        this.ring = { ...this.ring, keys };
        this.trust = trust;
      } catch (error) {
        if (!(error instanceof SealError)) throw error;
        this.fault = `${MASTER_KEY} does not open the stored signing key: ${error.message}. Put the right key in the list; if it is lost, run \`cardseal keys revoke --all\`.`;
      }
    }
    if (this.fault) warn("keys.locked", { cause: this.fault });
  }

  /** When the ring must next change by itself. */
  get dueAt(): number {
    return this.fault
      ? Number.POSITIVE_INFINITY
      : Math.max(this.#isOutdated ? 0 : nextDuty(this.ring, this.policy), this.failure?.retryAt ?? 0);
  }

  /** The current publication. With `etags`, it holds only those of the named documents that have changed. */
  publication(etags?: Record<string, string>): Answer["publication"] {
    const {
      revision,
      ring: { period },
    } = this;
    return (
      period && {
        revision,
        expiresAt: period.expiresAt,
        maxAge: period.maxAge,
        ...this.#documents.changedFrom(etags),
      }
    );
  }

  /**
   * Does the scheduled work that is due. Every read calls this, so a lost alarm changes nothing. If it fails, the last
   * publication stays.
   */
  async catchUp(): Promise<void> {
    if (Date.now() < this.dueAt) return;
    // Within one object, unlike in the Worker, requests may share a promise.
    this.#catchingUp ??= this.change({ type: "catch-up" }, { actor: SCHEDULE })
      .catch((error: unknown) => {
        this.failure = { cause: messageOf(error), retryAt: Date.now() + RETRY_AFTER };
        warn("publishing.failed", { cause: this.failure.cause });
      })
      .finally(() => {
        this.#catchingUp = undefined;
      });
    await this.#catchingUp;
  }

  async change(command: Command, asker: Asker): Promise<void> {
    while (!(await this.#attempt(command, asker)));
  }

  /** Tries to make a change. It returns false if another change was committed first. */
  async #attempt(command: Command, { actor, guard, amend, entry }: Asker): Promise<boolean> {
    const { vault, ring, policy } = this;
    // Revoking everything needs no old private key, so it is the way out of a lost master key.
    if (!vault || (this.fault && command.type !== "revoke-all"))
      throw new Problem(503, "master_key", this.fault ?? "");
    guard?.(ring.period?.revision ?? 0);
    const now = Date.now();
    // A command may be about keys that ended too long ago to be in the ring.
    const named = command.type === "restore" ? command.keys : command.type === "revoke" ? [command] : [];
    const older = named.filter(({ kid }) => !ring.keys.some((key) => key.kid === kid));
    const before = [...ring.keys, ...older.flatMap(({ kid }) => this.keys.get(kid) ?? [])];
    const moment: Moment = { policy, now, mint: (alg) => vault.mint(alg) };
    const outcome = await advance({ ...ring, keys: before }, command, moment);
    const amended =
      command.type === "revoke-all"
        ? withKeyRevoked(this.trust)
        : ((await amend?.(this.trust)) ?? this.trust);
    const isDue = amended !== this.trust || (command.type === "catch-up" && this.#isOutdated);
    if (outcome.type === "unchanged" && !isDue) return true;
    if (outcome.type === "unknown-key")
      throw new Problem(404, "not_found", "No key has that kid. `cardseal keys list` shows them.");
    if (outcome.type === "not-ready") throw notReady(outcome.readyAt, now);

    // A new config is published in the period under way, so the cards that it leaves alone keep their bytes.
    const next =
      outcome.type === "changed" ? outcome : { keys: before, period: ring.period as Period, events: [] };
    const { period, events } = next;
    const keys = await Promise.all(next.keys.map((key) => vault.reseal(key)));
    const signers = await Promise.all(signingKeys(keys).map((key) => vault.signer(key)));
    const edition = await this.#documents.render(keys, period, signers, amended.roots.length > 0, now);
    const key = amended.key ? await vault.reseal(amended.key) : await vault.mint("EdDSA");
    const trust = await this.#documents.renderTrust(edition, { ...amended, key }, vault, period, now);
    if (this.ring !== ring) return false;

    const { db } = this;
    const revision = Math.max(this.revision + 1, now);
    db.transaction(() => {
      this.keys.save(keys, before);
      db.set("terms", period);
      db.set("publication", revision);
      db.set(TRUST_ROW, trust);
      if (entry) record(db, actor, ...entry);
      db.set("published", this.config.id + release);
      const gone = this.#documents.save(edition, now).flatMap((name) => agentOfCard(name) ?? []);
      recordPublication(
        db,
        { revision, at: now, expiresAt: period.expiresAt, signers },
        edition.signed,
        gone,
      );
      const action = `keys.${command.type === "catch-up" ? "scheduled" : command.type}`;
      const detail = {
        ...("force" in command && { force: command.force }),
        ...("reason" in command && { reason: command.reason }),
      };
      if (events.length > 0) record(db, actor, action, { ...detail, changes: events });
    });
    this.ring = { keys: recentKeys(keys, ENDED_IN_RING), period };
    this.revision = revision;
    this.trust = trust;
    for (const { code, message } of trustAlerts(trust, this.config.url, now))
      warn("trust.renew", { code, message });
    this.#documents.load();
    this.#isOutdated = false;
    this.fault = undefined;
    this.failure = undefined;
    return true;
  }
}

function notReady(readyAt: number, now: number): Problem {
  const detail = `The next key is too new: verifiers may lack it until ${iso(readyAt)}, in ${spoken(readyAt - now)}. Wait, or rotate with --force (force=true).`;
  return new Problem(409, "next_key_not_ready", detail, { retryAfter: Math.ceil((readyAt - now) / SECOND) });
}
