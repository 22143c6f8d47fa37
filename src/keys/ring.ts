import type { JWK } from "jose";
import { MINUTE, SECOND, seconds } from "../base/time.ts";

export const ALGORITHMS = ["ES256", "EdDSA", "RS256"] as const;
export type Algorithm = (typeof ALGORITHMS)[number];

export const KEY_STATES = ["next", "active", "retiring", "retired", "revoked"] as const;
export type KeyState = (typeof KEY_STATES)[number];

export interface KeyMaterial {
  kid: string;
  alg: Algorithm;
  publicJwk: JWK;
  /** The private key, encrypted under the master key. Gone once the key has stopped signing. */
  sealed?: string | undefined;
}

/** A signing key. Its times are absolute, so that editing a duration cannot shorten a wait that has begun. */
export interface Key extends KeyMaterial {
  state: KeyState;
  createdAt: number;
  /** From this time on, every verifier's cached JWKS has this key. */
  readyAt: number;
  /** When the last signature that this key made expires. */
  signedUntil: number;
  activatedAt?: number;
  rotatedAt?: number;
  cosignUntil?: number;
  /** When the key left the JWKS. */
  endedAt?: number;
  revokedAt?: number;
  reason?: string;
  /**
   * Set if the key was restored without its private half, only for the key history. A restore with keys may still add
   * that half.
   */
  isWithheld?: true;
}

/**
 * The time for which the ring signs as it is now. All that is signed in a period expires with it, so no signature
 * needs a record of its own.
 */
export interface Period {
  /** Rises with every change. It follows the clock, so it also rises across a rebuilt store. */
  revision: number;
  issuedAt: number;
  expiresAt: number;
  resignAt: number;
  maxAge: number;
  /** Until this time, an HTTP cache may hold a JWKS from before this period. */
  cachedUntil: number;
}

export interface KeyRing {
  /** Oldest first. */
  keys: readonly Key[];
  period: Period | undefined;
}

export interface Policy {
  algorithm: Algorithm;
  rotateEvery: number;
  overlap: number;
  signatureLifetime: number;
  maxAge: number;
}

/** jose keeps a JWKS for ten minutes whatever the headers say. One more minute covers isolates that are behind. */
export const VERIFIER_CACHE = 11 * MINUTE;

export function isPublished({ state }: Key): boolean {
  return state === "next" || state === "active" || state === "retiring";
}

/** Two keys made in one step are ordered as they took their turns. */
export function byAge(a: Key, b: Key): number {
  const turn = (key: Key): number => key.activatedAt ?? Number.MAX_SAFE_INTEGER;
  return a.createdAt - b.createdAt || turn(a) - turn(b) || (a.kid < b.kid ? -1 : 1);
}

/** How many ended keys the public key history lists. */
export const RECENT_KEYS = 200;

/** The keys that have left the JWKS, the latest to leave first. */
export function endedKeys(keys: readonly Key[]): Key[] {
  return keys
    .filter((key) => !isPublished(key))
    .sort((a, b) => (b.endedAt ?? 0) - (a.endedAt ?? 0) || (a.kid < b.kid ? 1 : -1));
}

/** The published keys, and the `count` that ended last. */
export function recentKeys(keys: readonly Key[], count: number): Key[] {
  const older = new Set(endedKeys(keys).slice(count));
  return keys.filter((key) => !older.has(key));
}

export function keyIn(keys: readonly Key[], state: "next" | "active"): Key | undefined {
  return keys.find((key) => key.state === state);
}

/**
 * The keys that sign now. The older comes first, because Python's verifier stops at the first key that it cannot look
 * up.
 */
export function signingKeys(keys: readonly Key[]): Key[] {
  const cosigners = keys.filter((key) => key.state === "retiring" && key.sealed !== undefined);
  return [...cosigners, ...keys.filter((key) => key.state === "active")];
}

export function rotationDue(keys: readonly Key[], policy: Pick<Policy, "rotateEvery">): number {
  const scheduled = (keyIn(keys, "active")?.activatedAt ?? 0) + policy.rotateEvery;
  return Math.max(scheduled, keyIn(keys, "next")?.readyAt ?? 0);
}

/** When the ring must next change by itself. A time that has passed means now. */
export function nextDuty({ keys, period }: KeyRing, policy: Policy): number {
  if (period === undefined || period.maxAge !== policy.maxAge) return 0;
  if (keyIn(keys, "next")?.alg !== policy.algorithm) return 0;
  const retirements = keys
    .filter((key) => key.state === "retiring")
    .map((key) => (key.sealed === undefined ? key.signedUntil : (key.cosignUntil ?? 0)));
  const resignAt = Math.min(period.resignAt, period.issuedAt + Math.floor(policy.signatureLifetime / 7));
  return Math.min(resignAt, rotationDue(keys, policy), ...retirements);
}

export function cachedUntil(period: Period | undefined, now: number): number {
  return period === undefined ? now : Math.max(period.cachedUntil, now + period.maxAge);
}

export function nextPeriod(previous: Period | undefined, policy: Policy, now: number): Period {
  return {
    revision: Math.max((previous?.revision ?? 0) + 1, now),
    issuedAt: now,
    expiresAt: seconds(now + policy.signatureLifetime) * SECOND,
    resignAt: now + Math.floor(policy.signatureLifetime / 7),
    maxAge: policy.maxAge,
    cachedUntil: cachedUntil(previous, now),
  };
}

/** The `max-age` to serve, in seconds: no cache may keep a card past its signatures. */
export function maxAgeAt(period: Pick<Period, "maxAge" | "expiresAt">, now: number): number {
  return Math.max(0, seconds(Math.min(period.maxAge, period.expiresAt - now)));
}
