import { release } from "#built";
import type { Document, KeyHistory, KeyHistoryEntry } from "../api/publication.ts";
import { cardNames } from "../api/publication.ts";
import { sha256Base64url } from "../base/bytes.ts";
import { iso, SECOND, seconds } from "../base/time.ts";
import { catalogOf } from "../card/catalog.ts";
import { hybridOf } from "../card/hybrid.ts";
import type { Config } from "../config/config.ts";
import type { KeyMaterial } from "../keys/ring.ts";
import { isPublished, type Key, type Period, RECENT_KEYS, recentKeys } from "../keys/ring.ts";
import type { Signer, Vault } from "../keys/vault.ts";
import { claimsFor, type SignedCard, servedText, signCard } from "../signing/jws.ts";
import { nextRepository } from "../signing/repository.ts";
import { tufKeyOf } from "../signing/tuf.ts";
import type { Agent } from "../tenants/site.ts";
import type { Database } from "./database.ts";
import type { TrustState } from "./trust.ts";

/**
 * A signed document. `source` identifies all that a card is signed from: while it stays the same, so do the card's
 * bytes.
 */
type Rendered = Pick<Document, "body" | "etag"> & { source: string };

/** What a new publication changes. */
export interface Edition {
  written: Map<string, Rendered>;
  /** The cards that stay as they are. */
  kept: Set<string>;
  signed: { agent: Agent; card: SignedCard }[];
}

export function historyEntry(key: Key): KeyHistoryEntry {
  const { kid, alg, state, reason = null } = key;
  return {
    kid,
    alg,
    state,
    from: iso(key.createdAt),
    signsFrom: iso(key.activatedAt),
    until: iso(key.endedAt),
    revokedAt: iso(key.revokedAt),
    reason,
  };
}

async function rendered(body: string, source: string): Promise<Rendered> {
  return { body, source, etag: `"${(await sha256Base64url(body)).slice(0, 27)}"` };
}

type Entry = { name: string; etag: string; modified_at: number; source: string };

/** The public documents. Their bodies are read from storage, and all else about them is kept in memory. */
export class Documents {
  #index = new Map<string, Entry>();

  constructor(
    private readonly db: Database,
    private readonly config: Config,
  ) {
    this.load();
  }

  /** Reads the documents' details again. Call it after a transaction that has saved an edition. */
  load(): void {
    const entries = this.db.all<Entry>("SELECT name, etag, modified_at, source FROM documents");
    this.#index = new Map(entries.map((entry) => [entry.name, entry]));
  }

  /** Returns the documents that differ from the ETags that an isolate has. Without `etags`, it returns them all. */
  changedFrom(etags?: Record<string, string>): { documents: Record<string, Document>; gone: string[] } {
    const wanted = etags ? Object.keys(etags) : [...this.#index.keys()];
    const changed = wanted.filter((name) => this.#index.get(name)?.etag !== etags?.[name]);
    const rows = this.db.all<{ name: string; body: string; etag: string; modifiedAt: number }>(
      "SELECT name, body, etag, modified_at AS modifiedAt FROM json_each(?) CROSS JOIN documents ON name = value",
      JSON.stringify(changed),
    );
    return {
      documents: Object.fromEntries(rows.map(({ name, ...document }) => [name, document])),
      gone: wanted.filter((name) => !this.#index.has(name)),
    };
  }

  /** Signs the cards that are new in this period or in this config, and renders all else. It writes nothing. */
  async render(
    keys: readonly Key[],
    period: Period,
    signers: readonly Signer[],
    hasRoot: boolean,
    now: number,
  ): Promise<Edition> {
    const { agents, contentIds, hasCatalog, publicUrl } = this.config;
    const edition: Edition = { written: new Map(), kept: new Set(), signed: [] };
    const write = async (name: string, body: string, source = ""): Promise<void> => {
      edition.written.set(name, await rendered(body, source));
    };
    const published = agents.filter((agent) => !agent.private);
    for (const agent of published) {
      const names = cardNames(agent.name);
      const source = `${period.revision} ${contentIds[agent.name]} ${release}`;
      if (this.#index.get(names[0])?.source === source) {
        for (const name of names) edition.kept.add(name);
        continue;
      }
      const claims = claimsFor(agent, { issuedAt: now, expiresAt: period.expiresAt });
      const card = await signCard(agent.card, signers, claims);
      const hybrid = hybridOf(agent.card);
      edition.signed.push({ agent, card });
      await write(names[0], servedText(card), source);
      if (hybrid) await write(names[1], servedText(await signCard(hybrid, signers, claims)), source);
    }
    const recent = recentKeys(keys, RECENT_KEYS);
    const history: KeyHistory = {
      history: recent.map(historyEntry),
      ...(hasRoot && { hasRoot }),
      ...(recent.length < keys.length && { more: true }),
    };
    await write("jwks", JSON.stringify({ keys: keys.filter(isPublished).map((key) => key.publicJwk) }));
    await write("keyHistory", JSON.stringify(history));
    if (hasCatalog) await write("catalog", JSON.stringify(catalogOf(new URL(publicUrl).hostname, published)));
    return edition;
  }

  /** Adds the metadata for pinned customers to an edition, and returns the trust state with the new version. */
  async renderTrust(
    edition: Edition,
    trust: TrustState & { key: KeyMaterial },
    vault: Vault,
    period: Period,
    now: number,
  ): Promise<TrustState> {
    const { roots, key } = trust;
    const source = [period.revision, key.kid, trust.roots.at(-1)?.signatures[0]?.sig].join(" ");
    if (this.#index.get("trust")?.source === source) edition.kept.add("trust");
    if (roots.length === 0 || edition.kept.has("trust")) return trust;
    const previous = this.changedFrom({ trust: "" }).documents.trust?.body;
    const content = {
      roots,
      version: Math.max(trust.version + 1, seconds(now)),
      jwks: edition.written.get("jwks")?.body ?? "",
    };
    const signer = { ...(await vault.signer(key)), key: tufKeyOf(key.publicJwk) };
    const repository = await nextRepository(previous && JSON.parse(previous), content, signer, period, now);
    edition.written.set("trust", await rendered(JSON.stringify(repository), source));
    return { ...trust, version: content.version };
  }

  /**
   * Saves an edition, and returns the names of the documents that it removes. Call it inside the transaction that
   * commits the publication.
   */
  save({ written, kept }: Edition, now: number): string[] {
    const gone = [...this.#index.keys()].filter((name) => !written.has(name) && !kept.has(name));
    for (const name of gone) this.db.run("DELETE FROM documents WHERE name = ?", name);
    for (const [name, { body, etag, source }] of written) {
      const old = this.#index.get(name);
      if (old?.etag === etag && old.source === source) continue;
      const modifiedAt = Math.max(seconds(now) * SECOND, (old?.modified_at ?? 0) + SECOND);
      this.db.run(
        "INSERT OR REPLACE INTO documents VALUES (?, ?, ?, ?, ?)",
        name,
        etag,
        modifiedAt,
        source,
        body,
      );
    }
    return gone;
  }
}
