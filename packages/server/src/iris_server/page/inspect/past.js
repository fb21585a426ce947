// The configuration that a run had, and how today's differs from it.

import { get, path } from "../net/api.js";
import { h } from "../parts/dom.js";
import { configurationSections, section } from "./configuration.js";
import { changeBox } from "./differences.js";
import { runFrame } from "./frame.js";

export function pastConfigurationView({ id, detail }, signal) {
  return runFrame(id, "Configuration then", signal, async () => {
    const query = detail ? { activation_id: detail } : null;
    const { configuration, changes } = await get(path`runs/${id}/configuration`, query, signal);
    const note = changes
      ? "Nothing has changed."
      : "This server doesn't have that agent, so there is nothing to compare.";
    const since = changes?.length
      ? changes.map((change) => changeBox(change, configuration.config_path))
      : h("p", { class: "muted" }, note);
    return [section("From then to today", since), configurationSections(configuration)];
  });
}
