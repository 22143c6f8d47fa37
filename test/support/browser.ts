import { chromium } from "playwright-core";
import { afterAll, onTestFinished } from "vitest";
import { needProgram } from "./scratch.ts";

/** Gives a function that opens a tab. One file's tests share a browser, and each has a profile of its own. */
export function sharedBrowser() {
  let launched;
  afterAll(async () => (await launched)?.close());
  return async (context, options = {}) => {
    const executablePath = needProgram(context, "chromium", "chromium-browser", "google-chrome");
    launched ??= chromium.launch({
      executablePath,
      args: ["--disable-background-networking", "--disable-component-update", "--disable-gpu"],
    });
    const profile = await (await launched).newContext(options);
    onTestFinished(() => profile.close());
    profile.setDefaultTimeout(15_000);
    return profile.newPage();
  };
}
