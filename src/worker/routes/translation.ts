import { restOf } from "../../card/paths.ts";
import { basePath } from "../../card/urls.ts";

/** Translates between an agent's public addresses and those at its origin. */
export class Translation {
  readonly #base: string;
  readonly #originHost: string;

  /** `path` is where `url` stands at `origin`. */
  constructor(
    private readonly url: URL,
    origin: string,
    private readonly path: string,
  ) {
    this.#base = basePath(url);
    this.#originHost = new URL(origin).host;
  }

  /** The path to ask the origin for. Undefined if the public one has no place there. */
  inward(path: string): string | undefined {
    if (this.path === this.#base) return path;
    const rest = restOf(path, this.#base);
    return rest === undefined ? undefined : this.path + rest || "/";
  }

  /** An address that the agent gave, as its caller must see it. The origin may have put the public host before its own path. */
  outward(address: string): string {
    const [, host, path = ""] = /^(?:(?:https?:)?\/\/([^/?#]+)|(?=\/))(.*)$/is.exec(address) ?? [];
    const name = host?.toLowerCase().replace(/:(80|443)$/, "");
    const isOurs = name === undefined ? path !== "" : name === this.url.host || name === this.#originHost;
    if (!isOurs) return address;
    const mayBePublic = this.#base.length > this.path.length || restOf(path, this.path) === undefined;
    const isPublic = name !== this.#originHost && mayBePublic && restOf(path, this.#base) !== undefined;
    const rest = isPublic ? undefined : restOf(path, this.path);
    const moved = rest === undefined ? path : this.#base + rest;
    return name === undefined && moved === path ? address : this.url.origin + moved;
  }
}
