// The navigation: the conversations, and the count of what waits.

import { MOST_APPROVALS, loadMoreSessions, onOverview, overview } from "./overview.js";
import { actionButton, problemLine } from "./parts/actions.js";
import { fill, h, keyed, setChildren } from "./parts/dom.js";
import { shortDate, stateOf } from "./parts/format.js";
import { icon } from "./parts/icons.js";
import { to } from "./routes.js";
import { searchBox } from "./search.js";

const sidebar = document.getElementById("sidebar");
const menu = document.getElementById("menu");

export function buildSidebar() {
  const counts = [h("span", { class: "count" }), h("span", { class: "count" })];
  const list = h("ul", { "aria-labelledby": "conversations-title" });
  const empty = h("p", { class: "muted", hidden: true }, "None yet.");
  const problem = problemLine();
  const more = actionButton("Show more", { class: "quiet", hidden: true }, problem, async () => {
    const known = list.children.length;
    await loadMoreSessions();
    (list.children[known] ?? list.lastChild).firstChild.focus();
  });
  const itemsOf = keyed((session) => session.session_id, sessionItem);
  const search = searchBox(drawSessions);

  function drawSessions() {
    const sessions = search.found() ?? overview.sessions;
    const items = itemsOf(sessions);
    items.forEach((item, at) => describeSession(item, sessions[at]));
    setChildren(list, items);
    empty.hidden = Boolean(search.found()) || sessions.length > 0;
    more.hidden = Boolean(search.found()) || !overview.hasMore;
    markCurrent();
  }

  menu.append(counts[0]);
  sidebar.append(
    h("a", { href: to.newConversation }, icon("plus"), "New conversation"),
    h("a", { href: to.inbox }, icon("bell"), "Needs attention", counts[1]),
    h("a", { href: to.configuration }, icon("sliders"), "Configuration"),
    h("a", { href: to.usage }, icon("bars"), "Cost"),
    h("h2", { id: "conversations-title" }, "Conversations"),
    search.field,
    h("div", { class: "sessions" }, search.status, list, empty, more, problem),
  );

  onOverview(() => {
    const { agent, approvals, elicitations, abandoned } = overview;
    const asked = approvals.flatMap((result) => result.pending_interactions);
    const waiting = asked.length + elicitations.length + abandoned.length;
    for (const count of counts) {
      count.textContent = waiting ? `${waiting}${approvals.length === MOST_APPROVALS ? "+" : ""}` : "";
    }
    if (agent) {
      document.getElementById("agent-name").textContent = agent.name;
      document.getElementById("agent-model").textContent = `${agent.model.provider}/${agent.model.name}`;
    }
    document.getElementById("unkept").hidden = overview.isKept;
    drawSessions();
    search.refresh();
  });

  menu.addEventListener("click", () => setMenu(!document.body.classList.contains("menu-open")));
  // A link to the current view changes no address.
  sidebar.addEventListener("click", (event) => event.target.closest("a") && closeMenu());
  addEventListener("keydown", (event) => {
    if (event.key !== "Escape" || !document.body.classList.contains("menu-open")) return;
    closeMenu();
    menu.focus();
  });
}

export function markCurrent() {
  for (const link of sidebar.querySelectorAll("a")) {
    link.ariaCurrent = link.getAttribute("href") === (location.hash || to.newConversation) ? "page" : null;
  }
}

export function closeMenu() {
  setMenu(false);
}

function setMenu(isOpen) {
  document.body.classList.toggle("menu-open", isOpen);
  menu.ariaExpanded = String(isOpen);
}

function sessionItem(session) {
  return h("li", {}, h("a", { href: to.conversation(session.session_id) }, h("bdi"), h("small")));
}

function describeSession(item, { title, latest_run: run }) {
  const isAbandoned = overview.abandoned.some((one) => one.run_id === run.run_id);
  const { label, tone } = stateOf(isAbandoned ? "abandoned" : (run.stop_reason ?? run.phase));
  const [name, detail] = item.firstChild.children;
  const words = `${run.stop_reason === "completed" ? "" : `${label} · `}${shortDate(run.updated_at)}`;
  // A node that is replaced between a press and a release takes the click with it.
  if (name.textContent !== (title || "Untitled")) fill(name, title || "Untitled");
  if (detail.textContent !== words) fill(detail, words);
  detail.className = run.stop_reason === "completed" ? "" : tone;
}
