export type { AgentInterface } from "../card/types.ts";
export type { Dialect } from "../signing/dialects.ts";
export type { CatalogEntry } from "./catalog.ts";
export { CardError, type CardErrorCode } from "./errors.ts";
export type { Jwks } from "./key-sets.ts";
export { chooseInterface, extensionsHeader, type Supported } from "./negotiate.ts";
export { type CheckedReceipt, createReceipt, type Receipt, verifyReceipt } from "./receipt.ts";
export {
  createResolver,
  type ExtendedOptions,
  type ResolvedCard,
  type Resolver,
  type ResolverOptions,
} from "./resolver.ts";
export type { KeySource, Trust } from "./trust.ts";
export { type VerifiedCard, type VerifyOptions, verifyCard } from "./verify.ts";
export { type VerifyingFetchOptions, verifyingFetch } from "./verifying-fetch.ts";
