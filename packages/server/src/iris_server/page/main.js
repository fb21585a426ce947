// Starts the page, and shows the view that the address names.

import { conversationView } from "./chat/conversation.js";
import { inboxView } from "./inbox.js";
import { changesView } from "./inspect/changes.js";
import { configurationView } from "./inspect/configuration.js";
import { pastConfigurationView } from "./inspect/past.js";
import { rerunView } from "./inspect/rerun.js";
import { runView } from "./inspect/run.js";
import { usageView } from "./inspect/usage.js";
import { takeTokenFromAddress } from "./net/token.js";
import { watchOverview } from "./overview.js";
import { h } from "./parts/dom.js";
import { watchLayout } from "./parts/steady.js";
import { viewFrame } from "./parts/view.js";
import { currentRoute, to } from "./routes.js";
import { buildSidebar, closeMenu, markCurrent } from "./sidebar.js";

// A view takes the route and a signal for its end. It gives `element` and `focus`, and may give `update`.
const VIEWS = new Map([
  ["", conversationView],
  ["conversations", conversationView],
  ["runs", runView],
  ["configurations", pastConfigurationView],
  ["changes", changesView],
  ["reruns", rerunView],
  ["cost", usageView],
  ["attention", inboxView],
  ["configuration", configurationView],
]);

let shown = null;

function unknownView() {
  const frame = viewFrame("Nothing is here");
  frame.body.append(h("a", { href: to.newConversation }, "Start a conversation"));
  return frame;
}

function show() {
  const route = currentRoute();
  closeMenu();
  markCurrent();
  const isSame = shown && shown.route.view === route.view && shown.route.id === route.id;
  if (isSame && (shown.view.update || shown.route.detail === route.detail)) {
    shown.view.update?.(route);
    return;
  }
  shown?.life.abort();
  const life = new AbortController();
  const view = (VIEWS.get(route.view) ?? unknownView)(route, life.signal);
  shown = { route, view, life };
  document.getElementById("main").replaceChildren(view.element);
  watchLayout([...view.element.querySelectorAll(".scroller, .column")], life.signal);
  view.focus();
}

addEventListener("hashchange", (event) => {
  takeTokenFromAddress(new URL(event.oldURL).hash);
  show();
});
// Leaving a view aborts whatever it was waiting for, which is no failure.
addEventListener("unhandledrejection", (event) => {
  if (event.reason?.name === "AbortError") event.preventDefault();
});
// The browser would open a file that is dropped beside its target, in place of the page.
for (const name of ["dragover", "drop"]) {
  addEventListener(name, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}
document.getElementById("skip").addEventListener("click", () => {
  closeMenu();
  shown.view.focus();
});

takeTokenFromAddress("");
buildSidebar();
show();
watchOverview();
