// The effective configuration, with where each value came from.

import { get } from "../net/api.js";
import { fill, h } from "../parts/dom.js";
import { asText, count } from "../parts/format.js";
import { loadInto, viewFrame } from "../parts/view.js";
import { documentList, near } from "./documents.js";
import { toolList } from "./tools.js";

const COMPLETENESS = {
  complete: "Each is as it was when the agent was built.",
  partial: "Some are redacted, or could not be decoded.",
  effective_only: "The configuration was made in Python, so it has no YAML.",
};

export function configurationView(_route, signal) {
  const frame = viewFrame("Configuration", { isWide: true });
  loadInto(frame.body, async () => configurationSections(await get("describe", null, signal)));
  return frame;
}

export function configurationSections(described) {
  const {
    tool_catalog: tools,
    skill_catalog: skills,
    warnings,
    dependencies,
    config_path: configPath,
  } = described;
  const defaults = h("input", { type: "checkbox" });
  const documents = h("div");
  function drawDocuments() {
    const shown = described.source_documents.filter(
      (source) => defaults.checked || source.kind !== "packaged_prompt",
    );
    fill(documents, shown.length > 0 && documentList(shown, configPath));
  }
  defaults.addEventListener("change", drawDocuments);
  drawDocuments();
  const awaitsMcp = described.agent_config.mcp && !described.prepared;
  return [
    facts(described),
    warnings.length > 0 &&
      section(
        "Warnings",
        h(
          "ul",
          { class: "card asking stack tight" },
          warnings.map((text) => h("li", {}, text)),
        ),
      ),
    section("Values", values(described, defaults)),
    section(
      "Tools",
      tools.length ? toolList(tools) : muted("None."),
      awaitsMcp && muted("MCP servers' tools are listed once a run has connected to them."),
    ),
    section(
      "Skills",
      skills.length
        ? table(
            ["Name", "Description", "File"],
            skills.map((one) => [h("code", {}, one.name), one.description, near(one.path, configPath)]),
          )
        : muted("None."),
    ),
    section(
      "Dependencies",
      table(
        ["Port", "Type", "Origin"],
        dependencies.map((one) => [
          h("code", {}, one.kind),
          h("code", {}, one.type_name),
          h("span", { class: one.origin === "injected" ? "tag busy" : "tag" }, one.origin),
        ]),
      ),
    ),
    section("Source documents", muted(COMPLETENESS[described.source_completeness]), documents),
  ];
}

const muted = (text) => h("p", { class: "muted" }, text);
export const section = (title, ...content) =>
  h("section", { class: "stack", "aria-label": title }, h("h2", {}, title), content);

export function table(titles, rows) {
  const head = h(
    "thead",
    {},
    h(
      "tr",
      {},
      titles.map((title) => h("th", { scope: "col" }, title)),
    ),
  );
  const body = h(
    "tbody",
    {},
    rows.map((cells) =>
      h(
        "tr",
        {},
        cells.map((cell) => h("td", {}, cell)),
      ),
    ),
  );
  return h("table", { class: "listing" }, head, body);
}

function facts({ agent_config: agent, endpoint, workspace, storage, configuration_snapshot_id: id }) {
  const route =
    endpoint &&
    ` at ${endpoint.base_url ?? "its usual address"} (${endpoint.transport}, ${agent.model.api_style})`;
  const rows = [
    ["Agent", agent.name],
    ["Model", [`${agent.model.provider}/${agent.model.name}`, route]],
    ["Workspace", workspace],
    ["Storage", storage.path ? `${storage.backend}: ${storage.path}` : "In memory, for this process only"],
    ["Snapshot", h("code", {}, id)],
  ];
  return h(
    "dl",
    { class: "card pairs" },
    rows.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]),
  );
}

function values(described, defaults) {
  const declared = new Map(leaves(described.agent_config, ""));
  const rows = Object.entries(described.value_origins).map(([key, origin]) => ({
    key,
    value: declared.get(key) ?? processValue(key, origin, described.endpoint),
    from: originOf(origin, described.config_path),
    isDefault: origin.kind === "default",
  }));
  for (const { key, value, origin } of described.context_values) {
    rows.push({ key, value: asText(value), from: originOf(origin, described.config_path), isDefault: false });
  }
  const filter = h("input", {
    type: "search",
    "aria-label": "Filter values",
    placeholder: "Filter by key, value or origin",
  });
  const [place, tally] = [h("div"), h("p", { class: "muted", role: "status" })];

  function draw() {
    const wanted = filter.value.trim().toLowerCase();
    const matching = rows.filter((row) =>
      `${row.key}\n${row.value}\n${row.from}`.toLowerCase().includes(wanted),
    );
    const shown = matching.filter((row) => defaults.checked || !row.isDefault);
    const cells = shown.map((row) => [
      h("code", {}, row.key),
      h("span", { class: "plain-text" }, row.value),
      h("span", { class: row.isDefault ? "tag" : "tag busy" }, row.from),
    ]);
    const hidden = matching.length - shown.length;
    fill(place, shown.length > 0 && table(["Key", "Value", "From"], cells));
    tally.textContent = `${count(shown.length, "value")} shown${hidden ? `, and ${count(hidden, "default")} hidden` : ""}.`;
  }

  filter.addEventListener("input", draw);
  defaults.addEventListener("change", draw);
  draw();
  return [
    h("div", { class: "row filters" }, filter, h("label", { class: "row" }, defaults, "Show defaults")),
    place,
    tally,
  ];
}

/** Each value under its dotted key, as the server names them. An empty list or mapping counts as a value. */
function leaves(value, key) {
  const children =
    value && typeof value === "object" && !JSON.isRawJSON?.(value) ? Object.entries(value) : [];
  if (!children.length) return [[key, typeof value === "string" && value ? value : JSON.stringify(value)]];
  return children.flatMap(([name, child]) => leaves(child, key ? `${key}.${name}` : name));
}

/** For a key of the process's configuration. The server gives no credential. */
function processValue(key, origin, endpoint) {
  const [, field] = /^providers\.(?!.*\.headers\.).+\.(base_url|litellm_provider)$/.exec(key) ?? [];
  if (field && endpoint && !key.toLowerCase().includes(".tavily")) return String(endpoint[field]);
  return origin.kind === "default" ? "(none)" : "(hidden)";
}

function originOf({ kind, file, line, variable }, configPath) {
  return (
    [variable, file && `${near(file, configPath)}${line ? `:${line}` : ""}`].filter(Boolean).join(" in ") ||
    kind
  );
}
