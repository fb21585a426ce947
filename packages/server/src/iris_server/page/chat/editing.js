// A form for a call's arguments. Text is edited as text, and anything else as JSON.

import { parseJson } from "../net/api.js";
import { h } from "../parts/dom.js";
import { asText } from "../parts/format.js";
import { literal } from "../parts/literal.js";

export function argumentFields(values) {
  const fields = Object.entries(values).map(([name, value]) => {
    const text = asText(value);
    const rows = Math.min(text.split("\n").length, 14);
    const area = h("textarea", { class: "literal", rows, spellcheck: "false" });
    area.value = text;
    return { name, value, area, shown: area.value };
  });

  function valueOf({ name, value, area, shown }) {
    // A text area changes line endings, so one that wasn't touched isn't read.
    if (area.value === shown) return value;
    if (typeof value === "string")
      return value.includes("\r\n") ? area.value.replaceAll("\n", "\r\n") : area.value;
    try {
      return parseJson(area.value);
    } catch {
      throw new Error(`${name} must be valid JSON.`);
    }
  }

  return {
    elements: fields.map(({ name, area }) =>
      h("label", { class: "field" }, h("span", {}, literal(name)), area),
    ),
    read: () => Object.fromEntries(fields.map((field) => [field.name, valueOf(field)])),
  };
}
