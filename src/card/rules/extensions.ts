import { type Schema, type SchemaDraft, Validator } from "@cfworker/json-schema";
import type { Check } from "../../base/findings.ts";
import { asText, type JsonObject, own, type Path } from "../../base/json.ts";
import type { Extension } from "../types.ts";
import { type CardSubject, type ExtensionSettings, extensionsIn } from "./errors.ts";

/** The card's extensions for which the config has settings, each with its path and those settings. */
function configuredExtensions({ card, extensions }: CardSubject): [Path, Extension, ExtensionSettings][] {
  return extensionsIn(card).flatMap(([path, entry]) => {
    const settings = own(extensions, entry.uri);
    return settings ? [[path, entry, settings]] : [];
  });
}

const validators = new WeakMap<JsonObject, Validator>();

function validatorFor(schema: JsonObject): Validator {
  const draft = /draft-0([47])|(2019-09)/.exec(asText(schema.$schema))?.slice(1).join("") ?? "2020-12";
  const validator =
    validators.get(schema) ?? new Validator(structuredClone(schema) as Schema, draft as SchemaDraft, false);
  validators.set(schema, validator);
  return validator;
}

/** The steps of a JSON Pointer in a URI fragment (RFC 6901 6). */
function stepsOf(pointer: string): string[] {
  const [, ...steps] = pointer.split("/");
  return steps.map((step) => decodeURI(step).replaceAll("~1", "/").replaceAll("~0", "~"));
}

export const EXTENSION_RULES: readonly Check<CardSubject>[] = [
  {
    id: "extension-params",
    level: "error",
    about: "An extension's params do not fit its `paramsSchema`.",
    fix: "Correct the params, or the schema.",
    check(subject, flag) {
      for (const [path, entry, settings] of configuredExtensions(subject)) {
        if (!settings.paramsSchema) continue;
        try {
          const { errors } = validatorFor(settings.paramsSchema).validate(entry.params ?? {});
          for (const { instanceLocation, error } of errors) {
            // The validator also reports each ancestor of a fault, only to say that a child has one.
            if (/^(Property|Items?|A subschema).* (not match|errors)/.test(error)) continue;
            const message = error === "False boolean schema." ? "The schema allows no such member." : error;
            flag([...path, "params", ...stepsOf(instanceLocation)], message);
          }
        } catch (error) {
          flag(
            path,
            `Its paramsSchema cannot be used: ${(error as Error).message.split("\n")[0]}`,
            "Make the schema valid and self-contained.",
          );
        }
      }
    },
  },
  {
    id: "data-only-extension-required",
    level: "error",
    about: "An extension marked `dataOnly` is `required`, which shuts out clients for no gain.",
    fix: "Remove required: true.",
    check(subject, flag) {
      for (const [path, entry, settings] of configuredExtensions(subject)) {
        if (settings.dataOnly && entry.required)
          flag([...path, "required"], `${entry.uri} only carries data, but is required.`);
      }
    },
  },
  {
    id: "extension-dependency",
    level: "error",
    about: "An extension `requires` another that the card does not declare.",
    fix: "Declare it in capabilities.extensions.",
    check(subject, flag) {
      const declared = new Set(subject.card.capabilities.extensions?.map(({ uri }) => uri));
      for (const [path, entry, settings] of configuredExtensions(subject)) {
        for (const uri of settings.requires)
          if (!declared.has(uri)) flag([...path, "uri"], `${entry.uri} needs ${uri}.`);
      }
    },
  },
];
