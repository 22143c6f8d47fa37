// What the Worker tells the page's script. It comes from the config, and is not signed.

export interface AgentPageData {
  /** The agent's URL, without a slash at its end. */
  url: string;
  /** Where the keys are, under `url`. */
  jwksPath: string;
  /** The address of the site's index page, if it has one. */
  index: string | undefined;
}

export interface ListedAgent {
  name: string;
  description: string;
  url: string;
  skills: { id: string; name: string; description: string; tags: string[] }[];
}

export interface IndexPageData {
  catalog: string;
  agents: ListedAgent[];
}

/** The id of a skill's element on its agent's page. */
export function skillAnchor(id: string): string {
  return `skill-${encodeURIComponent(id)}`;
}
