// The search for conversations by their words.

import { get } from "./net/api.js";
import { h } from "./parts/dom.js";

const TYPING_MS = 200;
const MOST_FOUND = 50;

/** `found()` gives the conversations, or null while nothing is searched for. */
export function searchBox(onChange) {
  const label = "Search conversations";
  const field = h("input", { type: "search", "aria-label": label, placeholder: label, maxlength: 200 });
  const status = h("p", { class: "muted", role: "status" });
  let [found, timer, searching] = [null, null, null];

  function show(sessions, words) {
    found = sessions;
    if (status.textContent !== words) status.textContent = words;
    onChange();
  }

  async function search() {
    searching?.abort();
    const { signal } = (searching = new AbortController());
    const text = field.value.trim();
    if (!text) return show(null, "");
    try {
      const { sessions, is_complete: isComplete } = await get("search", { text, limit: MOST_FOUND }, signal);
      if (!isComplete) show(sessions, "Not every conversation has been searched yet.");
      else if (sessions.length === MOST_FOUND) show(sessions, `These are the newest ${MOST_FOUND}.`);
      else show(sessions, sessions.length ? "" : "None has these words.");
    } catch (error) {
      if (error.name !== "AbortError") show([], error.message);
    } finally {
      if (!signal.aborted) searching = null;
    }
  }

  field.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(search, TYPING_MS);
  });
  return { field, status, found: () => found, refresh: () => found && !searching && search() };
}
