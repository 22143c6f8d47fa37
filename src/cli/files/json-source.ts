import { type Node, type ParseError, parseTree, printParseErrorCode, visit } from "jsonc-parser";
import type { Json } from "../../base/json.ts";
import { LIMITS } from "../../base/limits.ts";
import { READING } from "../../base/reading-rules.ts";
import { findAmbiguities } from "../../base/strict-json.ts";
import { counted } from "../terminal.ts";
import {
  type Children,
  ENVELOPE,
  faultAt,
  faultOf,
  follow,
  type Member,
  type Parsed,
  type Span,
  type TextFault,
  unreadable,
} from "./source.ts";

export function parseJson(text: string): Parsed {
  if (hasTooManyValues(text)) {
    const message = `The file has more than the limit of ${counted(LIMITS.fileTokens, "JSON value")}.`;
    return unreadable(
      faultAt(READING.limit, 0, message, "Write tenants as JSON Lines (.jsonl), which may have any length."),
    );
  }
  let value: Json;
  try {
    value = JSON.parse(text);
  } catch {
    return unreadable(syntaxFault(text));
  }
  const faults = findAmbiguities(text, LIMITS.cardDepth, ENVELOPE).map(faultOf);
  if (faults.some(({ rule }) => rule === READING.limit)) return unreadable(...faults.slice(-1));
  // Positions are worked out only once there is a finding to place.
  let root: Member<Node | undefined> | undefined;
  const locate: Parsed["locate"] = (path) => {
    root ??= { start: text.search(/\S/), end: text.length, node: parseTree(text) };
    return follow(root, path, childrenOf);
  };
  return { value, faults, locate };
}

/** Counts values without parsing: every value but the first follows a comma or an opening bracket. */
function hasTooManyValues(text: string): boolean {
  if (text.length <= LIMITS.fileTokens) return false;
  let count = 0;
  for (const starts = /[,[{]/g; count <= LIMITS.fileTokens && starts.test(text); ) count++;
  return count > LIMITS.fileTokens;
}

function childrenOf(node: Node | undefined): Children<Node | undefined> {
  const children: Children<Node | undefined> = new Map();
  for (const [i, child] of node?.children?.entries() ?? []) {
    const [key, value] = child.type === "property" ? (child.children ?? []) : [undefined, child];
    const end = child.offset + child.length;
    children.set(key?.value ?? String(i), { start: child.offset, end, node: value });
  }
  return children;
}

/**
 * Finds a syntax error with a second parser. `JSON.parse` does not always say where the error is, and may quote the
 * text, which may be a secret.
 */
function syntaxFault(text: string): TextFault {
  let first = { what: "it cannot be parsed", offset: 0 };
  const onError = (error: ParseError["error"], offset: number): never => {
    const words = printParseErrorCode(error).replace(/\B[A-Z]/g, " $&");
    first = { what: words.toLowerCase(), offset };
    throw first;
  };
  try {
    visit(text, { onError }, { disallowComments: true });
  } catch {
    // The parser has stopped at the first error, or at nesting that is too deep for its stack.
  }
  if (text.trim() === "")
    return faultAt(
      READING.syntax,
      first.offset,
      "This is not JSON: it is empty.",
      "Check that the file was saved.",
    );
  const fix =
    "JSON takes double quotes, no comments and no trailing commas. A .yaml file may have those, and a .jsonl file has one whole value to a line.";
  return faultAt(READING.syntax, first.offset, `This is not JSON: ${first.what}.`, fix);
}

/** JSON Lines, read as one list. Blank lines are passed over. */
export function parseJsonLines(text: string): Parsed {
  const lines = [...text.matchAll(/[^\r\n]+/g)].filter(([line]) => line.trim() !== "");
  const shift = <S extends Span>(span: S, by: number): S => ({
    ...span,
    start: span.start + by,
    end: span.end + by,
  });
  const faults: TextFault[] = [];
  const value = lines.map(({ 0: line, index }) => {
    const parsed = parseJson(line);
    for (const fault of parsed.faults) faults.push(shift(fault, index));
    return parsed.value ?? null;
  });
  const locate: Parsed["locate"] = ([row = 0, ...rest]) => {
    const { 0: line = "", index = 0 } = lines[Number(row)] ?? {};
    return shift(parseJson(line).locate(rest), index);
  };
  return { value, faults, locate };
}
