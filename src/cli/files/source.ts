import type { Rule } from "../../base/findings.ts";
import { type Json, own, type Path } from "../../base/json.ts";
import { READING } from "../../base/reading-rules.ts";
import type { Ambiguity } from "../../base/strict-json.ts";
import { OLDER_MEMBERS } from "../../card/fields.ts";

export interface Span {
  start: number;
  end: number;
}

/** A fault that has a place in the text but no path. */
export interface TextFault extends Span {
  rule: Rule;
  message: string;
  fix?: string | undefined;
}

export interface Parsed {
  /** Undefined if the text could not be read at all. */
  value: Json | undefined;
  faults: TextFault[];
  /** Whether each tenant in it is a merge patch, and not the whole tenant. */
  isPatch?: boolean;
  /** Where the values that have a YAML anchor start. */
  anchors?: number[];
  /** The member at `path`, from its key to the end of its value; or the nearest thing that exists. */
  locate(path: Path): Span;
}

export interface Source extends Parsed {
  /** The file's name, as the user gave it. */
  name: string;
  text: string;
  /** Set if the text is a later piece of its file: how many lines come before it. */
  linesBefore?: number;
}

/** The most levels that lie around a card in a file: tenants, an id, agents, a name, card. */
export const ENVELOPE = 5;

export function unreadable(...faults: TextFault[]): Parsed {
  return { value: undefined, faults, locate: () => ({ start: 0, end: 0 }) };
}

export function faultAt(rule: Rule, offset: number, message: string, fix?: string): TextFault {
  return { rule, start: offset, end: offset, message, fix };
}

export function faultOf({ kind, offset, message }: Ambiguity): TextFault {
  const fix = {
    "duplicate-key": "Keep one of the two.",
    "lone-surrogate": "Retype the character, or remove it.",
    number: "Put it in quotes, so that it is signed as text.",
    "too-deep": "Flatten it.",
  }[kind];
  return faultAt(kind === "too-deep" ? READING.limit : READING.unsignable, offset, message, fix);
}

/** How an older card spells a step of a path in normal form. */
const OLDER: Record<string, readonly string[]> = {
  securityRequirements: OLDER_MEMBERS.securityRequirements,
  securitySchemes: ["authentication"],
  location: ["in", "in_"],
  protocolBinding: ["transport", "preferredTransport"],
};
/** The steps of a path that the file may leave out, because reading adds them. */
const WRAPPER = /^(schemes|list|digest|.*SecurityScheme)$/;

/** A value in a syntax tree. Its span includes its key. */
export interface Member<Node> extends Span {
  node: Node;
  children?: Children<Node>;
}
export type Children<Node> = Map<string, Member<Node>>;

/** Follows a path through a syntax tree as far as it leads. Each member's children are listed only once. */
export function follow<Node>(
  root: Member<Node>,
  path: Path,
  childrenOf: (node: Node) => Children<Node>,
): Span {
  let member = root;
  for (const step of path.map(String)) {
    member.children ??= childrenOf(member.node);
    const snake = step.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
    const spellings = [step, snake, ...(own(OLDER, step) ?? [])];
    const child = spellings.map((name) => member.children?.get(name)).find(Boolean);
    if (child) member = child;
    else if (!WRAPPER.test(step)) break;
  }
  return member;
}
