import {
  type Alias,
  Composer,
  type CST,
  isAlias,
  isMap,
  isScalar,
  isSeq,
  Lexer,
  type ParsedNode,
  Parser,
  type Scalar,
  type YAMLMap,
} from "yaml";
import { isObject, type Json, type JsonObject, type Path, put, quote } from "../../base/json.ts";
import { LIMITS, MiB } from "../../base/limits.ts";
import { READING } from "../../base/reading-rules.ts";
import {
  type Ambiguity,
  duplicateKey,
  loneSurrogate,
  tooDeep,
  unsafeNumber,
} from "../../base/strict-json.ts";
import { counted } from "../terminal.ts";
import {
  type Children,
  ENVELOPE,
  faultAt,
  faultOf,
  follow,
  type Parsed,
  type TextFault,
  unreadable,
} from "./source.ts";

const MAX_DEPTH = LIMITS.cardDepth + ENVELOPE;

/** Thrown to stop reading a file at a fault after which nothing more can be read. */
class Stop {
  constructor(readonly fault: TextFault) {}
}

function malformed(offset: number, message: string, fix?: string): Stop {
  return new Stop(faultAt(READING.syntax, offset, message, fix));
}

function pastLimit(offset: number, message: string, fix: string): Stop {
  return new Stop(faultAt(READING.limit, offset, message, fix));
}

/** The parser's tokens, cut off at once if they nest too deep for the composer's stack or are too many for memory. */
function* tokensOf(text: string, limit: number): Generator<CST.Token> {
  const parser = new Parser();
  let count = 0;
  for (const lexeme of new Lexer().lex(text)) {
    yield* parser.next(lexeme);
    if (++count > limit) {
      const message = `The file has more than the limit of ${counted(limit, "YAML token")}.`;
      throw pastLimit(
        parser.offset,
        message,
        "Write tenants as JSON Lines (.jsonl), which may have any length, and anything else as JSON.",
      );
    }
    if (parser.stack.length > MAX_DEPTH + 2)
      throw new Stop(faultOf(tooDeep(LIMITS.cardDepth, parser.offset)));
  }
  yield* parser.end();
}

export function parseYaml(text: string, byteLimit: number): Parsed {
  try {
    return readDocument(text, Math.min(byteLimit / 4, LIMITS.fileTokens));
  } catch (error) {
    if (error instanceof Stop) return unreadable(error.fault);
    throw error;
  }
}

function readDocument(text: string, tokenLimit: number): Parsed {
  // The library's own check for duplicate keys is quadratic.
  const composer = new Composer({
    uniqueKeys: false,
    prettyErrors: false,
    resolveKnownTags: false,
    merge: false,
  });
  const [document, ...others] = composer.compose(tokensOf(text, tokenLimit), true, text.length);
  const { errors = [], warnings = [], contents: root = null } = document ?? {};
  const unknownTags = warnings.filter(({ code }) => code === "TAG_RESOLVE_FAILED");
  const faults = [...errors, ...unknownTags]
    .slice(0, 5)
    .map(({ pos: [offset], message }) =>
      faultAt(
        READING.syntax,
        offset,
        `This is not YAML: ${message.replace(/: .*/s, "")}.`,
        hintFor(text, offset),
      ),
    );
  if (faults.length > 0) return unreadable(...faults);
  const second = others.find(({ contents }) => !isScalar(contents) || contents.source !== "");
  if (second)
    throw malformed(
      second.range[0],
      "The file has more than one YAML document.",
      "Remove the --- between them.",
    );

  const converter = new Converter(text);
  const top = { start: root?.range[0] ?? 0, end: text.length, node: root };
  return {
    value: converter.convert(root, []),
    faults: converter.faults,
    anchors: [...converter.anchors.values()].map(({ range }) => range[0]),
    locate: (path) => follow(top, path, (node) => converter.childrenOf(node)),
  };
}

function hintFor(text: string, offset: number): string {
  const near = text.slice(Math.max(0, offset - 100), offset + 100);
  if (/[\u00a0\u3000]/.test(near))
    return "A no-break or full-width space stands near here. Type a plain space in its place.";
  return "Indent with spaces, and quote text that has a colon or starts with punctuation.";
}

/** A version is read as text, since as a number 1.10 would be 1.1. In params and claims, a number stays one. */
function keepsSpelling(path: Path): boolean {
  const isData = (step: string | number, i: number): boolean =>
    (path[i - 2] === "extensions" && /^params(Schema)?$/.test(String(step))) ||
    (step === "claims" && /^(auth|admins|profiles)$/.test(String(path[i - 2])));
  return /^(version|protocol_?version)$/i.test(String(path.at(-1))) && !path.some(isData);
}

/** A key keeps its spelling, so the tenant 007 is not 7. */
function nameOf(key: ParsedNode): string | undefined {
  return isScalar(key) ? (typeof key.value === "string" ? key.value : key.source) : undefined;
}

function isMergeKey(key: ParsedNode): boolean {
  return isScalar(key) && key.type === "PLAIN" && key.value === "<<";
}

/** Turns YAML into JSON, keeping what the library's `toJS` would lose: spellings, and the places of faults. */
class Converter {
  readonly faults: TextFault[] = [];
  readonly anchors = new Map<string, ParsedNode>();
  readonly #targets = new Map<Alias, ParsedNode>();
  /** How many more characters the aliases may expand to. */
  #budget: number;
  #inAlias = 0;

  constructor(private readonly text: string) {
    this.#budget = 16 * MiB + 40 * text.length;
  }

  convert(node: ParsedNode | null, path: Path): Json {
    if (node === null) return null;
    const [offset] = node.range;
    if (isAlias(node)) {
      const target = this.#targets.get(node) ?? this.anchors.get(node.source);
      if (!target) {
        const message = `There is no anchor ${quote(node.source)} above this.`;
        throw malformed(offset, message, "Put text that starts with * in quotes.");
      }
      this.#targets.set(node, target);
      this.#inAlias++;
      const value = this.convert(target, path);
      this.#inAlias--;
      return value;
    }
    if (node.anchor && this.#inAlias === 0) this.anchors.set(node.anchor, node);
    if (this.#inAlias > 0) this.#budget -= 64 + (isScalar(node) ? node.source.length : 0);
    if (this.#budget < 0) {
      const fix = "Share overlays through profiles, not through nested aliases.";
      throw pastLimit(offset, "The aliases in this file expand past the limit.", fix);
    }
    if (isScalar(node)) return this.#scalar(node, path);
    if (path.length >= MAX_DEPTH || this.#inAlias > MAX_DEPTH)
      throw new Stop(faultOf(tooDeep(LIMITS.cardDepth, offset)));
    return isSeq(node)
      ? node.items.map((item, i) => this.convert(item as ParsedNode, [...path, i]))
      : this.#map(node, path);
  }

  #scalar({ value, source, range, type }: Scalar.Parsed, path: Path): Json {
    const isProse = /^(name|description|examples)$/.test(
      String(path.findLast((step) => typeof step === "string")),
    );
    if (isProse && type === "PLAIN" && /^ #[^\s#]/.test(this.text.slice(range[1], range[1] + 3))) {
      const fix = "Put the whole text in quotes. If this is a comment, put a space after the #.";
      throw malformed(range[1] + 1, "YAML takes the rest of this line for a comment.", fix);
    }
    if (typeof value === "number" && keepsSpelling(path)) return source;
    if (typeof value === "number") this.#note(unsafeNumber(source, value, range[0]));
    else if (typeof value === "string") this.#note(loneSurrogate(value, range[0]));
    else if (typeof value !== "boolean" && value !== null) return source;
    return value as Json;
  }

  #map(node: YAMLMap.Parsed, path: Path): JsonObject {
    const result: JsonObject = {};
    let merged: Json[] | undefined;
    for (const { key, value } of node.items) {
      const [offset] = key.range;
      const name = nameOf(key);
      if (name === undefined) {
        const fix = "If this is a {{placeholder}}, fill it in; otherwise put it in quotes.";
        throw malformed(offset, "A key must be plain text.", fix);
      }
      if (node.flow && value === null) {
        const message = "A comma inside { } ends a text, so YAML reads this as a key without a value.";
        throw malformed(offset, message, "Put the whole text in quotes.");
      }
      if (key.anchor && this.#inAlias === 0) this.anchors.set(key.anchor, key);
      if (isMergeKey(key)) {
        if (merged)
          throw malformed(offset, "A map may have one << only.", "Merge several with <<: [*a, *b].");
        merged = [this.convert(value, path)].flat();
        if (!merged.every(isObject)) throw malformed(offset, "Only a map can be merged with <<.");
        continue;
      }
      this.#note(Object.hasOwn(result, name) ? duplicateKey(name, offset) : loneSurrogate(name, offset));
      put(result, name, this.convert(value, [...path, name]));
    }
    for (const [name, value] of (merged ?? []).flatMap((map) => Object.entries(map as JsonObject))) {
      if (!Object.hasOwn(result, name)) put(result, name, value);
    }
    return result;
  }

  #note(ambiguity: Ambiguity | undefined): void {
    if (ambiguity && this.#inAlias === 0) this.faults.push(faultOf(ambiguity));
  }

  childrenOf(parent: ParsedNode | null): Children<ParsedNode | null> {
    const node = isAlias(parent) ? this.#targets.get(parent) : parent;
    const children: Children<ParsedNode | null> = new Map();
    if (isSeq(node)) {
      for (const [i, item] of (node.items as ParsedNode[]).entries()) {
        children.set(String(i), { start: item.range[0], end: item.range[1], node: item });
      }
    }
    if (isMap(node)) {
      for (const { key, value } of (node as YAMLMap.Parsed).items) {
        if (isMergeKey(key)) {
          for (const [name, child] of this.childrenOf(value))
            if (!children.has(name)) children.set(name, child);
        } else {
          children.set(nameOf(key) ?? "", { start: key.range[0], end: (value ?? key).range[1], node: value });
        }
      }
    }
    return children;
  }
}
