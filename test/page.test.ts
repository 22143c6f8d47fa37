import { existsSync } from "node:fs";
import { join } from "node:path";
import axe from "axe-core";
import { expect, test } from "vitest";
import { userBuilder } from "../src/agent/index.ts";
import { DAY, MINUTE } from "../src/base/time.ts";
import { EVERY_INTERFACE, sdkAgent } from "./support/agent.ts";
import { sharedBrowser } from "./support/browser.ts";
import {
  agentCard,
  apiKeyScheme,
  card,
  fleetSettings,
  gatedSettings,
  httpScheme,
  ORIGIN,
  skill,
  tenantSettings,
} from "./support/cards.ts";
import { run } from "./support/cli.ts";
import { longTest } from "./support/effort.ts";
import { listen } from "./support/http.ts";
import { startTrust } from "./support/pinning.ts";
import { folder, installedFolder } from "./support/scratch.ts";
import { CARD, JWKS, keyOf, Site } from "./support/site.ts";

const PAGE = "/.well-known/agent-card.html";
const HISTORY = "/.well-known/agent-card-keys.json";
const PHONE = { width: 360, height: 740 };
const openTab = sharedBrowser();

/** Waits for the page's verdict, and gives its text. */
async function verdictOf(page) {
  await page.locator("#keys").waitFor();
  return page.getByRole("status").innerText();
}

async function visit(page, url) {
  await page.goto(url);
  return verdictOf(page);
}

async function violationsOn(page) {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate("axe.run()");
  return violations.map(({ id, nodes }) => `${id}: ${nodes[0].html}`);
}

/** Clicks a snippet's button, and runs what is then in the clipboard. */
async function copyAndRun(page, name, options) {
  await page.locator(".step details").evaluate((folded) => folded.toggleAttribute("open", true));
  await page.getByRole("button", { name: `Copy the command: ${name}` }).click();
  const command = await page.evaluate("navigator.clipboard.readText()");
  return run("sh", ["-e", "-c", command], options);
}
const CLIPBOARD = { permissions: ["clipboard-read", "clipboard-write"] };

test("the page verifies the card, links to the raw documents, and loads nothing from elsewhere", async (context) => {
  const page = await openTab(context);
  const site = await Site.start(tenantSettings({ url: `${ORIGIN}/agent`, paths: { jwks: "/keys.json" } }));
  const origins = new Set();
  const logged = [];
  page.on("request", (request) => origins.add(new URL(request.url()).origin));
  page.on("console", (message) => logged.push(message.text()));
  const response = await page.goto(site.url);
  expect(response.headers()["content-security-policy"]).toMatch(
    /^default-src 'none'; script-src 'sha256-[^' ]+';/,
  );
  const { keys } = (await site.fetch("/agent/keys.json")).json;
  const verdict = await verdictOf(page);
  expect(verdict).toMatch(/^Signature verified in this browser/);
  expect(verdict, "the whole id of the signing key").toContain(keys[0].kid);
  const links = await page.locator(".documents a").evaluateAll((all) => all.map(({ href }) => href));
  expect(links).toEqual([CARD, "/keys.json", HISTORY].map((path) => site.url + path));
  expect([...origins]).toEqual([new URL(site.url).origin]);
  expect(logged).toEqual([]);
});

longTest(
  "every command runs as it is copied: fetch, verify, pin, get the extended card and send a message",
  async (context) => {
    const page = await openTab(context, CLIPBOARD);
    let site;
    const callers = (request) => userBuilder({ url: site.url })(request);
    const agent = await listen(sdkAgent(card(), { userBuilder: callers }).app);
    site = await Site.start(gatedSettings(agent.url));
    const options = { cwd: installedFolder(), env: { API_KEY: keyOf("acme"), XDG_CACHE_HOME: folder() } };
    const outputOf = async (name) => {
      const { code, all, stdout } = await copyAndRun(page, name, options);
      expect(code, `${name}: ${all}`).toBe(0);
      return stdout;
    };
    await visit(page, site.url + PAGE);
    expect(JSON.parse(await outputOf("Fetch the card"))).toEqual(await site.card());
    expect(await outputOf("Verify it, cardseal")).toMatch(/^Verified: Test agent/);
    expect(await outputOf("Verify it, Node.js")).toBe(`Verified: ${site.url}\n`);
    expect(await outputOf("Pin the keys")).toContain("you pinned it");
    expect(await outputOf("Get your extended card")).toContain("for-acme");
    expect(await outputOf("Send a message")).toContain("echo: Do public, for acme");

    await startTrust(site);
    await visit(page, site.url + PAGE);
    expect(await outputOf("Pin the keys")).toContain("it follows from your pinned root");
  },
);

longTest.for(["EdDSA", "RS256"])(
  "the Node.js command verifies %s, and refuses a card that was altered on its way",
  async (algorithm, context) => {
    const page = await openTab(context, CLIPBOARD);
    const site = await Site.start(tenantSettings({ keys: { algorithm } }));
    await visit(page, site.url);
    expect((await copyAndRun(page, "Verify it, Node.js")).stdout).toMatch(/^Verified/);
    const tamper = `const real = fetch; globalThis.fetch = async (...all) => new Response((await (await real(...all)).text()).replace("Test", "Evil"));`;
    const env = { NODE_OPTIONS: `--require ${join(folder({ "tamper.cjs": tamper }), "tamper.cjs")}` };
    expect((await copyAndRun(page, "Verify it, Node.js", { env })).stderr).toContain("no valid signature");
  },
);

const AWKWARD = 'It\'s $(touch pwned) `touch pwned` "$HOME" \\ \n END \u001b[201~ \u202e 日本語';
longTest.for([
  [EVERY_INTERFACE[1], apiKeyScheme("query", "api key"), "API_KEY"],
  [EVERY_INTERFACE[2], apiKeyScheme("cookie", "key"), "API_KEY"],
  [EVERY_INTERFACE[3], httpScheme("Bearer"), "TOKEN"],
  [{ ...EVERY_INTERFACE[1], tenant: "eu" }, httpScheme("Basic"), "CREDENTIALS"],
])(
  "the message command fits %j and its credential, and the example in it stays text",
  async ([entry, key, variable], context) => {
    const page = await openTab(context, CLIPBOARD);
    const capabilities = { extensions: [{ uri: "urn:test:v1", required: true }] };
    const changes = {
      supportedInterfaces: [entry],
      capabilities,
      securitySchemes: { key },
      skills: [skill("public", { examples: [AWKWARD] })],
    };
    const agent = await listen(sdkAgent(card({ supportedInterfaces: EVERY_INTERFACE, capabilities })).app);
    const site = await Site.start(gatedSettings(agent.url, { card: changes }));
    await visit(page, site.url + PAGE);
    expect(await page.locator(".step").last().innerText()).toContain(`First set ${variable} to`);
    const cwd = folder();
    const env = { [variable]: (variable === "CREDENTIALS" ? "acme:" : "") + keyOf("acme") };
    const { stdout, all } = await copyAndRun(page, "Send a message", { cwd, env });
    expect(stdout, all).toContain(JSON.stringify(`echo: ${AWKWARD}`));
    expect(existsSync(join(cwd, "pwned"))).toBe(false);
  },
);

test("the message command is one call, with each credential that the card and its first skill need", async (context) => {
  const page = await openTab(context, CLIPBOARD);
  const calls = [];
  const { url: upstream } = await listen(({ url, headers }, response) => {
    calls.push([url, headers["x-app"], headers["x-secret"], headers.authorization]);
    response.end();
  });
  const site = await Site.start({
    url: ORIGIN,
    upstream,
    card: card({
      supportedInterfaces: [{ ...EVERY_INTERFACE[1], url: `${ORIGIN}/rest?n=[1-3]` }],
      securitySchemes: {
        app: apiKeyScheme("header", "X-App"),
        secret: apiKeyScheme("header", "X-Secret"),
        user: httpScheme("Bearer"),
      },
      securityRequirements: [{ schemes: { app: {}, secret: {} } }],
      skills: [skill("one", { securityRequirements: [{ schemes: { user: {} } }] })],
    }),
  });
  await visit(page, site.url + PAGE);
  await copyAndRun(page, "Send a message", { env: { API_KEY_1: "a", API_KEY_2: "b", TOKEN: "c" } });
  expect(calls.filter(([url]) => url.startsWith("/rest"))).toEqual([
    ["/rest/message:send?n=[1-3]", "a", "b", "Bearer c"],
  ]);
});

test("what could not be fetched is said within 5 s, in words for people", async (context) => {
  const page = await openTab(context);
  const site = await Site.start();
  await page.route(`**${HISTORY}`, (route) => route.fulfill({ status: 503, body: "" }));
  expect(await visit(page, site.url)).toMatch(/^Signature verified/);
  expect(await page.locator("#keys").innerText()).toContain(
    "The key history could not be fetched: the server answered with error 503.",
  );

  await page.route(`**${CARD}`, () => {});
  // The page's clock stands still but for the 5 s below, so a busy machine cannot change the result.
  await page.clock.install({ time: Date.now() - MINUTE });
  await page.clock.pauseAt(Date.now());
  await Promise.all([page.waitForRequest(`**${CARD}`), page.goto(site.url)]);
  expect(await page.getByRole("status").innerText(), "the page does not look finished").toMatch(/^Checking/);
  await page.clock.runFor(5000);
  await page.getByText("Could not fetch the card.").waitFor();
  await page.clock.resume();
  expect(await verdictOf(page)).toContain("the server did not answer within 4 seconds");
  expect(await violationsOn(page)).toEqual([]);

  await page.unroute(`**${CARD}`);
  await page.getByRole("button", { name: "Check again" }).click();
  await page.getByText("Signature verified").waitFor();
});

test("a check that cannot be made is not called a forgery, and offers no command that sends a credential", async (context) => {
  const page = await openTab(context);
  const site = await Site.start();
  const steps = () => page.locator(".step h3").allTextContents();
  const WITHOUT_CREDENTIAL = ["Fetch the card", "Verify it", "Pin the keys"];
  expect(await visit(page, site.url.replace("127.0.0.1", "localhost"))).toMatch(
    /^Could not check the signature.*not the agent's own address/s,
  );
  expect(await steps()).toEqual(WITHOUT_CREDENTIAL);
  await page.getByRole("status").getByRole("link").click();
  await page.getByText("Signature verified").waitFor();

  for (const [breakIt, reason] of [
    [(route) => route.abort(), "could not be reached"],
    [(route) => route.fulfill({ status: 404, body: "" }), "error 404"],
    [(route) => route.fulfill({ body: "<html>Sign in" }), "not that document"],
  ]) {
    await page.route(`**${JWKS}`, breakIt, { times: 1 });
    expect(await visit(page, site.url)).toMatch(
      new RegExp(`^Could not check the signature.*keys could not be fetched.*${reason}.*Check again`, "s"),
    );
    expect(await steps()).toEqual(WITHOUT_CREDENTIAL);
  }

  const forged = { ...(await site.card()), name: "Forged" };
  await page.route(`**${CARD}`, (route) => route.fulfill({ json: forged }));
  expect(await visit(page, site.url)).toMatch(/^Not verified. Do not rely on this card/);
  expect(await page.locator("h2").allTextContents()).toEqual(["Quick start", "Keys", "JSON"]);
  expect(await steps()).toEqual(WITHOUT_CREDENTIAL);
  expect(await violationsOn(page)).toEqual([]);
});

test("a tab that is left open notices the expiry, and then checks the current card", async (context) => {
  const page = await openTab(context);
  const site = await Site.start();
  await page.clock.install();
  await visit(page, site.url);
  const validUntil = () => page.getByRole("status").locator("time").getAttribute("datetime");
  const first = Date.parse(await validUntil());
  await page.clock.setSystemTime(first + MINUTE);
  await page.getByText("Not verified").waitFor();
  expect(await verdictOf(page)).toContain("The signature expired at");

  await page.clock.setSystemTime(Date.now());
  await visit(page, site.url);
  await site.advance(8 * DAY);
  await page.clock.setSystemTime(site.now);
  await expect.poll(async () => Date.parse(await validUntil())).toBeGreaterThan(first);
  expect(await verdictOf(page)).toMatch(/^Signature verified/);
});

test("after a rotation both signers are named, with the true dates in the reader's zone and a legend", async (context) => {
  const page = await openTab(context, { timezoneId: "Asia/Tokyo" });
  const site = await Site.start();
  await site.admin("POST", "/keys/rotate");
  const [old, active, next] = await site.keys();
  const verdict = await visit(page, site.url);
  expect(verdict).toMatch(
    new RegExp(`2 keys.*${old.kid}.*${active.kid}.*The signature is valid until .* GMT\\+9`, "s"),
  );
  expect(verdict).not.toContain(next.kid);
  const rowOf = ({ kid }) => page.locator(".key", { hasText: kid });
  expect(await rowOf(old).locator(".badge").allTextContents()).toEqual([
    "retiring",
    "ES256",
    "Signed this card",
  ]);
  expect(await rowOf(next).locator(".badge").allTextContents()).toEqual(["next", "ES256"]);
  const times = await rowOf(active)
    .locator("time")
    .evaluateAll((all) => all.map(({ dateTime }) => dateTime));
  expect(times).toEqual([active.createdAt, active.activatedAt]);
  const inTokyo = new Date(Date.parse(active.activatedAt) + 9 * 60 * MINUTE).toISOString().slice(11, 16);
  expect(await rowOf(active).locator("time").last().innerText()).toContain(`${inTokyo} GMT+9`);
  expect(await page.locator(".legend .badge").allTextContents()).toEqual([
    "next",
    "active",
    "retiring",
    "retired",
    "revoked",
  ]);
});

longTest(
  "every key can be reached, even a revoked one that is too old for the history to list",
  async (context) => {
    const page = await openTab(context);
    const site = await Site.start();
    const [oldest] = await site.keys();
    const revokeAll = async (times, reason) => {
      for (let i = 0; i < times; i++) await site.admin("POST", "/keys/revoke-all", { reason });
    };
    await revokeAll(1, "the first leak");
    await revokeAll(7, "another leak");
    await visit(page, site.url);
    await page.getByText("Earlier keys: 16, of which 16 revoked").click();
    expect(await page.locator(".key:visible").count()).toBe(18);
    const row = page.locator(".key", { hasText: oldest.kid });
    expect(await row.innerText()).toMatch(/revoked.*Revoked.*the first leak/s);

    await revokeAll(100, "another leak");
    await visit(page, site.url);
    await page.getByText("Earlier keys: 200 or more").click();
    expect(await row.count()).toBe(0);
    await page.getByLabel("Find a key by its id").fill(oldest.kid);
    expect(await row.innerText()).toContain("the first leak");
    await page.getByLabel("Find a key by its id").fill("x".repeat(43));
    await page.getByText("This agent has never had a key with that id.").waitFor();
  },
);

test("with 200 skills, connection and access come first, and each skill has an anchor and can be filtered for", async (context) => {
  const page = await openTab(context);
  const skills = Array.from({ length: 200 }, (_, i) =>
    skill(`job ${i}/é`, i === 77 ? { tags: ["Crème"] } : {}),
  );
  const site = await Site.start(tenantSettings({ card: { skills } }));
  await visit(page, site.url);
  const sections = ["Connection", "Access", "Quick start", "Skills", "Keys", "JSON"];
  expect(await page.locator("h2").allTextContents()).toEqual(sections);
  expect(await page.getByRole("navigation").getByRole("link").allTextContents()).toEqual(sections);
  expect((await page.locator("#access").boundingBox()).y, "Access starts within 800 px").toBeLessThan(800);

  await page.getByLabel("Filter the skills").fill("creme JOB");
  expect(await page.locator(".skill:visible h3").allTextContents()).toEqual(["Skill job 77/é"]);
  await page.getByText("1 of 200 skills").waitFor();
  const address = await page.locator(".skill:visible a").evaluate(({ href }) => href);
  await page.goto("about:blank");
  await visit(page, address);
  const description = await page
    .locator("#skills")
    .getByText("Does the job called job 77/é,")
    .last()
    .boundingBox();
  expect(description.y).toBeGreaterThan(0);
  expect(description.y).toBeLessThan(200);
});

test("each text has its own direction, and keeps its lines", async (context) => {
  const page = await openTab(context);
  const lines = [
    "API للبحث عن أسعار الشحن اليوم!",
    "שלח בקשה אל FreightDesk עוד היום.",
    "",
    "Ask for שלום in English.",
  ];
  const site = await Site.start(tenantSettings({ card: { description: lines.join("\n") } }));
  await visit(page, site.url);
  const drawn = await page.locator(".lead > span").evaluateAll((all) =>
    all.map((line) => {
      const boxOf = (offset) => {
        const range = new Range();
        range.setStart(line.firstChild, offset);
        range.setEnd(line.firstChild, offset + 1);
        return range.getBoundingClientRect();
      };
      const { length } = line.textContent.trim();
      return { top: line.offsetTop, runsLeftwards: length > 0 && boxOf(length - 1).x < boxOf(0).x };
    }),
  );
  expect(drawn.map(({ runsLeftwards }) => runsLeftwards)).toEqual([true, true, false, false]);
  expect(new Set(drawn.map(({ top }) => top)).size).toBe(4);
});

const LOGIN = "https://login.cardseal.dev";
const CODE_FLOW = {
  authorizationUrl: `${LOGIN}/authorize`,
  tokenUrl: `${LOGIN}/token`,
  refreshUrl: `${LOGIN}/refresh`,
  pkceRequired: true,
  scopes: { "orders:write": "Place and cancel orders" },
};
const OAUTH_SKILL = {
  securitySchemes: {
    oauth: {
      oauth2SecurityScheme: {
        flows: { authorizationCode: CODE_FLOW },
        oauth2MetadataUrl: `${LOGIN}/metadata`,
      },
    },
  },
  skills: [skill("order", { securityRequirements: [{ schemes: { oauth: { list: ["orders:write"] } } }] })],
};

test("a card whose only skill needs OAuth says so, with its scopes, PKCE and the provider's URLs", async (context) => {
  const page = await openTab(context);
  const site = await Site.start({ url: ORIGIN, card: card(OAUTH_SKILL) });
  await visit(page, site.url);
  const text = await page.locator("#access").innerText();
  expect(text).not.toContain("no credential");
  expect(text).toContain("Skill order needs oauth with the scope orders:write.");
  expect(text).toMatch(/PKCE\s+Required/);
  expect(text).toMatch(/orders:write\s+Place and cancel orders/);
  for (const path of ["authorize", "token", "refresh", "metadata"])
    expect(text).toContain(`${LOGIN}/${path}`);
  expect(await page.locator(".step").last().innerText()).toContain("Authorization: Bearer $TOKEN");
});

test("a site's index lists its public agents, and searches their skills", async (context) => {
  const page = await openTab(context);
  const skills = [skill("invoice"), skill("dispute", { description: "Opens a chargeback for one payment." })];
  const site = await Site.start(
    fleetSettings({ agents: { billing: { card: agentCard("billing", undefined, { skills }) } } }),
  );
  const html = await (await page.goto(site.url)).text();
  expect(html).not.toMatch(/payroll|for-acme/);
  expect(await page.locator("h2").allTextContents()).toEqual(["The billing desk", "The support desk"]);
  await page.getByLabel("Search the agents").fill("billing chargeback");
  expect(await page.locator(".tiles a").allTextContents()).toEqual(["The billing desk", "Skill dispute"]);
  await page.getByRole("link", { name: "Skill dispute" }).click();
  expect(await verdictOf(page)).toMatch(/^Signature verified/);
  expect(page.url()).toBe(`${site.url}/billing${PAGE}#skill-dispute`);
  await page.getByRole("link", { name: "All agents" }).click();
  await page.getByText("2 agents").waitFor();
});

test("both pages pass axe-core, in light and dark, on a desktop and on a phone", async (context) => {
  const page = await openTab(context);
  const extensions = [{ uri: "https://cardseal.dev/ext/v1", required: true, params: { region: "eu" } }];
  const skills = [...OAUTH_SKILL.skills, ...Array.from({ length: 7 }, (_, i) => skill(`s${i}`))];
  const billing = {
    card: agentCard("billing", undefined, { ...OAUTH_SKILL, skills, capabilities: { extensions } }),
  };
  const site = await Site.start(fleetSettings({ agents: { billing } }));
  await site.admin("POST", "/keys/revoke-all");
  await site.admin("POST", "/keys/rotate?force=true");
  for (const path of ["/", "/billing/"]) {
    await page.goto(site.url + path);
    if (path !== "/") await verdictOf(page);
    await page.locator("details").evaluateAll((all) => all.map((each) => each.toggleAttribute("open", true)));
    for (const [colorScheme, viewport] of [
      ["light", { width: 1280, height: 720 }],
      ["dark", PHONE],
    ]) {
      await page.emulateMedia({ colorScheme });
      await page.setViewportSize(viewport);
      expect(await violationsOn(page), `${path} in ${colorScheme}`).toEqual([]);
      expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(viewport.width);
    }
    expect(await page.evaluate("getComputedStyle(document.body).backgroundColor")).toBe("rgb(15, 18, 24)");
  }
});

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

test("markup and javascript: URLs in every field stay text, and fit a phone", async (context) => {
  // Without the CSP, so that this tests the page's own escaping.
  const page = await openTab(context, { viewport: PHONE, bypassCSP: true });
  const site = await Site.start({
    url: ORIGIN,
    agents: { a: { card: hostileCard(`${ORIGIN}/a/'"onclick=window.pwned=1`) } },
  });
  await site.admin("POST", "/keys/revoke-all", { reason: MARKUP });
  const expectInert = async () => {
    expect(await page.locator("h1").textContent()).toContain(MARKUP);
    await page.locator("details").evaluateAll((all) => all.map((each) => each.toggleAttribute("open", true)));
    const facts = await page.evaluate(() => ({
      pwned: window.pwned,
      images: document.images.length,
      scripts: document.scripts.length,
      width: document.documentElement.scrollWidth,
      protocols: [...new Set([...document.links].map(({ protocol }) => protocol))].filter(
        (each) => !each.startsWith("http"),
      ),
    }));
    expect(facts).toEqual({ pwned: undefined, images: 0, scripts: 2, width: PHONE.width, protocols: [] });
  };
  await page.goto(site.url);
  await expectInert();
  expect(await visit(page, `${site.url}/a/`)).toMatch(/^Signature verified/);
  await expectInert();
  // The build refuses such URLs, so only a tampered card can bring them. It is drawn while the keys cannot be fetched.
  await page.route(`**${JWKS}`, (route) => route.abort());
  await page.route(`**${CARD}`, (route) => route.fulfill({ json: hostileCard("javascript:window.pwned=1") }));
  expect(await visit(page, `${site.url}/a/`)).toMatch(/^Could not check/);
  await expectInert();
  await page.route(`**${CARD}`, (route) => route.fulfill({ json: { name: 7, skills: "none" } }));
  expect(await visit(page, `${site.url}/a/`), "a card of the wrong shape").toMatch(/^Could not check/);
  await expectInert();
});
