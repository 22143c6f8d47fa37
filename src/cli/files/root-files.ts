import { appendFileSync, existsSync, readFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import { isLoopback } from "../../card/urls.ts";
import type { Root } from "../../signing/root.ts";
import { rootSchema, whyNotNext } from "../../signing/root.ts";
import { Failure } from "../exit.ts";
import { inKeysFolder } from "./keys-folder.ts";
import { readSource } from "./read.ts";
import { jsonText, replace } from "./write.ts";

/** A project's copies of one site's roots. Those of `cardseal dev` are kept out of keys/, so that nobody hands one to a customer. */
export class RootFiles {
  readonly isDev: boolean;

  constructor(
    private readonly dir: string,
    site: string,
    private readonly env: string | undefined,
  ) {
    this.isDev = isLoopback(new URL(site));
  }

  nameOf(version: number): string {
    const name = `${version}.root.json`;
    return this.isDev
      ? join(this.dir, ".cardseal", `dev.${name}`)
      : join(this.dir, "keys", this.env ? `${this.env}.${name}` : name);
  }

  /** Reads the roots, from the first on. Each must follow from the one before. */
  async read(): Promise<Root[]> {
    const roots: Root[] = [];
    for (let file = this.nameOf(1); existsSync(file); file = this.nameOf(roots.length + 1)) {
      const root = rootSchema.safeParse((await readSource(file)).value).data;
      const fault = root
        ? await whyNotNext(roots.at(-1), root)
        : "It is not a root that `cardseal trust` has made.";
      if (!root || fault)
        throw new Failure(
          "bad",
          `${file} cannot be used. ${fault} Take it from git again. Nothing was changed.`,
          "root_refused",
        );
      roots.push(root);
    }
    return roots;
  }

  write(root: Root): string {
    const file = this.nameOf(root.signed.version);
    const ignore = inKeysFolder(this.dir, ".gitignore");
    if (!readFileSync(ignore, "utf8").includes("!*.root.json")) appendFileSync(ignore, "\n!*.root.json\n");
    replace(file, jsonText(root));
    return file;
  }

  /** Keeps the files of a chain that has been replaced, under names that git ignores. */
  setAside(): void {
    const suffix = `.replaced-${Date.now()}`;
    for (let version = 1; existsSync(this.nameOf(version)); version++)
      renameSync(this.nameOf(version), this.nameOf(version) + suffix);
  }
}
