// What is done with a file before a message can carry it.

import { upload } from "../net/upload.js";
import { abilities } from "../overview.js";
import { IMAGE_TYPES } from "../parts/blobs.js";
import { fileSize } from "../parts/format.js";

const MOST_NAME_BYTES = 200;

export const isImage = (file) => IMAGE_TYPES.has(file.type);

export async function requireRoom(file) {
  const { max_body_bytes: most } = await abilities();
  if (file.size > most)
    throw new Error(`It has ${fileSize(file.size)}, and this server takes ${fileSize(most)}.`);
}

/** The server checks it and scales it down. Gives it as a block of an input. */
export async function preparedImage(file, options) {
  return JSON.parse(await (await upload("images", file, options)).text());
}

export async function transcriptOf(audio, options) {
  await requireRoom(audio);
  const { text } = JSON.parse(await (await upload("transcriptions", audio, options)).text());
  if (!text) throw new Error("No speech was heard.");
  return text;
}

/** Gives its path in the workspace. */
export async function uploaded(file, sessionId, options) {
  const query = new URLSearchParams({ name: cleanName(file.name), session_id: sessionId });
  return JSON.parse(await (await upload(`uploads?${query}`, file, options)).text()).path;
}

/** One that any file system takes, and that a model can write back. Its end is kept, for the extension. */
function cleanName(name) {
  const characters = [...name.replace(/\p{Z}/gu, " ").replace(/[\p{C}/\\:]/gu, "-")];
  while (new Blob(characters).size > MOST_NAME_BYTES) characters.shift();
  return /[^. ]/.test(characters.join("")) ? characters.join("") : "file";
}
