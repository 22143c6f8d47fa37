import { chromium } from "playwright-core";
import { expect, onTestFinished, test } from "vitest";
import { ORIGIN, tenantSettings } from "./support/cards.ts";
import { needProgram } from "./support/scratch.ts";
import { CARD, Site } from "./support/site.ts";

async function openPage(context, options = {}) {
  const executablePath = needProgram(context, "chromium", "chromium-browser", "google-chrome");
  const browser = await chromium.launch({
    executablePath,
    args: ["--disable-background-networking", "--disable-component-update"],
  });
  onTestFinished(() => browser.close());
  return (await browser.newContext(options)).newPage();
}

const MARKUP = `</title></script><img src=x onerror="window.pwned=1"><script>window.pwned=1</script>"'`;
function hostileCard(url) {
  const text = (n = "") => `${MARKUP}${n}${"w".repeat(80)}`;
  const scheme = text("s");
  const requirements = [{ schemes: { [scheme]: { list: [text()] } } }];
  return {
    name: text(),
    description: text(),
    version: text(),
    provider: { organization: text(), url },
    documentationUrl: url,
    iconUrl: url,
    supportedInterfaces: [{ url, protocolBinding: text(), protocolVersion: "1.0", tenant: text() }],
    capabilities: {
      extensions: [{ uri: "javascript:window.pwned=1", description: text(), params: { [text()]: text() } }],
    },
    securitySchemes: {
      [scheme]: {
        oauth2SecurityScheme: {
          description: text(),
          flows: {
            authorizationCode: { authorizationUrl: url, tokenUrl: url, scopes: { [text()]: text() } },
          },
        },
      },
      key: { apiKeySecurityScheme: { location: "query", name: text() } },
      http: { httpAuthSecurityScheme: { scheme: text(), bearerFormat: text() } },
      id: { openIdConnectSecurityScheme: { openIdConnectUrl: url } },
    },
    securityRequirements: requirements,
    defaultInputModes: [text()],
    defaultOutputModes: [text()],
    skills: [
      {
        id: text(),
        name: text(),
        description: text(),
        tags: [text()],
        examples: [text()],
        inputModes: [text()],
        securityRequirements: requirements,
      },
    ],
  };
}

test("the page verifies the card in the browser, explains it, and loads nothing from elsewhere", async (context) => {
  const page = await openPage(context, { colorScheme: "dark" });
  const site = await Site.start(tenantSettings({ url: `${ORIGIN}/agent` }));
  const [origins, errors] = [new Set(), []];
  page
    .on("request", (request) => origins.add(new URL(request.url()).origin))
    .on("console", (message) => errors.push(message.text()));
  const response = await page.goto(site.url);
  expect(response.headers()["content-security-policy"]).toMatch(
    /^default-src 'none'; script-src 'sha256-[^' ]+';/,
  );
  expect(await page.getByRole("status").textContent()).toMatch(/^Signature verified in this browser/);
  expect(await page.locator("h2").allTextContents()).toEqual([
    "Identity",
    "Connection",
    "Skills",
    "Access",
    "Extensions",
    "Keys",
    "JSON",
  ]);
  expect([await page.locator(".timeline li").count(), [...origins], errors]).toEqual([
    2,
    [new URL(site.url).origin],
    [],
  ]);
  expect(await page.evaluate("getComputedStyle(document.body).backgroundColor")).toBe("rgb(20, 23, 27)");
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  expect(await page.locator("details pre").isVisible()).toBe(true);
});

test("markup and javascript: URLs in every field stay text, and fit a phone", async (context) => {
  // Without the CSP, so that this tests the page's own escaping.
  const page = await openPage(context, { viewport: { width: 360, height: 740 }, bypassCSP: true });
  const site = await Site.start({ url: ORIGIN, card: hostileCard(`${ORIGIN}/'"onclick=window.pwned=1`) });
  await site.admin("POST", "/keys/revoke-all", { reason: MARKUP });
  const expectInert = async (verdict) => {
    await page.goto(`${site.url}/.well-known/agent-card.html`);
    expect(await page.getByRole("status").textContent()).toMatch(verdict);
    expect(await page.locator("h1").textContent()).toContain(MARKUP);
    const facts =
      "[window.pwned, document.images.length, document.scripts.length, document.documentElement.scrollWidth, [...document.links].every((a) => a.protocol.startsWith('http'))]";
    expect(await page.evaluate(facts)).toEqual([undefined, 0, 1, 360, true]);
  };
  await expectInert(/^Signature verified/);
  // The build refuses such URLs, so only a tampered card can bring them.
  const { signatures } = await site.card();
  await page.route(`**${CARD}`, (route) =>
    route.fulfill({ json: { ...hostileCard("javascript:window.pwned=1"), signatures } }),
  );
  await expectInert(/^Not verified/);
});
