// Schemas are written with zod/mini, whose functions keep the Worker's bundle small. These are the common combinations.
import * as z from "zod/mini";

type Schema = z.ZodMiniType;

/** The description is what the JSON Schema and the OpenAPI document show. */
export function described<S extends Schema>(schema: S, description: string | undefined): S {
  return description === undefined ? schema : schema.check(z.describe(description));
}

export function optional<S extends Schema>(schema: S, description?: string): z.ZodMiniOptional<S> {
  return described(z.optional(schema), description);
}

/** An optional field whose default is `value`. */
export function orElse<S extends Schema>(
  schema: S,
  value: z.util.NoUndefined<z.output<S>>,
  description?: string,
): z.ZodMiniDefault<S> {
  return described(z._default(schema, value), description);
}

/** An optional field whose default is `written`, which is parsed as if the user had written it. */
export function filledIn<S extends Schema>(
  schema: S,
  written: z.input<S>,
  description?: string,
): z.ZodMiniPrefault<S> {
  return described(z.prefault(schema, written), description);
}

/** Expands a shorthand before `schema` sees it. */
export function preprocess<S extends Schema>(
  expand: (input: unknown, context: z.core.ParsePayload) => unknown,
  schema: S,
): z.ZodMiniType<z.output<S>> {
  return z.pipe(z.transform(expand), schema as z.ZodMiniType<z.output<S>>);
}

/** An object that refuses unknown keys. Its issue lists the known keys, so that `parseWith` can suggest one. */
export function strict<Shape extends z.core.$ZodLooseShape>(
  shape: Shape,
): z.ZodMiniObject<Shape, z.core.$strict> {
  const known = Object.keys(shape).join(", ");
  return z.strictObject(shape, {
    error: (issue) => (issue.code === "unrecognized_keys" ? known : undefined),
  });
}

/** A map whose names the user chooses. It refuses `__proto__`, which zod would silently drop. */
export function named<Value extends z.ZodMiniType>(
  value: Value,
  form?: string,
): z.ZodMiniType<Record<string, z.output<Value>>> {
  return preprocess(
    (input, context) => {
      const message = "another name than __proto__";
      if (typeof input === "object" && input !== null && Object.hasOwn(input, "__proto__"))
        context.issues.push({ code: "custom", input, path: ["__proto__"], message });
      return input;
    },
    z.record(z.string(), value, form),
  );
}
