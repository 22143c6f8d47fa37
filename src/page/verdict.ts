import { WELL_KNOWN } from "../card/urls.ts";
import type { Check } from "./check.ts";
import { type Child, code, element, link, list, paragraph, time } from "./dom.ts";

/** The banner at the top of an agent's page. */
export interface Verdict {
  tone: "good" | "unsure" | "bad";
  headline: string;
  detail: Child[];
}

export const PENDING: Verdict = { tone: "unsure", headline: "Checking the card's signature…", detail: [] };

const NEXT_STEP = "Check again in a moment. If this goes on, tell the agent's operator.";

/** `url` is the agent's. */
export function verdictOn(check: Check, url: string): Verdict {
  const unchecked = (...detail: Child[]): Verdict => ({
    tone: "unsure",
    headline: "Could not check the signature.",
    detail: [paragraph(...detail)],
  });
  switch (check.state) {
    case "verified": {
      const { signers, expiresAt } = check;
      const keys = signers.map(({ kid, alg }) => element("span", "", code(kid), ` ${alg}`));
      const count = keys.length === 1 ? "a key" : `${keys.length} keys`;
      const detail = [
        paragraph(`This card is signed by ${count} that ${location.host} publishes:`),
        list("plain", keys),
        expiresAt && paragraph("The signature is valid until ", time(expiresAt), "."),
      ];
      return { tone: "good", headline: "Signature verified in this browser.", detail };
    }
    case "other-host":
      return unchecked(
        `You opened this page at ${location.origin}, which is not the agent's own address. To check the card, open `,
        link(url + WELL_KNOWN.page),
      );
    case "no-keys":
      return unchecked(
        `The agent's public keys could not be fetched: ${check.failure}. The card below is unconfirmed. ${NEXT_STEP}`,
      );
    case "no-card":
      return {
        tone: "unsure",
        headline: "Could not fetch the card.",
        detail: [paragraph(`The request for the card failed: ${check.failure}. ${NEXT_STEP}`)],
      };
    case "refused": {
      const advice =
        check.error.code === "expired"
          ? "If this device's clock is right, tell the agent's operator."
          : NEXT_STEP;
      return {
        tone: "bad",
        headline: "Not verified. Do not rely on this card.",
        detail: [
          paragraph(check.error.message),
          paragraph(`Its content is not shown, except as JSON. ${advice}`),
        ],
      };
    }
  }
}

export function expired(expiresAt: Date): Verdict {
  return {
    tone: "unsure",
    headline: "The signature has expired.",
    detail: [paragraph("It was valid until ", time(expiresAt), ". Fetching the current card…")],
  };
}
