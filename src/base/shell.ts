/** A text as one word of a POSIX shell command. Control characters but the line break become spaces, so a paste can run nothing else. */
export function shellWord(text: string): string {
  return /^[\w@%+=:,./-]+$/.test(text)
    ? text
    : `'${text.replace(/(?!\n)\p{Cc}/gu, " ").replaceAll("'", "'\\''")}'`;
}
