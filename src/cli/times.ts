import { DAY, iso } from "../base/time.ts";
import { TIME_FORMS, timeSchema } from "../tenants/schema.ts";
import { Failure } from "./exit.ts";

export function readTime(flag: string, text: string, form = TIME_FORMS): string {
  if (timeSchema.safeParse(text).success) return text;
  throw new Failure("usage", `${flag} takes ${form}.`);
}

export function readExpiry(text: string | undefined): string | undefined {
  if (text === undefined) return undefined;
  const days = /^(\d{1,5})d$/.exec(text)?.[1];
  const expires = days
    ? iso(Date.now() + Number(days) * DAY)
    : readTime("--expires", text, `days such as 90d, ${TIME_FORMS}`);
  if (Date.parse(expires) <= Date.now()) throw new Failure("usage", "--expires is in the past.");
  return expires;
}
