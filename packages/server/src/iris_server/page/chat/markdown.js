// Markdown as elements. markdown-it only gives tokens, and only what is listed here is built from them.

import { copyButton } from "../parts/actions.js";
import { h } from "../parts/dom.js";
import markdownIt from "../vendor/markdown-it.js";

const MOST_CHARS = 100_000;
const TAGS = new Set("p br hr em strong s blockquote ul li thead tbody tr th td".split(" "));
// The page's own headings come first.
const HEADINGS = new Map([1, 2, 3, 4, 5, 6].map((level) => [`h${level}`, `h${Math.min(level + 1, 6)}`]));

const parser = markdownIt({ html: false, breaks: true, linkify: true });
// Or a file's name, such as setup.py, would be taken for a site.
parser.linkify.set({ fuzzyLink: false, fuzzyEmail: false });

export const asWritten = (text) => h("p", { class: "plain-text" }, text);

export function blocksOf(text) {
  try {
    return text.length > MOST_CHARS ? [asWritten(text)] : built(parser.parse(text, {}));
  } catch {
    // It is nested too deeply.
    return [asWritten(text)];
  }
}

function built(tokens) {
  const open = [{ children: [] }];
  for (const token of tokens.filter((one) => !one.hidden)) {
    if (token.nesting === 1) open.push({ token, children: [] });
    else {
      const made = token.nesting === -1 ? container(open.pop()) : leaf(token);
      open.at(-1).children.push(made);
    }
  }
  return open[0].children.flat(Infinity);
}

function leaf(token) {
  const { type, tag, content } = token;
  if (type === "inline") return built(token.children);
  if (type === "code_inline") return h("code", {}, content);
  if (type === "fence" || type === "code_block") return codeBlock(content.replace(/\n$/, ""));
  // Loading it would tell its server whatever the model put in the address.
  if (type === "image") return `[image: ${content}] (${token.attrGet("src")})`;
  return TAGS.has(tag) ? h(tag) : content;
}

function container({ token, children }) {
  const { tag } = token;
  if (tag === "a") return link(token.attrGet("href"), children);
  if (tag === "ol") return h("ol", { start: token.attrGet("start") }, children);
  if (tag === "table") return h("div", { class: "sideways", tabindex: 0 }, h("table", {}, children));
  if (HEADINGS.has(tag)) return h(HEADINGS.get(tag), {}, children);
  return TAGS.has(tag) ? h(tag, {}, children) : children;
}

function codeBlock(code) {
  return h("div", { class: "code" }, h("pre", {}, code), copyButton("Copy code", code));
}

function link(href, children) {
  const url = URL.canParse(href) ? new URL(href) : null;
  if (!["http:", "https:"].includes(url?.protocol)) return children;
  // A name before an @ would pass for the host.
  url.username = url.password = "";
  const anchor = h("a", { href: url.href, target: "_blank", rel: "noopener noreferrer" }, children);
  const saysWhere = [url.href, url.href.replace(/\/$/, "")].includes(anchor.textContent);
  return saysWhere
    ? anchor
    : [h("bdi", {}, anchor), " ", h("bdi", { class: "address", dir: "ltr" }, `(${url.href})`)];
}
