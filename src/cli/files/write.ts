import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { Failure } from "../exit.ts";

/** The mode of a file that only its owner may read. */
export const PRIVATE = 0o600;

export function jsonText(value: unknown): string {
  return `${JSON.stringify(value, null, 2)}\n`;
}

export function alreadyExists(file: string): Failure {
  return new Failure(
    "bad",
    `${file} already exists, and is never overwritten. Move it away, or choose another name.`,
    "file_exists",
  );
}

export function writeNew(file: string, text: string, mode?: number): void {
  mkdirSync(dirname(file), { recursive: true });
  try {
    writeFileSync(file, text, { flag: "wx", mode });
  } catch (error) {
    throw (error as NodeJS.ErrnoException).code === "EEXIST" ? alreadyExists(file) : error;
  }
}

/** Replaces a file in one step, so that a reader sees the old content or the new, and never half of it. */
export function replace(file: string, text: string, mode?: number): void {
  const draft = `${file}.${process.pid}.tmp`;
  writeNew(draft, text, mode);
  renameSync(draft, file);
}
