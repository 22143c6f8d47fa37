import * as z from "zod/mini";
import { type Field, type Messages, V1 } from "../card/fields.ts";
import { digestSchema } from "../tenants/schema.ts";
import { agentSchema, settingsSchema } from "./schema.ts";

type JsonSchema = z.core.JSONSchema.BaseSchema;

/** The JSON Schema of what a user may write, without its `$schema` member. */
export function inputSchemaOf(schema: z.core.$ZodType): JsonSchema {
  const { $schema: _, ...rest } = z.toJSONSchema(schema, {
    io: "input",
    override({ jsonSchema }) {
      // The shorthands: an API key may be just its digest, an upstream just its origin, and a tenant may be left empty.
      const { orDigest, orText, orNull, ...full } = jsonSchema;
      if (!orDigest && !orText && !orNull) return;
      for (const key of Object.keys(jsonSchema)) delete jsonSchema[key];
      jsonSchema.anyOf = [
        orDigest ? inputSchemaOf(digestSchema) : { type: orText ? "string" : "null" },
        full,
      ];
    },
  });
  return rest;
}

/** The card's schema for editors. It suggests the v1.0 fields but requires none, since a card may be of any generation. */
function cardSchema(name: string): JsonSchema {
  const fieldSchema = ({ of, shape }: Field): JsonSchema => {
    const item: JsonSchema = of === "string" || of === "boolean" ? { type: of } : cardSchema(of);
    if (shape === "list") return { type: "array", items: item };
    return shape === "map" ? { type: "object", additionalProperties: item } : item;
  };
  const fields = Object.entries((V1 as Messages)[name] ?? {});
  // cardseal keeps the spelling of an unquoted version, which an editor reads as a number.
  const properties = fields.map(([key, field]) => [
    key,
    /[vV]ersion$/.test(key) ? { type: ["string", "number"] } : fieldSchema(field),
  ]);
  return { type: "object", properties: Object.fromEntries(properties) };
}

export function configJsonSchema(): JsonSchema {
  const schema = inputSchemaOf(settingsSchema);
  const card = {
    description: "The name of a card file, or the card inline.",
    anyOf: [{ type: "string" as const }, cardSchema("Card")],
  };
  const agents = schema.properties?.agents as JsonSchema;
  const withCard = (owner: JsonSchema): JsonSchema => ({
    ...owner,
    properties: { ...owner.properties, card: { $ref: "#/$defs/card" } },
  });
  return {
    $schema: "https://json-schema.org/draft/2020-12/schema",
    title: "cardseal config",
    ...schema,
    $defs: { card },
    properties: {
      ...withCard(schema).properties,
      agents: { ...agents, additionalProperties: withCard(inputSchemaOf(agentSchema)) },
    },
    anyOf: [{ required: ["card"] }, { required: ["agents"] }],
    patternProperties: { "^x-": true },
  };
}
