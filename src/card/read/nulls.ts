import { isObject, type Json, own, type Path } from "../../base/json.ts";
import type { Messages } from "../fields.ts";

/**
 * Visits each null whose name is not in `messages`. A reader takes a null for an absent field, and a merge takes it
 * for a removal, so neither would notice the misspelling. Maps are skipped, because users choose their names.
 */
export function eachUnknownNull(
  value: Json,
  messages: Messages,
  visit: (path: Path, known: string[]) => void,
  message = "Card",
  path: Path = [],
): void {
  const fields = messages[message];
  if (fields === undefined) return;
  if (Array.isArray(value))
    for (const [i, item] of value.entries()) eachUnknownNull(item, messages, visit, message, [...path, i]);
  if (!isObject(value)) return;
  for (const [key, child] of Object.entries(value)) {
    const field = own(fields, key);
    if (field && field.shape !== "map" && field.of !== "Requirement")
      eachUnknownNull(child, messages, visit, field.of, [...path, key]);
    else if (!field && child === null) visit([...path, key], Object.keys(fields));
  }
}
