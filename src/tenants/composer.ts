import { LRUCache } from "lru-cache";
import { type Finding, isError, Report } from "../base/findings.ts";
import { isObject, type JsonObject, own, type Path } from "../base/json.ts";
import { UNKNOWN_KEY } from "../base/parse.ts";
import { READING } from "../base/reading-rules.ts";
import { moveUrls } from "../card/move-urls.ts";
import { applyOverlay, entriesAt, KEYED_LISTS, placeInOverlay } from "../card/overlay.ts";
import { type CheckOptions, checkCard } from "../card/rules/check.ts";
import { DUPLICATE, flagRepeats } from "../card/rules/errors.ts";
import type { Card } from "../card/types.ts";
import type { Tenant } from "./schema.ts";
import type { Agent, CardSettings } from "./site.ts";
import { overlayFor, placeOf } from "./site.ts";
import { filled, hasPlaceholders, SAMPLE_VALUES, type Values, valuesOf } from "./template.ts";

export interface Composed {
  /** Absent if a finding is an error. */
  card: Card | undefined;
  /** The findings that the overlays cause, at their places in the config. */
  findings: Finding[];
}

interface Layer {
  overlay: JsonObject;
  path: Path;
}

/** Placing a finding takes a search of the overlays, so only this many are placed for one card, errors first. */
const MAX_FINDINGS = 100;

const identity = ({ rule, message }: Finding): string => `${rule} ${message}`;

/**
 * Makes an unknown field an error. An old card may have leftovers, but an overlay is written for cardseal, so there it
 * is a mistake.
 */
export function asOverlayFinding(finding: Finding): Finding {
  return finding.rule === READING.unknown.id
    ? { ...finding, rule: UNKNOWN_KEY.id, level: UNKNOWN_KEY.level }
    : finding;
}

/** Builds tenants' cards from an agent's public card, and holds each to the same rules. */
export class Composer {
  readonly #options: CheckOptions;
  readonly #known = new WeakSet<object>();
  /** Many tenants have the same profiles, so the card with those profiles is built once. */
  readonly #byProfiles = new LRUCache<string, Composed>({ max: 32 });
  /** The profiles that have placeholders, and so differ from tenant to tenant. */
  readonly #personal: ReadonlySet<string>;
  #inherited: ReadonlySet<string> | undefined;

  constructor(
    readonly settings: CardSettings,
    readonly agent: Agent,
    rules: CheckOptions["rules"] = "errors",
  ) {
    this.#personal = new Set(
      Object.entries(agent.overlays).flatMap(([name, overlay]) => (hasPlaceholders(overlay) ? name : [])),
    );
    this.#know(agent.card);
    this.#options = { rules, extensions: settings.extensions, known: this.#known, local: settings.local };
  }

  /** The card of one tenant. Findings on its own overlay are placed under `path`. */
  cardOf(id: string, tenant: Tenant, profiles: readonly string[], path: Path = []): Composed {
    const { name } = this.agent;
    const overlay = overlayFor(tenant, name);
    const last = overlay && { overlay, path: [...path, ...placeOf(name), "card"] };
    return this.compose(profiles, last, valuesOf(id, tenant));
  }

  /** Applies the `chosen` profiles to the public card, and then the layer `last`. */
  compose(chosen: readonly string[], last?: Layer, values: Values = SAMPLE_VALUES): Composed {
    const { card, overlays } = this.agent;
    const profiles = chosen.filter((name) => own(overlays, name));
    const layers = profiles.map(
      (name): Layer => ({
        overlay: overlays[name] ?? {},
        path: [...placeOf(this.agent.name), "profiles", name, "card"],
      }),
    );
    const firstPersonal = profiles.findIndex((name) => this.#personal.has(name));
    const rest = [...(firstPersonal < 0 ? [] : layers.splice(firstPersonal)), ...(last ? [last] : [])];
    const key = JSON.stringify(profiles.slice(0, layers.length));
    let shared = this.#byProfiles.get(key);
    if (!shared) {
      shared = this.#apply(card, layers);
      if (shared.card) this.#know(shared.card);
      this.#byProfiles.set(key, shared);
    }
    if (rest.length === 0) return shared;
    const report = new Report();
    const personal = rest.map(({ overlay, path }) => ({
      path,
      overlay: filled(overlay, values, path, report),
    }));
    if (report.findings.length > 0)
      return { card: undefined, findings: report.findings.slice(0, MAX_FINDINGS) };
    // The shared profiles alone may leave a card incomplete, for a later layer to finish.
    return shared.card ? this.#apply(shared.card, personal) : this.#apply(card, [...layers, ...personal]);
  }

  #isInherited(finding: Finding): boolean {
    this.#inherited ??= new Set(checkCard(this.agent.card, this.#options).findings.map(identity));
    return this.#inherited.has(identity(finding));
  }

  #know(card: Card): void {
    for (const part of [...Object.values(card), ...card.skills, ...(card.capabilities.extensions ?? [])]) {
      if (typeof part === "object") this.#known.add(part);
    }
  }

  #apply(base: Card, layers: readonly Layer[]): Composed {
    const { url, movedFrom } = this.agent;
    const { lint } = this.settings;
    const last = layers.at(-1);
    if (last === undefined) return { card: base, findings: [] };

    const report = new Report();
    let merged: JsonObject = base;
    for (const { overlay, path } of layers) {
      merged = applyOverlay(merged, moveUrls(overlay, movedFrom, url));
      // Merging would hide a repeated entry by folding the two into one, so repeats are looked for first.
      for (const list of KEYED_LISTS) {
        const names = entriesAt(overlay, list.path).map((entry) => isObject(entry) && entry[list.key]);
        flagRepeats(
          names,
          (i) => [...path, ...list.path, i, list.key],
          (at, message) => report.add(DUPLICATE, at, message),
        );
      }
    }
    const { card, findings } = checkCard(merged, this.#options);
    const relevant = findings
      .filter(({ level, rule }) => level !== "note" && !lint.ignore.includes(rule))
      .map(asOverlayFinding)
      .sort((a, b) => Number(isError(b)) - Number(isError(a)));
    for (const finding of relevant) {
      if (report.findings.length >= MAX_FINDINGS) break;
      const [place] = layers.toReversed().flatMap(({ overlay, path }) => {
        const within = placeInOverlay(finding.path, merged, overlay);
        return within ? [[...path, ...within]] : [];
      });
      // The public card's own faults are reported for that card, and a profile's warnings for that profile.
      if (place || (isError(finding) && !this.#isInherited(finding)))
        report.findings.push({ ...finding, path: place ?? last.path });
    }
    return {
      card: report.findings.some(isError) ? undefined : card,
      findings: report.findings.slice(0, MAX_FINDINGS),
    };
  }
}

/** One composer for each of a site's agents, made when it is first needed. */
export class Composers {
  readonly #made = new Map<Agent, Composer>();

  constructor(
    private readonly settings: CardSettings,
    private readonly rules?: CheckOptions["rules"],
  ) {}

  of(agent: Agent): Composer {
    const composer = this.#made.get(agent) ?? new Composer(this.settings, agent, this.rules);
    this.#made.set(agent, composer);
    return composer;
  }
}
