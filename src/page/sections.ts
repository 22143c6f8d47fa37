// The sections that only restate the card.
import type { Card } from "../card/types.ts";
import type { ReceivedCard } from "../client/received.ts";
import { anchor, badge, code, disclosure, element, facts, link, list, panel, section } from "./dom.ts";
import { codeBlock, copyable } from "./snippets.ts";
import { chips, phrase, prose } from "./text.ts";

const CAPABILITIES = {
  streaming: "Streams its replies",
  pushNotifications: "Sends push notifications",
  extendedAgentCard: "Gives customers an extended card",
} as const;

export function introduction({
  name,
  description,
  version,
  provider,
  documentationUrl,
  iconUrl,
}: Card): HTMLElement[] {
  const linked = (url: string | undefined, label: Node | string): HTMLElement | undefined =>
    url && /^https?:\/\//i.test(url) ? anchor(url, label) : undefined;
  return [
    element("p", "kind", "A2A agent"),
    element("h1", "", prose(name)),
    prose(description, "lead"),
    list("about", [
      element("span", "", "Version ", phrase(version)),
      provider && element("span", "", "By ", linked(provider.url, phrase(provider.organization))),
      linked(documentationUrl, "Documentation"),
      linked(iconUrl, "Icon"),
    ]),
  ];
}

export function connection(card: Card): HTMLElement {
  const abilities = Object.entries(CAPABILITIES).flatMap(([name, label]) =>
    card.capabilities[name as keyof typeof CAPABILITIES] ? label : [],
  );
  const interfaces = card.supportedInterfaces.map(({ url, protocolBinding, protocolVersion, tenant }) =>
    element(
      "li",
      "",
      chips([protocolBinding, `A2A ${protocolVersion}`, ...(tenant ? [`tenant: ${tenant}`] : [])]),
      copyable(url, "the address"),
    ),
  );
  return section(
    "Connection",
    "Where to send messages. Use the first address whose protocol your client speaks.",
    element("ol", "rows", ...interfaces),
    facts({
      Takes: chips(card.defaultInputModes),
      Returns: chips(card.defaultOutputModes),
      Features: abilities.length > 0 && chips(abilities),
    }),
  );
}

/** One section, or none if the card has no extension. */
export function extensions({ capabilities }: Card): HTMLElement[] {
  const panels = (capabilities.extensions ?? []).map(({ uri, description, required, params }) =>
    panel(
      element("span", "", link(uri), " ", required ? badge("unsure", "Required") : badge("", "Optional")),
      description && prose(description),
      params && element("pre", "", code(JSON.stringify(params, null, 2))),
    ),
  );
  const explanation =
    "Additions to A2A that this agent understands. Your client must support the required ones.";
  return panels.length > 0 ? [section("Extensions", explanation, ...panels)] : [];
}

export function rawCard({ text }: ReceivedCard): HTMLElement {
  return section(
    "JSON",
    "The card as a client gets it. One key may sign it more than once, because the A2A SDKs disagree on which bytes a signature covers.",
    disclosure(
      "",
      ["Show the whole card"],
      codeBlock("JSON", JSON.stringify(JSON.parse(text), null, 2), "the card"),
    ),
  );
}
