import { Command, InvalidArgumentError } from "commander";

/** A command's code is loaded only when it runs, which keeps every start quick. */
function lazy<Module, Name extends keyof Module>(
  load: () => Promise<Module>,
  name: Name,
): (...args: unknown[]) => Promise<void> {
  return async (...args) => ((await load())[name] as (...args: unknown[]) => Promise<void>)(...args);
}

/** Adds a command. `example` is what follows the command's own name in the example of its help. */
function define(parent: Command, usage: string, description: string, example = ""): Command {
  const command = parent.command(usage).description(description).option("--json", "print the result as JSON");
  const words = [parent.parent?.name(), parent.name(), command.name(), example].filter(Boolean);
  return command.addHelpText("after", `\nExample:\n  ${words.join(" ")}`);
}

const withConfig: typeof define = (...definition) =>
  define(...definition)
    .option("--config <file>", "the config file (default: cardseal.yaml)")
    .option("--env <name>", "use this environment of the config");

const admin: typeof define = (...definition) =>
  withConfig(...definition)
    .option("--url <url>", "the Worker's address (default: the config's url)")
    .addHelpText(
      "after",
      "\nThe admin token comes from CARDSEAL_ADMIN_TOKEN. For `cardseal dev`, it comes from keys/dev.json.",
    );

const destructive: typeof define = (...definition) =>
  admin(...definition).option("--yes", "do not ask for confirmation");

/** Adds a command that only holds others. */
function group(program: Command, name: string, description: string, example = "list"): Command {
  return program
    .command(name)
    .description(description)
    .addHelpText("after", `\nExample:\n  cardseal ${name} ${example}`);
}

function between(least: number, most: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from ${least} to ${most}.`);
  };
}

const collect = (value: string, earlier: string[] = []): string[] => [...earlier, value];

const HEADER = [
  "--header <'K: V'>",
  "a credential, for a card that needs one; may be repeated",
  collect,
] as const;

const AGENT = ["--agent <name>", "the agent, if the config has several"] as const;
const SECRET_ON_STDIN =
  "This command reads the credential from stdin, so that it stays out of your shell's history. Add --help for an example.";

function defineProject(program: Command): void {
  define(
    program,
    "init",
    "start a project, or add an agent to one",
    "--card ./card.json --url https://agent.example.com",
  )
    .argument("[dir]", "where to write it", ".")
    .option("--card <file|url>", "start from a card file or a live agent")
    .option("--agent <name>", "put the agent under agents, at /NAME of the site; in a project, add it")
    .option("--private", "with --agent: only the tenants that name it may see it or use it")
    .option("--url <url>", "the agent's public address; with --agent in a new project, the site's")
    .option(
      "--upstream <origin|route|none>",
      "where to forward calls, or none to run beside the agent (default: route)",
    )
    .option("--custom-domain", "for a new host: let the deploy write its DNS record (default: a route)")
    .action(lazy(() => import("./commands/init.ts"), "init"));
  withConfig(program, "dev", "run the Worker on this machine", "--port 9000")
    .option("--port <n>", "the port; 0 picks a free one", between(0, 65535), 8787)
    .option("--upstream <[name=]url>", "forward to an agent that runs here; may be repeated", collect)
    .option("--state <dir>", "where to keep its store (default: .cardseal/state)")
    .action(lazy(() => import("./commands/dev.ts"), "dev"));
  withConfig(
    program,
    "build",
    "compile the config; wrangler runs this at each deploy",
    "--env staging",
  ).action(lazy(() => import("./commands/build.ts"), "build"));
  withConfig(
    program,
    "secrets",
    "make the admin token and the master key for the first deploy",
    "--env staging",
  ).action(lazy(() => import("./commands/secrets.ts"), "secrets"));
}

function defineCards(program: Command): void {
  withConfig(
    program,
    "check [file]",
    "find the faults in a config, a card or a tenant file",
    "agent-card.json",
  )
    .option(
      "--live",
      "also say what a deploy would change for the public card and for each tenant (needs an admin token)",
    )
    .option("--strict", "fail on warnings too")
    .option("--tenants", "the file holds tenants (default: if it is named tenants.*, *.jsonl or *.csv)")
    .option("--url <url>", "the Worker's address, for --live")
    .action(lazy(() => import("./commands/check.ts"), "check"));
  withConfig(
    program,
    "pull [agent]",
    "update a card's file from the running agent",
    "billing --from https://billing-origin.example.com",
  )
    .requiredOption("--from <url>", "where the agent itself runs")
    .option("--check", "write nothing, and fail if the two differ")
    .option(...AGENT)
    .option(...HEADER)
    .action(lazy(() => import("./commands/pull.ts"), "pull"));
  define(
    program,
    "import <file|url>",
    "convert a card of any A2A version to v1.0 JSON",
    "old-card.json > agent-card.json",
  )
    .option(...HEADER)
    .action(lazy(() => import("./commands/import.ts"), "importCard"));
  define(
    program,
    "diff <old> <new>",
    "compare two cards, and find breaking changes",
    "https://agent.example.com agent-card.json",
  )
    .option(...HEADER)
    .action(lazy(() => import("./commands/diff.ts"), "diff"));
}

function defineVerifying(program: Command): void {
  const trusting: typeof define = (...definition) =>
    define(...definition)
      .option("--root <file>", "the site's pinned root, such as 1.root.json")
      .option("--site <url>", "with --root: the site's URL, if it has moved since that root")
      .option("--jwks <file|url>", "pinned keys, or the one key set to trust")
      .option("--tenant <id>", "expect this tenant's extended card")
      .option(...HEADER);
  trusting(
    program,
    "verify [url|file]",
    "verify the signature of a card or a receipt",
    `https://agent.example.com --tenant acme --header "X-API-Key: $KEY"`,
  )
    .option("--receipt <file>", "write a receipt, which `verify FILE` checks again later")
    .option("--as <url>", "the agent whose card this must be, for a preview host or a file")
    .option("--allow-partial", "accept a signature that leaves out security or interface fields")
    .action(lazy(() => import("./commands/verify.ts"), "verify"));
  trusting(
    program,
    "doctor <url>",
    "check that a live agent does what its card says",
    `https://agent.example.com --send "Hello"`,
  )
    .option("--send <text>", "send this as a real message, up to three times")
    .option("--origin <url>", "where the agent itself runs, to check whether callers can go round the Worker")
    .option("--trust-origin <origin>", "also send the credentials to this origin; may be repeated", collect)
    .action(lazy(() => import("./commands/doctor.ts"), "doctor"));
}

function defineKeys(program: Command): void {
  const keys = group(program, "keys", "list, rotate, revoke or pin the signing keys");
  const load = (): Promise<typeof import("./commands/keys.ts")> => import("./commands/keys.ts");
  admin(keys, "list", "list the signing keys, on a timeline", "--url http://127.0.0.1:8787").action(
    lazy(load, "list"),
  );
  destructive(keys, "rotate", "make the next key the active one")
    .option("--force", "rotate even if verifiers may not have the next key yet")
    .action(lazy(load, "rotate"));
  destructive(keys, "revoke [kid]", "withdraw a key for good", `--all --reason "master key leaked"`)
    .option("--all", "replace every published key")
    .option("--reason <text>", "the reason, which the public key history shows")
    // One kid in 64 starts with a hyphen, and must not be refused as an unknown option.
    .allowUnknownOption()
    .action(lazy(load, "revoke"));
  admin(keys, "pin", "save the public keys under keys/, for a customer to pin").action(lazy(load, "pin"));
}

function defineTrust(program: Command): void {
  const trust = group(
    program,
    "trust",
    "make and renew the root of trust that customers pin",
    "init --root-key keys/root.key",
  );
  const load = (): Promise<typeof import("./commands/trust.ts")> => import("./commands/trust.ts");
  const signing: typeof define = (...definition) =>
    destructive(...definition)
      .requiredOption(
        "--root-key <file>",
        "a root key, which is made if it is absent; may be repeated",
        collect,
      )
      .addHelpText("after", "The passphrase comes from CARDSEAL_ROOT_PASSPHRASE, or from a prompt.");
  signing(trust, "init", "make and publish the first root", "--root-key keys/root.key")
    .option("--replace", "start over, if every root key is lost (needs CARDSEAL_MASTER_KEY)")
    .action(lazy(load, "init"));
  signing(trust, "renew", "make and publish the next root, valid for a year", "--root-key keys/root.key")
    .option("--drop-key <id>", "leave this root key out; may be repeated", collect)
    .option("--replace", "replace roots that a thief has published (needs CARDSEAL_MASTER_KEY)")
    .option("--moved", "confirm that the site has moved since the last root")
    .action(lazy(load, "renew"));
}

function defineTenants(program: Command): void {
  const tenants = group(program, "tenants", "manage your customers (tenants) and their API keys");
  const load = (): Promise<typeof import("./commands/tenants.ts")> => import("./commands/tenants.ts");
  const loadKeys = (): Promise<typeof import("./commands/tenant-keys.ts")> =>
    import("./commands/tenant-keys.ts");
  const describingKey: typeof define = (...definition) =>
    admin(...definition)
      .option("--label <text>", "a name for the key")
      .option("--expires <time>", "a date, a time, or a number of days such as 90d");
  destructive(tenants, "create <id>", "create one tenant in the store", "acme --profile pro")
    .option("--profile <name>", "a profile to apply; may be repeated", collect)
    .option("--agent <name>", "let it use only this agent; may be repeated", collect)
    .action(lazy(load, "create"));
  admin(tenants, "list", "list the tenants of the config and the store", "--json").action(lazy(load, "list"));
  admin(
    tenants,
    "show <id>",
    "show a tenant, and how its card differs from the public one",
    "acme --scope orders:write",
  )
    .option(...AGENT)
    .option("--scope <scope>", "show the card of a caller with this scope; may be repeated", collect)
    .addHelpText(
      "after",
      "With --config, the card is the one under that config, even if it is not deployed yet.",
    )
    .action(lazy(() => import("./commands/tenants-show.ts"), "show"));
  admin(tenants, "suspend <id>", "refuse a tenant's callers, and keep all else about it", "acme").action(
    lazy(load, "suspend"),
  );
  admin(tenants, "resume <id>", "end a suspension", "acme").action(lazy(load, "resume"));
  destructive(
    tenants,
    "revert [ids...]",
    "put all or some stored tenants back as they were",
    "--to 2027-03-01T12:00:00Z acme",
  )
    .requiredOption("--to <time>", "a date, or a time with its offset")
    .option("--dry-run", "say what would change, but write nothing")
    .action(lazy(() => import("./commands/tenants-revert.ts"), "revert"));
  destructive(
    tenants,
    "apply <file>",
    "create or replace tenants from YAML, JSON or JSON Lines, or update them from CSV",
    "tenants.yaml --dry-run",
  )
    .option("--dry-run", "check and say what would change, but write nothing")
    .option("--prune", "delete the stored tenants that the file does not list")
    .action(lazy(() => import("./commands/tenants-apply.ts"), "apply"));
  destructive(tenants, "delete <id>", "delete a tenant and lock it out", "acme")
    .option("--release", "instead, let the config's tenant of this id take over from the stored one")
    .option("--forget", "also erase its history, and keep only the lock-out")
    .action(lazy(load, "remove"));
  describingKey(
    tenants,
    "issue-key <id>",
    "make an API key and print it once",
    "acme --label ci --expires 90d",
  ).action(lazy(loadKeys, "issueKey"));
  describingKey(
    tenants,
    "add-key <id>",
    "add an existing API key, read from stdin",
    "acme --label legacy < key.txt",
  )
    .showHelpAfterError(SECRET_ON_STDIN)
    .action(lazy(loadKeys, "addKey"));
  destructive(tenants, "revoke-key <id> <label|digest>", "revoke an API key for good", "acme ci").action(
    lazy(loadKeys, "revokeKey"),
  );
  admin(program, "explain", "say why a credential on stdin is admitted or refused", "--live < token.txt")
    .option("--live", "ask the store too, for its tenants and revoked keys (needs the admin token)")
    .option(...AGENT)
    .option("--scheme <name>", "the auth entry that a bare credential is for")
    .showHelpAfterError(SECRET_ON_STDIN)
    .action(lazy(() => import("./commands/explain.ts"), "explain"));
}

function defineTokens(program: Command): void {
  const tokens = group(program, "tokens", "create, list or revoke tokens for the admin API");
  const load = (): Promise<typeof import("./commands/tokens.ts")> => import("./commands/tokens.ts");
  admin(
    tokens,
    "create <name>",
    "make an admin token and print it once",
    "billing --role customers --expires 90d",
  )
    .requiredOption("--role <role>", "read, customers or admin")
    .option("--expires <time>", "a date, a time, or a number of days such as 90d")
    .action(lazy(load, "create"));
  admin(tokens, "list", "list the named admin tokens").action(lazy(load, "list"));
  destructive(tokens, "revoke <name>", "revoke an admin token for good", "billing").action(
    lazy(load, "revoke"),
  );
}

function defineStore(program: Command): void {
  const limited: typeof define = (...definition) =>
    admin(...definition)
      .option("--limit <n>", "how many of the newest to show", between(1, 1e9), 100)
      .option("--tenant <id>", "show only this tenant");
  admin(program, "status", "show the Worker's health, and the cause of any problem").action(
    lazy(() => import("./commands/status.ts"), "status"),
  );
  limited(program, "history", "list the cards that were served, and when", "--at 2027-03-01T12:00:00Z")
    .option(...AGENT)
    .option("--at <time>", "print the card that was served then")
    .option(
      "--profile <name>",
      "with --tenant and --at: show the card of a caller whose token chose this profile; may be repeated",
      collect,
    )
    .action(lazy(() => import("./commands/records.ts"), "history"));
  limited(program, "audit", "list who changed what", "--limit 20").action(
    lazy(() => import("./commands/records.ts"), "audit"),
  );
  admin(program, "backup [file]", "save an encrypted copy of the store")
    .addHelpText("after", "The file goes under keys/ unless you name one. With -, it goes to stdout.")
    .action(lazy(() => import("./commands/backup.ts"), "backup"));
  destructive(program, "restore <file>", "merge a backup into the store", "keys/backup.jsonl --with-keys")
    .option("--with-keys", "bring back its signing keys too")
    .option("--dry-run", "say what would be restored, kept and skipped, but write nothing")
    .option("--moved", "confirm that the site has moved since the backup")
    .action(lazy(() => import("./commands/backup.ts"), "restore"));
}

/** The headings of `--help`, each with the commands that do that job. */
const JOBS: [heading: string, ...definitions: ((program: Command) => void)[]][] = [
  ["Set up and deploy:", defineProject],
  ["Work on a card:", defineCards],
  ["Manage customers:", defineTenants],
  ["Manage keys and admin access:", defineKeys, defineTrust, defineTokens],
  ["Watch and back up a running Worker:", defineStore],
  ["Verify any agent:", defineVerifying],
];

export function createProgram(version: string): Command {
  const program = new Command("cardseal")
    .description(
      "Publishes a signed A2A Agent Card from a Cloudflare Worker, with a card and a key for each customer.",
    )
    .version(version)
    .commandsGroup("Get help:")
    .helpCommand("help [command]", "show a command's options and an example")
    .configureHelp({
      subcommandTerm: (command) => `${command.name()} ${command.usage().replace(/\[options\] ?/, "")}`,
    })
    .enablePositionalOptions()
    .exitOverride()
    .showHelpAfterError("Add --help for the usage and an example.")
    .addHelpText(
      "after",
      "\nExample:\n  cardseal init && cardseal dev\n\nExit codes: 0 success, 1 the check or the request failed, 2 wrong usage, 3 could not tell.",
    );
  for (const [heading, ...definitions] of JOBS) {
    program.commandsGroup(heading);
    for (const add of definitions) add(program);
  }
  return program;
}
