// Stored images and files. They need the token, so they are fetched and given a blob: address.

import { overTheNetwork, path, request } from "../net/api.js";
import { inTurn } from "../net/turns.js";
import { actionButton, problemLine } from "./actions.js";
import { h } from "./dom.js";
import { fileSize } from "./format.js";
import { icon } from "./icons.js";
import { literal } from "./literal.js";

// A blob: address has this page's origin, so it never gets a type that could hold a script.
export const IMAGE_TYPES = new Set(["image/png", "image/jpeg", "image/webp", "image/gif"]);
const BYTES = "application/octet-stream";
const SAVING_MS = 60_000;

export async function saveFile(response, name) {
  const address = URL.createObjectURL(new Blob([await overTheNetwork(response.blob())], { type: BYTES }));
  h("a", { href: address, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(address), SAVING_MS);
}

async function addressOf(digest, type, signal) {
  const bytes = await overTheNetwork((await request(path`blobs/${digest}`, { signal })).blob());
  const address = URL.createObjectURL(new Blob([bytes], { type }));
  signal.addEventListener("abort", () => URL.revokeObjectURL(address));
  return address;
}

export function imagesOf(message, signal) {
  const images = message.content.filter((block) => block.type === "image");
  return (
    images.length > 0 &&
    h(
      "div",
      { class: "images" },
      images.map((block) => storedImage(block, signal)),
    )
  );
}

function storedImage({ digest, media_type: type, width, height }, signal) {
  const image = h("img", { alt: `An image, ${width} by ${height}`, width, height });
  inTurn(() => addressOf(digest, IMAGE_TYPES.has(type) ? type : BYTES, signal)).then(
    (address) => (image.src = address),
    (error) => image.replaceWith(h("p", { class: "muted" }, `An image can't be shown. ${error.message}`)),
  );
  return image;
}

export function downloadButton({ name, digest, size }, signal, label = name) {
  const problem = problemLine();
  const face = [
    icon("download"),
    h("span", {}, literal(label)),
    h("small", { class: "muted" }, fileSize(size)),
  ];
  const button = actionButton(face, { class: "download" }, problem, async () => {
    await saveFile(await request(path`blobs/${digest}`, { signal }), name.split("/").at(-1));
  });
  return h("div", {}, button, problem);
}
