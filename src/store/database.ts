/** Entry n takes a store from format n to n + 1. A released entry is never edited. */
const MIGRATIONS: readonly string[] = [
  `CREATE TABLE keys (kid TEXT PRIMARY KEY, key TEXT NOT NULL);
   CREATE TABLE documents (name TEXT PRIMARY KEY, body TEXT NOT NULL, etag TEXT NOT NULL);
   CREATE TABLE tenants (
     id TEXT PRIMARY KEY, tenant TEXT NOT NULL, deleted INTEGER NOT NULL, revision INTEGER NOT NULL
   ) WITHOUT ROWID;
   CREATE TABLE handles (handle TEXT NOT NULL, tenant TEXT NOT NULL, PRIMARY KEY (handle, tenant)) WITHOUT ROWID;
   CREATE TABLE revoked_api_keys (digest TEXT PRIMARY KEY, tenant TEXT NOT NULL, at INTEGER NOT NULL) WITHOUT ROWID;
   CREATE TABLE broken_tenants (id TEXT PRIMARY KEY) WITHOUT ROWID;
   CREATE TABLE cards (digest TEXT PRIMARY KEY, version TEXT NOT NULL, payload TEXT NOT NULL);
   CREATE TABLE publications (
     revision INTEGER PRIMARY KEY, at INTEGER NOT NULL, expires_at INTEGER NOT NULL, digest TEXT NOT NULL,
     kids TEXT NOT NULL, signatures TEXT NOT NULL, is_new INTEGER NOT NULL
   );
   CREATE TABLE audit (
     id INTEGER PRIMARY KEY, at INTEGER NOT NULL, actor TEXT NOT NULL, action TEXT NOT NULL, detail TEXT NOT NULL
   );`,
  // The audit has the fingerprint of every admin token that was used, so the migration knows that those were once set.
  `ALTER TABLE tenants ADD COLUMN changed TEXT;
   CREATE TABLE changes (previous INTEGER PRIMARY KEY, names TEXT);
   CREATE INDEX keys_by_end ON keys (key ->> 'endedAt', kid);
   CREATE TABLE retired_admin_tokens (fingerprint TEXT PRIMARY KEY, at INTEGER NOT NULL) WITHOUT ROWID;
   INSERT INTO meta SELECT 'adminTokens', json_group_array(DISTINCT substr(actor, 7)) FROM audit WHERE actor LIKE 'token:%';
   CREATE TABLE admin_tokens (
     digest TEXT PRIMARY KEY, name TEXT NOT NULL, role TEXT NOT NULL, created_at INTEGER NOT NULL,
     created_by TEXT NOT NULL, expires_at INTEGER
   ) WITHOUT ROWID;
   CREATE TABLE versions (
     id TEXT NOT NULL, at INTEGER NOT NULL, in_config INTEGER NOT NULL, state TEXT NOT NULL, tenant TEXT NOT NULL,
     actor TEXT NOT NULL, action TEXT NOT NULL, PRIMARY KEY (id, at)
   ) WITHOUT ROWID;
   INSERT INTO versions SELECT id, revision, 0, iif(deleted, 'deleted', 'living'), tenant, 'schedule', 'upgrade' FROM tenants;
   CREATE TABLE deploys (at INTEGER PRIMARY KEY, config TEXT NOT NULL);
   CREATE TABLE configs (digest TEXT NOT NULL, part INTEGER NOT NULL, text TEXT NOT NULL, PRIMARY KEY (digest, part));
   CREATE TABLE credential_use (
     tenant TEXT NOT NULL, handle TEXT NOT NULL, day INTEGER NOT NULL, PRIMARY KEY (tenant, handle)
   ) WITHOUT ROWID;
   ALTER TABLE handles ADD COLUMN expires INTEGER;
   UPDATE handles SET expires = 1000 * unixepoch(listed.value ->> 'expires')
     FROM tenants, json_each(tenants.tenant, '$.apiKeys') listed
     WHERE listed.value ->> 'expires' IS NOT NULL AND handles.tenant = tenants.id AND handle = 'key:' || (listed.value ->> 'digest');
   CREATE INDEX handles_by_expiry ON handles (expires) WHERE expires IS NOT NULL;
   INSERT INTO meta SELECT 'publication', value ->> 'revision' FROM meta WHERE name = 'terms';
   ALTER TABLE documents RENAME TO old_documents;
   CREATE TABLE documents (
     name TEXT PRIMARY KEY, etag TEXT NOT NULL, modified_at INTEGER NOT NULL, source TEXT NOT NULL, body TEXT NOT NULL
   );
   INSERT INTO documents SELECT old_documents.name, etag, value ->> 'modifiedAt', '', body
     FROM old_documents, meta WHERE meta.name = 'terms';
   DROP TABLE old_documents;
   ALTER TABLE publications RENAME TO old_publications;
   CREATE TABLE publications (
     agent TEXT NOT NULL, revision INTEGER NOT NULL, at INTEGER NOT NULL, expires_at INTEGER NOT NULL, digest TEXT NOT NULL,
     kids TEXT NOT NULL, signatures TEXT NOT NULL, is_new INTEGER NOT NULL, PRIMARY KEY (agent, revision)
   );
   INSERT INTO publications SELECT 'default', * FROM old_publications;
   DROP TABLE old_publications;`,
];

export const STORE_FORMAT = MIGRATIONS.length;

export type Row = Record<string, SqlStorageValue>;

/** The object's SQLite, brought up to the current format when it is opened. */
export class Database {
  constructor(private readonly storage: DurableObjectStorage) {
    this.run("CREATE TABLE IF NOT EXISTS meta (name TEXT PRIMARY KEY, value TEXT NOT NULL)");
    const format = this.get<number>("format") ?? 0;
    if (format > STORE_FORMAT) {
      throw new Error(
        `The store has format ${format}, and this cardseal knows ${STORE_FORMAT}. Deploy the newer release again.`,
      );
    }
    if (format === STORE_FORMAT) return;
    this.transaction(() => {
      for (const migration of MIGRATIONS.slice(format)) this.run(migration);
      this.set("format", STORE_FORMAT);
    });
  }

  /** Stores all of `work` or none of it. The object sends no answer before it is on disk. */
  transaction<T>(work: () => T): T {
    return this.storage.transactionSync(work);
  }

  run(query: string, ...values: SqlStorageValue[]): void {
    this.storage.sql.exec(query, ...values);
  }

  /** Runs a query, and reads its rows only as they are consumed. */
  each<T extends Row>(query: string, ...values: SqlStorageValue[]): Iterable<T> {
    return this.storage.sql.exec<T>(query, ...values);
  }

  all<T extends Row>(query: string, ...values: SqlStorageValue[]): T[] {
    return this.storage.sql.exec<T>(query, ...values).toArray();
  }

  first<T extends Row>(query: string, ...values: SqlStorageValue[]): T | undefined {
    return this.all<T>(query, ...values)[0];
  }

  get<T>(name: string): T | undefined {
    const row = this.first<{ value: string }>("SELECT value FROM meta WHERE name = ?", name);
    return row && JSON.parse(row.value);
  }

  set(name: string, value: unknown): void {
    this.run("INSERT OR REPLACE INTO meta VALUES (?, ?)", name, JSON.stringify(value));
  }
}
