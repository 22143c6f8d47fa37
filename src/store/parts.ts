import type { AdminRequest, OperationName } from "../api/operations.ts";
import type { Result } from "../api/results.ts";
import { type Config, type Way, waysIn } from "../config/config.ts";
import { Directory } from "../config/directory.ts";
import { Database } from "./database.ts";
import type { Env } from "./env.ts";
import { Fallback } from "./fallback.ts";
import { Publisher } from "./publisher.ts";
import { TenantSurvey } from "./tenant-survey.ts";
import { TenantTable } from "./tenant-table.ts";

/** Everything that one running object is made of. */
export interface Parts {
  config: Config;
  env: Env;
  db: Database;
  publisher: Publisher;
  fallback: Fallback;
  tenants: TenantTable;
  directory: Directory;
  survey: TenantSurvey;
  ways: Way[];
}

export function openParts(config: Config, storage: DurableObjectStorage, env: Env): Parts {
  const db = new Database(storage);
  const publisher = new Publisher(db, config);
  const fallback = new Fallback(env.CARDSEAL_FALLBACK, db, publisher);
  const tenants = new TenantTable(db);
  const directory = new Directory(config, tenants);
  const survey = new TenantSurvey(db, tenants, directory);
  return { config, env, db, publisher, fallback, tenants, directory, survey, ways: waysIn(config) };
}

export interface Answer<Body> {
  body: Body;
  etag?: string;
}

/** A handler answers, or throws a `Problem`. */
export type Handlers<Names extends OperationName> = {
  [Name in Names]: (
    parts: Parts,
    request: AdminRequest<Name>,
  ) => Answer<Result<Name>> | Promise<Answer<Result<Name>>>;
};
