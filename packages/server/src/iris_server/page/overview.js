// What the whole server holds: its agent, its conversations, and what waits for a person.

import { get, isPassing } from "./net/api.js";
import { setConnection } from "./parts/notices.js";

const POLL_MS = 4000;
const SESSIONS_A_PAGE = 30;
export const MOST_APPROVALS = 100;

export const overview = {
  agent: null,
  sessions: [],
  hasMore: false,
  approvals: [],
  elicitations: [],
  abandoned: [],
  isLoaded: false,
};

const changes = new EventTarget();
let latest = 0;

export function onOverview(listener, signal) {
  changes.addEventListener("change", listener, { signal });
}

export async function refreshOverview() {
  const mine = ++latest;
  try {
    overview.agent ??= (await get("describe")).agent_config;
    const [sessions, approvals, elicitations, abandoned] = await Promise.all([
      get("sessions", { limit: SESSIONS_A_PAGE }),
      get("approvals", { limit: MOST_APPROVALS }),
      get("elicitations"),
      get("abandoned-runs"),
    ]);
    if (mine !== latest) return;
    takeFirstPage(sessions);
    Object.assign(overview, { approvals, elicitations, abandoned, isLoaded: true });
    setConnection("overview", "");
    changes.dispatchEvent(new Event("change"));
  } catch (error) {
    // The server may come back with another agent.
    overview.agent = null;
    setConnection("overview", isPassing(error) ? "Reconnecting…" : error.message);
  }
}

export async function loadMoreSessions() {
  const before = overview.sessions.at(-1).latest_run.run_id;
  const page = await get("sessions", { limit: SESSIONS_A_PAGE, before });
  overview.sessions = [...overview.sessions, ...without(page, overview.sessions)];
  overview.hasMore = page.length === SESSIONS_A_PAGE;
  changes.dispatchEvent(new Event("change"));
}

export function forgetSession(sessionId) {
  overview.sessions = without(overview.sessions, [{ session_id: sessionId }]);
  return refreshOverview();
}

export async function watchOverview() {
  document.addEventListener("visibilitychange", () => document.hidden || refreshOverview());
  for (;;) {
    if (!document.hidden) await refreshOverview();
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  }
}

function takeFirstPage(page) {
  const isFull = page.length === SESSIONS_A_PAGE;
  const began = (session) => Date.parse(session.latest_run.created_at);
  const older = isFull
    ? without(overview.sessions, page).filter((one) => began(one) <= began(page.at(-1)))
    : [];
  if (!older.length) overview.hasMore = isFull;
  overview.sessions = [...page, ...older];
}

function without(sessions, others) {
  const ids = new Set(others.map((session) => session.session_id));
  return sessions.filter((session) => !ids.has(session.session_id));
}
