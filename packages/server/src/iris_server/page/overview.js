// What the whole server holds: its agent, its conversations, and what waits for a person.

import { get, isPassing } from "./net/api.js";
import { setConnection } from "./parts/notices.js";

const POLL_MS = 4000;
const SESSIONS_A_PAGE = 30;
const MOST_SESSIONS = 990;
export const MOST_APPROVALS = 100;

export const overview = {
  agent: null,
  isKept: true,
  sessions: [],
  hasMore: false,
  approvals: [],
  elicitations: [],
  abandoned: [],
};

const changes = new EventTarget();
let [latest, sessionsWanted, offered] = [0, SESSIONS_A_PAGE, null];

/** What this server offers to this user. */
export function abilities() {
  offered ??= get("abilities").catch((error) => {
    offered = null;
    throw error;
  });
  return offered;
}

export function onOverview(listener, signal) {
  changes.addEventListener("change", listener, { signal });
}

export async function refreshOverview() {
  const mine = ++latest;
  try {
    if (!overview.agent) {
      const { agent_config: agent, storage } = await get("describe");
      Object.assign(overview, { agent, isKept: storage.backend !== "none" });
    }
    const [sessions, approvals, elicitations, abandoned] = await Promise.all([
      // All that are shown, since any of them may have been deleted or renamed elsewhere.
      get("sessions", { limit: sessionsWanted }),
      get("approvals", { limit: MOST_APPROVALS }),
      get("elicitations"),
      get("abandoned-runs"),
    ]);
    if (mine !== latest) return;
    const hasMore = sessions.length === sessionsWanted && sessionsWanted < MOST_SESSIONS;
    Object.assign(overview, { sessions, hasMore, approvals, elicitations, abandoned });
    setConnection("overview", "");
    changes.dispatchEvent(new Event("change"));
  } catch (error) {
    // The server may come back with another agent.
    overview.agent = offered = null;
    setConnection("overview", isPassing(error) ? "Reconnecting…" : error.message);
  }
}

export function loadMoreSessions() {
  sessionsWanted += SESSIONS_A_PAGE;
  return refreshOverview();
}

export async function watchOverview() {
  document.addEventListener("visibilitychange", () => document.hidden || refreshOverview());
  for (;;) {
    if (!document.hidden) await refreshOverview();
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  }
}
