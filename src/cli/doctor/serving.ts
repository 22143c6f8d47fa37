import { WELL_KNOWN } from "../../card/urls.ts";
import type { Download } from "../../client/http.ts";
import type { Examination } from "./examination.ts";

const ORIGIN = "https://doctor.example";

/** How the public card is served: spec 8.2 and 8.6, and what a browser needs. */
export async function checkServing(exam: Examination, url: URL, { headers }: Download): Promise<void> {
  const get = (extra: Record<string, string>): Promise<Download> =>
    exam.get(url, { headers: { "a2a-version": "1.0", ...extra } });
  if (url.protocol === "https:") exam.note("https", "pass", "The card is served over HTTPS.");
  else exam.note("https", "skip", "Plain HTTP is fine on localhost only.");
  if (url.pathname.endsWith(WELL_KNOWN.olderCard))
    exam.note("path", "warn", `Current clients look at ${WELL_KNOWN.card}, not at agent.json.`);

  const type = headers.get("content-type") ?? "missing";
  exam.expect(
    "content-type",
    /^application\/(a2a\+)?json\b/i.test(type),
    "The content type is JSON.",
    `The content type is ${type}. Send application/json.`,
  );
  const control = headers.get("cache-control") ?? "missing";
  exam.expect(
    "cache-control",
    exam.isPrivate ? /no-store/.test(control) : /max-age=\d/.test(control) && !/no-store/.test(control),
    `Cache-Control is ${control}.`,
    `Cache-Control is ${control}. ${exam.isPrivate ? "Send private, no-store." : "Send a max-age (spec 8.6.1)."}`,
    "warn",
  );

  const etag = headers.get("etag");
  const again = await get({ origin: ORIGIN });
  if (etag === null) {
    exam.note("etag", "warn", "There is no ETag, so clients must download the card each time (spec 8.6.1).");
  } else if (again.headers.get("etag") !== etag) {
    const fix = "Sign the card once, and serve those bytes.";
    exam.note("etag", "fail", `The ETag changes on every request, so no client can revalidate. ${fix}`);
  } else {
    exam.note("etag", "pass", "The ETag is stable.");
    const { status } = await get({ "if-none-match": etag });
    exam.expect(
      "not-modified",
      status === 304,
      "If-None-Match gets 304.",
      `If-None-Match with the current ETag gets ${status}, not 304.`,
    );
  }

  const { status: forPython } = await get({ "user-agent": "Python-urllib/3.13" });
  exam.expect(
    "user-agent",
    forPython === 200,
    "Python's urllib may fetch the card.",
    `Python's urllib gets ${forPython}. On Cloudflare, turn off Browser Integrity Check and Bot Fight Mode for this host.`,
    "warn",
  );

  const preflight = await exam.get(url, {
    method: "OPTIONS",
    headers: {
      origin: ORIGIN,
      "access-control-request-method": "GET",
      "access-control-request-headers": "a2a-version",
    },
  });
  const isOpen = (answer: Download): boolean =>
    answer.status < 300 && ["*", ORIGIN].includes(answer.headers.get("access-control-allow-origin") ?? "");
  const allowsHeader = /\*|a2a-version/i.test(preflight.headers.get("access-control-allow-headers") ?? "");
  exam.expect(
    "cors",
    isOpen(again) && isOpen(preflight) && allowsHeader,
    "A browser may fetch the card.",
    "A browser cannot fetch the card. Allow any origin, and the A2A-Version header in the preflight.",
    "warn",
  );
}
