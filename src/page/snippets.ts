import { SECOND } from "../base/time.ts";
import type { Step } from "./commands.ts";
import { button, code, disclosure, element, paragraph, section } from "./dom.ts";

/** `what` names the text for a screen reader, since every button says "Copy". */
function copyButton(source: HTMLElement, what: string): HTMLElement {
  const node = button("Copy", async () => {
    try {
      await navigator.clipboard.writeText(source.textContent ?? "");
      node.textContent = "Copied";
    } catch {
      // The browser may refuse the clipboard. The reader can then copy the selection.
      getSelection()?.selectAllChildren(source);
      node.textContent = "Selected";
    }
    setTimeout(() => node.replaceChildren("Copy"), 2 * SECOND);
  });
  return Object.assign(node, { ariaLabel: `Copy ${what}`, ariaLive: "polite" });
}

/** One value on a line, with a button that copies it. */
export function copyable(text: string, what: string): HTMLElement {
  const value = code(text);
  return element("div", "copyable", value, copyButton(value, what));
}

export function codeBlock(caption: string, text: string, what: string): HTMLElement {
  const pieces = text.split(/(\$[A-Z_]+\d*)/).map((piece, i) => (i % 2 ? element("mark", "", piece) : piece));
  const block = element("pre", "", element("code", "", ...pieces));
  return element(
    "div",
    "block",
    element("div", "", element("span", "", caption), copyButton(block, what)),
    block,
  );
}

function stepRow({ title, explanation, commands }: Step): HTMLElement {
  const blocks = Object.entries(commands).map(([tool, text], i) => {
    const block = codeBlock(tool, text, `the command: ${title}, ${tool}`);
    return i === 0 ? block : disclosure("", [`Or with ${tool} alone`], block);
  });
  const words = element("div", "", element("h3", "", title), ...explanation.map((text) => paragraph(text)));
  return element("div", "step", words, element("div", "", ...blocks));
}

export function quickStart(steps: readonly Step[]): HTMLElement {
  return section(
    "Quick start",
    "Commands to paste into a POSIX shell, such as bash or zsh. Each step says what it needs.",
    ...steps.map(stepRow),
  );
}
