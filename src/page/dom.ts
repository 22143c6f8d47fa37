export type Child = Node | string | false | undefined;

/** Strings become text nodes, so nothing in a card can become markup. */
export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className: string,
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const node = document.createElement(tag);
  if (className) node.className = className;
  for (const child of children) if (child) node.append(child);
  return node;
}

export function paragraph(...children: Child[]): HTMLElement {
  return element("p", "", ...children);
}

export function quiet(...children: Child[]): HTMLElement {
  return element("p", "quiet", ...children);
}

export function code(text: string): HTMLElement {
  return element("code", "", text);
}

export function anchor(href: string, ...children: Child[]): HTMLElement {
  return Object.assign(element("a", "", ...children), { href, rel: "noopener noreferrer nofollow" });
}

/** A link if the URL is for the web, and plain text otherwise. */
export function link(url: string): HTMLElement {
  return /^https?:\/\//i.test(url) ? anchor(url, element("bdi", "", url)) : code(url);
}

export function list(className: string, items: readonly Child[]): HTMLElement {
  return element("ul", className, ...items.map((item) => item && element("li", "", item)));
}

export function badge(className: string, text: string): HTMLElement {
  return element("span", `badge ${className}`, text);
}

/** Names and their values. A row without a value is left out. */
export function facts(rows: Record<string, Child>): HTMLElement {
  const cells = Object.entries(rows).flatMap(([name, value]) =>
    value ? [element("dt", "", name), element("dd", "", value)] : [],
  );
  return element("dl", "", ...cells);
}

export function panel(title: Child, ...content: Child[]): HTMLElement {
  return element("div", "panel", element("h3", "", title), ...content);
}

/** The navigation links to each section by its id, which is made from its title. */
export function section(title: string, explanation: string, ...content: Child[]): HTMLElement {
  const node = element("section", "", element("h2", "", title), quiet(explanation), ...content);
  node.id = title.toLowerCase().replaceAll(" ", "-");
  return node;
}

export function disclosure(className: string, summary: Child[], ...content: Child[]): HTMLDetailsElement {
  return element("details", className, element("summary", "", ...summary), ...content);
}

export function button(label: string, onClick: () => void): HTMLButtonElement {
  return Object.assign(element("button", "", label), { type: "button", onclick: onClick });
}

/** A time in the reader's own zone, with the name of that zone. */
export function time(when: string | number | Date): HTMLElement {
  const date = new Date(when);
  const text = date.toLocaleString("en-GB", {
    year: "numeric",
    month: "short",
    day: "numeric",
    hour: "2-digit",
    minute: "2-digit",
    timeZoneName: "short",
  });
  return Object.assign(element("time", "", text), { dateTime: date.toISOString() });
}

/** The items, with `separator` between each two. */
export function joined(items: readonly Child[], separator: string): HTMLElement {
  return element("span", "", ...items.flatMap((item, i) => (i > 0 ? [separator, item] : [item])));
}
