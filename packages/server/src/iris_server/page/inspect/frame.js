// What the views of one run share: their tabs, and the ways out.

import { get, path } from "../net/api.js";
import { abilities } from "../overview.js";
import { fill, h } from "../parts/dom.js";
import { loadInto, viewFrame } from "../parts/view.js";
import { to } from "../routes.js";

/** `content` is given the run and a function that loads all of it again. */
export function runFrame(id, current, signal, content) {
  const frame = viewFrame(`Run ${id}`, { isWide: true });
  const reload = () => loadInto(frame.body, load).then(frame.focus);

  async function load() {
    const [{ run }, can] = await Promise.all([get(path`runs/${id}`, null, signal), abilities()]);
    const isOwn = !run.parent_run_id;
    const tabs = [
      ["Timeline", to.run(id)],
      ["Configuration then", to.runConfiguration(id)],
      can.rewind && isOwn && ["Changes", to.changes(id)],
      isOwn && run.stop_reason && ["Rerun and test", to.rerun(id)],
    ].filter(Boolean);
    fill(
      frame.actions,
      !run.stop_reason && h("button", { type: "button", class: "quiet", onclick: reload }, "Refresh"),
      !isOwn && h("a", { class: "button quiet", href: to.run(run.parent_run_id) }, "Parent run"),
      h("a", { class: "button quiet", href: to.conversation(run.session_id) }, "Open the conversation"),
    );
    const links = tabs.map(([name, href]) =>
      h("a", { href, "aria-current": name === current && "page" }, name),
    );
    return [h("div", { class: "row tabs" }, links), await content(run, reload)];
  }

  loadInto(frame.body, load);
  return frame;
}
