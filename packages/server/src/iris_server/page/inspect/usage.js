// What the last days have cost.

import { get } from "../net/api.js";
import { h } from "../parts/dom.js";
import { count, dollars, number, tokensIn } from "../parts/format.js";
import { loadInto, viewFrame } from "../parts/view.js";
import { section, table } from "./configuration.js";

const DAYS = 30;

export function usageView(_route, signal) {
  const frame = viewFrame("Cost", { isWide: true });
  loadInto(frame.body, async () => {
    const query = { days: DAYS, utc_offset_minutes: -new Date().getTimezoneOffset() };
    const days = await get("usage", query, signal);
    const used = days.filter((day) => tokensIn(day.usage) > 0);
    const rows = used.toReversed().map((day) => [day.key, number(tokensIn(day.usage)), costOf([day])]);
    const figure = (name, value) => h("div", {}, h("dt", {}, name), h("dd", {}, value));
    return [
      h(
        "dl",
        { class: "figures" },
        figure("Today", costOf(days.slice(-1))),
        figure(`${DAYS} days`, costOf(days)),
      ),
      used.length > 0 && [chart(days), section("By day", table(["Day", "Tokens", "Cost"], rows))],
      h(
        "p",
        { class: "muted" },
        "These are estimates. A run counts on the day it began. Learning, reruns and deleted conversations are left out.",
      ),
    ];
  });
  return frame;
}

function costOf(days) {
  const known = days.reduce((sum, day) => sum + day.known_cost_usd, 0);
  if (days.every((day) => day.usage.cost_usd !== null || !tokensIn(day.usage))) return dollars(known);
  return known ? `At least ${dollars(known)}` : "No known price";
}

/** The table says the same to those who can't see it. */
function chart(days) {
  const isPriced = days.some((day) => day.known_cost_usd > 0);
  const amountOf = (day) => (isPriced ? day.known_cost_usd : tokensIn(day.usage));
  const inWords = (amount) => (isPriced ? dollars(amount) : count(amount, "token"));
  const most = Math.max(...days.map(amountOf));
  const bars = days.map((day) => {
    const bar = h("span", { title: `${day.key}: ${inWords(amountOf(day))}` });
    bar.style.height = `${(100 * amountOf(day)) / most}%`;
    return bar;
  });
  const title = `${isPriced ? "Cost" : "Tokens"} for each day`;
  return h(
    "section",
    { class: "card stack tight" },
    h(
      "div",
      { class: "row spread" },
      h("h2", {}, title),
      h("small", { class: "muted" }, `Highest: ${inWords(most)}`),
    ),
    h("div", { class: "days", role: "img", "aria-label": title }, bars),
    h("small", { class: "row spread muted" }, h("span", {}, days[0].key), h("span", {}, days.at(-1).key)),
  );
}
