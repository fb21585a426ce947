// One value or document that differs between two configurations.

import { disclosure, h } from "../parts/dom.js";
import { asText } from "../parts/format.js";
import { diffBlock } from "../parts/literal.js";
import { near } from "./documents.js";

const CONTEXT_LINES = 2;
// The table of common lines grows with the product of the two lengths.
const MOST_COMPARISONS = 4_000_000;

export function changeBox({ kind, name, before, after }, configPath) {
  const lines = (value) => (value === null ? [] : asText(value).trimEnd().split("\n"));
  return disclosure(
    h("code", {}, kind === "document" ? near(name, configPath) : name),
    () => diffBlock(withoutTheUnchanged(signed(lines(before), lines(after))).join("\n")),
    { open: kind === "value" },
  );
}

function signed(old, now) {
  if (old.length * now.length > MOST_COMPARISONS) {
    return [...old.map((line) => `- ${line}`), ...now.map((line) => `+ ${line}`)];
  }
  const common = Array.from({ length: old.length + 1 }, () => new Uint16Array(now.length + 1));
  for (let i = old.length - 1; i >= 0; i--) {
    for (let j = now.length - 1; j >= 0; j--) {
      common[i][j] =
        old[i] === now[j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
    }
  }
  const lines = [];
  for (let i = 0, j = 0; i < old.length || j < now.length;) {
    if (old[i] === now[j]) {
      lines.push(`  ${old[i++]}`);
      j++;
    } else if (j === now.length || (i < old.length && common[i + 1][j] >= common[i][j + 1]))
      lines.push(`- ${old[i++]}`);
    else lines.push(`+ ${now[j++]}`);
  }
  return lines;
}

function withoutTheUnchanged(lines) {
  const isShown = (at) =>
    lines.slice(Math.max(0, at - CONTEXT_LINES), at + CONTEXT_LINES + 1).some((line) => line[0] !== " ");
  return lines.flatMap((line, at) => (isShown(at) ? [line] : at === 0 || isShown(at - 1) ? ["…"] : []));
}
