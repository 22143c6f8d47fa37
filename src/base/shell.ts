/**
 * Quotes a text as one word of a POSIX shell command. Control characters other than the line break become spaces, so
 * pasting the command can run nothing else.
 */
export function shellWord(text: string): string {
  return /^[\w@%+=:,./-]+$/.test(text)
    ? text
    : `'${text.replace(/(?!\n)\p{Cc}/gu, " ").replaceAll("'", "'\\''")}'`;
}
