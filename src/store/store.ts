import type { AdminRequest, OperationName } from "../api/operations.ts";
import type { Result } from "../api/results.ts";
import type { Config } from "../config/config.ts";
import { Composers } from "../tenants/composer.ts";
import { Directory } from "../tenants/directory.ts";
import { CredentialUse } from "./credential-use.ts";
import { Database } from "./database.ts";
import { Deploys } from "./deploys.ts";
import type { Env } from "./env.ts";
import { Fallback } from "./fallback.ts";
import { Publisher } from "./publisher.ts";
import { TenantRecheck } from "./tenant-recheck.ts";
import { TenantTable } from "./tenant-table.ts";
import { Versions } from "./versions.ts";

/** Everything that one running object is made of. */
export class Store {
  readonly db: Database;
  readonly publisher: Publisher;
  readonly fallback: Fallback;
  readonly versions: Versions;
  readonly deploys: Deploys;
  readonly use: CredentialUse;
  readonly tenants: TenantTable;
  readonly directory: Directory;
  readonly composers: Composers;
  readonly recheck: TenantRecheck;

  constructor(
    readonly config: Config,
    readonly env: Env,
    storage: DurableObjectStorage,
  ) {
    this.db = new Database(storage);
    this.publisher = new Publisher(this.db, config);
    this.fallback = new Fallback(env.CARDSEAL_FALLBACK, this.db, this.publisher);
    this.versions = new Versions(this.db);
    this.deploys = new Deploys(this.db, this.versions);
    this.use = new CredentialUse(this.db);
    this.tenants = new TenantTable(this.db, this.versions);
    this.directory = new Directory(config, this.tenants);
    this.composers = new Composers(config);
    this.recheck = new TenantRecheck(this.db, config.id, this);
  }
}

export interface Reply<Body> {
  body: Body;
  etag?: string;
}

/** A handler replies, or throws a `Problem`. */
export type Handlers<Names extends OperationName> = {
  [Name in Names]: (
    store: Store,
    request: AdminRequest<Name>,
  ) => Reply<Result<Name>> | Promise<Reply<Result<Name>>>;
};
