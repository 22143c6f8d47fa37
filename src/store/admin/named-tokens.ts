import { Problem } from "../../api/problem.ts";
import type { Result } from "../../api/results.ts";
import { ADMIN_PREFIX, type Answer } from "../../api/sync.ts";
import { credentialDigest } from "../../base/bytes.ts";
import { quote } from "../../base/json.ts";
import type { Role } from "../../base/roles.ts";
import { iso } from "../../base/time.ts";
import { ADMIN_TOKEN_PREFIX, randomSecret } from "../../keys/secrets.ts";
import { record } from "../audit.ts";
import type { Database } from "../database.ts";
import type { Handlers } from "../store.ts";

const MAX_TOKENS = 1000;

/** A revoked token is remembered by its fingerprint, as a replaced secret is, so no restore can revive it. */
const FINGERPRINT = "substr(digest, 8, 12)";
export const NOT_REVOKED = `${FINGERPRINT} NOT IN (SELECT fingerprint FROM retired_admin_tokens)`;

type TokenRow = {
  name: string;
  role: Role;
  created_at: number;
  created_by: string;
  expires_at: number | null;
};

export function liveTokens(db: Database): Result<"listTokens">["tokens"] {
  return db.all<TokenRow>(`SELECT * FROM admin_tokens WHERE ${NOT_REVOKED} ORDER BY name`).map((row) => ({
    name: row.name,
    role: row.role,
    createdAt: iso(row.created_at),
    createdBy: row.created_by,
    expiresAt: iso(row.expires_at ?? undefined),
  }));
}

export function operatorsAmong(db: Database, names: readonly string[]): Answer["operators"] {
  const digests = names
    .filter((name) => name.startsWith(ADMIN_PREFIX))
    .map((name) => name.slice(ADMIN_PREFIX.length));
  const query = `SELECT digest, name, role, expires_at AS expiresAt, at AS revokedAt FROM admin_tokens
    LEFT JOIN retired_admin_tokens ON fingerprint = ${FINGERPRINT} WHERE digest IN (SELECT value FROM json_each(?))`;
  return digests.length > 0 ? db.all(query, JSON.stringify(digests)) : [];
}

export const TOKEN_HANDLERS: Handlers<"listTokens" | "createToken" | "revokeToken"> = {
  listTokens: ({ db }) => ({ body: { tokens: liveTokens(db) } }),

  async createToken({ db }, { body: { name, role, expires }, actor }) {
    const token = randomSecret(ADMIN_TOKEN_PREFIX);
    const digest = await credentialDigest(token);
    const now = Date.now();
    const expiresAt = expires === undefined ? undefined : Date.parse(expires);
    const live = liveTokens(db);
    if (expiresAt !== undefined && expiresAt <= now)
      throw new Problem(422, "invalid", "expires is in the past.");
    if (live.some((each) => each.name === name))
      throw new Problem(
        409,
        "name_taken",
        `There is a token ${quote(name)} already. Revoke it, or choose another name.`,
      );
    if (live.length >= MAX_TOKENS)
      throw new Problem(409, "limit", `There may be ${MAX_TOKENS} named tokens. Revoke one first.`);
    const facts = { name, role, expiresAt: iso(expiresAt) };
    db.transaction(() => {
      db.run(
        "INSERT INTO admin_tokens VALUES (?, ?, ?, ?, ?, ?)",
        digest,
        name,
        role,
        now,
        actor,
        expiresAt ?? null,
      );
      record(db, actor, "admin-token.create", facts);
    });
    return { body: { ...facts, createdAt: iso(now), createdBy: actor, token } };
  },

  revokeToken({ db }, { params: { name }, actor }) {
    if (!liveTokens(db).some((each) => each.name === name))
      throw new Problem(
        404,
        "not_found",
        `There is no token ${quote(name)}. \`cardseal tokens list\` shows them.`,
      );
    db.transaction(() => {
      db.run(
        `INSERT OR IGNORE INTO retired_admin_tokens SELECT ${FINGERPRINT}, ? FROM admin_tokens WHERE name = ?`,
        Date.now(),
        name,
      );
      record(db, actor, "admin-token.revoke", { name });
    });
    return { body: { revoked: name } };
  },
};
