import { LRUCache } from "lru-cache";
import { sha256Base64url } from "../base/bytes.ts";
import { own, quote, sameJson } from "../base/json.ts";
import { KiB } from "../base/limits.ts";
import { diffCards } from "../card/diff.ts";
import type { Config } from "../config/config.ts";
import { chooseAgent } from "../config/config.ts";
import { Composer } from "../tenants/composer.ts";
import { type Deployed, deployedFrom } from "../tenants/deployed.ts";
import type { Agent } from "../tenants/site.ts";
import { DEFAULT_AGENT } from "../tenants/site.ts";
import { record } from "./audit.ts";
import type { Database } from "./database.ts";
import type { Versions } from "./versions.ts";

/** Cuts a text into rows. A row may hold 2 MB, and a part of a backup only a little more. */
const PART = new RegExp(`.{1,${128 * KiB}}`, "gsu");
const LISTED = 100;
const DEPLOY = { actor: "deploy", action: "config.deploy" };

/** A config of the past. Each agent is kept by itself under its digest, so a deploy stores only the agents that it changes. */
export interface Deploy extends Deployed<Record<string, string>> {
  at: number;
}

/** Every config that the object has run with. */
export class Deploys {
  readonly #opened = new LRUCache<string, object>({ max: 8 });
  readonly #composers = new LRUCache<string, Composer>({ max: 4 });

  constructor(
    private readonly db: Database,
    private readonly versions: Versions,
  ) {}

  /** Records the object's config if it differs from the last one. This runs before any request. */
  async note(config: Config): Promise<void> {
    const { db, versions } = this;
    const previous = db.get<string>("configId");
    if (previous === config.id) return;
    const texts = new Map<string, string>();
    const keep = async (value: object): Promise<string> => {
      const text = JSON.stringify(value);
      const digest = await sha256Base64url(text);
      texts.set(digest, text);
      return digest;
    };
    const agents: Record<string, string> = {};
    const deployed = deployedFrom(config);
    for (const agent of deployed.agents) agents[agent.name] = await keep(agent);
    const digest = await keep({ ...deployed, agents });
    const last = this.upTo(Number.MAX_SAFE_INTEGER);
    db.transaction(() => {
      for (const [name, text] of texts) {
        if (db.first("SELECT 1 FROM configs WHERE digest = ?", name)) continue;
        for (const [part, piece] of (text.match(PART) ?? []).entries())
          db.run("INSERT INTO configs VALUES (?, ?, ?)", name, part, piece);
      }
      db.run("INSERT INTO deploys VALUES (?, ?)", Math.max(Date.now(), (last?.at ?? 0) + 1), digest);
      const tenants = [...new Set([...(last?.tenantIds ?? []), ...Object.keys(config.tenants)])].filter(
        (id) => {
          const old = versions.upTo(id, Number.MAX_SAFE_INTEGER, true);
          const tenant = own(config.tenants, id);
          if (sameJson(old?.state === "living" ? old.tenant : undefined, tenant)) return false;
          versions.add({ id, state: tenant ? "living" : "released", tenant: tenant ?? {} }, DEPLOY, true);
          return true;
        },
      );
      record(db, DEPLOY.actor, DEPLOY.action, {
        before: previous ?? null,
        after: config.id,
        version: chooseAgent(config.agents, undefined)?.card.version,
        changes: last ? this.#changes(last, config, agents) : [],
        tenants,
      });
      db.set("configId", config.id);
    });
  }

  upTo(time: number): Deploy | undefined {
    const row = this.db.first<{ at: number; config: string }>(
      "SELECT * FROM deploys WHERE at <= ? ORDER BY at DESC LIMIT 1",
      time,
    );
    return row && { at: row.at, ...this.#open<Omit<Deploy, "at">>(row.config) };
  }

  /** The composer for an agent as it was at that deploy, or undefined if the deploy had no such agent. */
  composerFor(deploy: Deploy, agent: string): Composer | undefined {
    const digest = own(deploy.agents, agent);
    const key = `${deploy.at} ${agent}`;
    if (digest === undefined) return undefined;
    const composer = this.#composers.get(key) ?? new Composer(deploy, this.#open<Agent>(digest));
    this.#composers.set(key, composer);
    return composer;
  }

  hasEverHad(agent: string): boolean {
    for (let deploy = this.upTo(Number.MAX_SAFE_INTEGER); deploy; deploy = this.upTo(deploy.at - 1))
      if (own(deploy.agents, agent)) return true;
    return false;
  }

  #open<T extends object>(digest: string): T {
    const query = "SELECT text FROM configs WHERE digest = ? ORDER BY part";
    const read = (): T =>
      JSON.parse(
        this.db
          .all<{ text: string }>(query, digest)
          .map(({ text }) => text)
          .join(""),
      );
    const value = (this.#opened.get(digest) as T | undefined) ?? read();
    this.#opened.set(digest, value);
    return value;
  }

  /** The first few changes that a deploy makes for callers, in words. */
  #changes(last: Deploy, config: Config, digests: Record<string, string>): string[] {
    const changes = Object.keys({ ...last.profiles, ...config.profiles }).flatMap((name) => {
      const was = own(last.profiles, name);
      const is = own(config.profiles, name);
      return sameJson(was, is)
        ? []
        : `Profile ${quote(name)}: ${!was ? "Added." : !is ? "Removed." : "Changed."}`;
    });
    for (const name of Object.keys({ ...last.agents, ...digests })) {
      if (own(last.agents, name) === own(digests, name) || changes.length >= LISTED) continue;
      const before = this.composerFor(last, name);
      const agent = chooseAgent(config.agents, name);
      const messages =
        before && agent
          ? changesBetween(before, new Composer(config, agent))
          : [agent ? "Added." : "Removed."];
      const isAlone = name === DEFAULT_AGENT && before && agent;
      changes.push(
        ...messages
          .slice(0, LISTED)
          .map((message) => (isAlone ? message : `Agent ${quote(name)}: ${message}`)),
      );
    }
    return changes.slice(0, LISTED);
  }
}

/** What a deploy does to an agent's card, and what more it does under each profile. */
function changesBetween(before: Composer, after: Composer): string[] {
  const messagesFor = (...profiles: string[]): string[] => {
    const was = before.compose(profiles).card;
    const is = after.compose(profiles).card;
    return was && is ? diffCards(was, is).changes.map(({ message }) => message) : [];
  };
  const was = before.agent;
  const is = after.agent;
  const ofAll = [
    ...(was.private === is.private ? [] : [`Made ${is.private ? "private" : "public"}.`]),
    ...messagesFor(),
  ];
  const ofProfiles = Object.keys({ ...was.overlays, ...is.overlays }).flatMap((name) => {
    if (sameJson(own(was.overlays, name), own(is.overlays, name))) return [];
    const messages = messagesFor(name).filter((message) => !ofAll.includes(message));
    return `Profile ${quote(name)}: ${["Changed.", ...messages.slice(0, LISTED)].join(" ")}`;
  });
  return [...ofAll, ...ofProfiles];
}
