export const EXIT = { bad: 1, usage: 2, inconclusive: 3 } as const;

/** Ends a command with a message that names the cause and the fix, and no stack trace. */
export class Failure extends Error {
  readonly exitCode: number;
  /** A stable name for the failure, which `--json` prints. */
  readonly code: string;

  constructor(kind: keyof typeof EXIT, message: string, code: string = kind) {
    super(message);
    this.exitCode = EXIT[kind];
    this.code = code;
  }
}
