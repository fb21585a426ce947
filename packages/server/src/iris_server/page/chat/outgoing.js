// A message that isn't sent yet. It outlives its view, and its text outlives a reload.
// It tells whichever view shows it of each "change", and that it is "sent".

import { post } from "../net/api.js";
import { abilities } from "../overview.js";
import { recall, remember } from "../parts/storage.js";
import { isImage, preparedImage, requireRoom, transcriptOf, uploaded } from "./attachments.js";

const MOST_IMAGES = 20;
const messages = new Map();

/** `sessionId` is undefined for a conversation that is yet to begin. */
export function outgoingFor(sessionId) {
  if (!messages.has(sessionId)) messages.set(sessionId, new Outgoing(sessionId));
  return messages.get(sessionId);
}

class Outgoing extends EventTarget {
  /** Each has its `file`, and a `status` while something is being done with it. */
  attachments = [];
  problem = "";
  /** Null, "uploading" while it can still be cancelled, or "posting". */
  stage = null;
  #sessionId;
  /** An upload is erased with its conversation, so a new one gets its id before it begins. */
  #uploadedFor = null;
  #sending = null;

  constructor(sessionId) {
    super();
    this.#sessionId = sessionId;
    const lost = recall(this.#key("files"));
    if (lost) this.problem = `Attachments don't outlive a reload. Attach again: ${lost}`;
    remember(this.#key("files"), "");
  }

  get text() {
    return recall(this.#key("text"));
  }

  set text(value) {
    remember(this.#key("text"), value);
  }

  addText(words) {
    this.text = [this.text.trimEnd(), words].filter(Boolean).join(" ");
    this.#changed();
  }

  report(problem) {
    this.problem = problem;
    this.#changed();
  }

  attach(files) {
    this.problem = "";
    for (const file of files) {
      const attachment = { file, life: new AbortController(), status: "Checking…" };
      this.attachments.push(attachment);
      attachment.ready = this.#prepare(attachment).catch((error) => {
        if (error.name === "AbortError") return;
        this.problem = `${this.problem} ${file.name} can't be attached. ${error.message}`.trim();
        this.remove(attachment);
      });
    }
    this.#changed();
  }

  /** A message that is on its way would lack it, so that is cancelled. */
  remove(attachment) {
    this.cancel();
    this.#drop(attachment);
  }

  cancel() {
    this.#sending?.abort();
  }

  /** If it fails, the message stays as it is. `deliver` is given the function that posts it. */
  async send(deliver) {
    if (this.stage || !(this.text.trim() || this.attachments.length)) return;
    const { signal } = (this.#sending = new AbortController());
    this.problem = "";
    this.#become("uploading");
    try {
      const cancelled = new Promise((resolve) => signal.addEventListener("abort", resolve));
      await Promise.race([Promise.all(this.attachments.map((one) => one.ready)), cancelled]);
      const [typed, attachments] = [this.text, [...this.attachments]];
      for (const one of attachments)
        if (!one.image && !signal.aborted) one.path ??= await this.#upload(one, signal);
      signal.throwIfAborted();
      this.#become("posting");
      const accepted = await deliver(() => this.#post(typed, attachments), typed, attachments);
      // More may have been typed meanwhile.
      if (this.text.startsWith(typed)) this.text = this.text.slice(typed.length);
      this.attachments = this.attachments.filter((one) => !attachments.includes(one));
      this.#uploadedFor = null;
      if (!this.#sessionId) this.#moveTo(outgoingFor(accepted.session_id));
      this.dispatchEvent(new CustomEvent("sent", { detail: accepted }));
    } catch (error) {
      if (error.name !== "AbortError") this.problem = error.message;
    } finally {
      this.#become(null);
    }
  }

  async #prepare(attachment) {
    const { file, life } = attachment;
    await requireRoom(file);
    if (isImage(file)) {
      const images = this.attachments.filter((one) => isImage(one.file));
      if (images.indexOf(attachment) >= MOST_IMAGES)
        throw new Error(`A message takes ${MOST_IMAGES} images.`);
      attachment.image = await preparedImage(file, this.#watching(attachment, life.signal, "Checking…"));
    } else if (file.type.startsWith("audio/") && (await abilities()).speech) {
      this.addText(await transcriptOf(file, this.#watching(attachment, life.signal, "Transcribing…")));
      this.#drop(attachment);
    }
    attachment.status = "";
    this.#changed();
  }

  async #upload(attachment, signal) {
    try {
      this.#uploadedFor ??= this.#sessionId ?? newId("ses");
      return await uploaded(attachment.file, this.#uploadedFor, this.#watching(attachment, signal, "Saving…"));
    } catch (error) {
      throw signal.aborted ? error : new Error(`${attachment.file.name} wasn't uploaded. ${error.message}`);
    } finally {
      attachment.status = "";
    }
  }

  #watching(attachment, signal, afterwards) {
    const onProgress = (share) => {
      attachment.status = share < 1 ? `${Math.floor(100 * share)}%` : afterwards;
      this.#changed();
    };
    onProgress(0);
    return { signal, onProgress };
  }

  async #post(typed, attachments) {
    const images = attachments.filter((one) => one.image).map((one) => one.image);
    const lines = attachments.filter((one) => one.path).map((one) => `Attached file: ${one.path}`);
    const text = [typed.trim() && typed, lines.join("\n")].filter(Boolean).join("\n\n");
    const input = images.length ? [...(text ? [{ type: "text", text }] : []), ...images] : text;
    if (new Blob([JSON.stringify(input)]).size > (await abilities()).max_body_bytes) {
      throw new Error("This is too much for one message. Send fewer images, or attach long text as a file.");
    }
    const key = this.#key("sending");
    const content = JSON.stringify([
      text,
      attachments.map(({ file }) => [file.name, file.size, file.lastModified]),
    ]);
    // The same message again gets the same ids, so it runs once even if only the answer was lost.
    const last = JSON.parse(recall(key) || "{}");
    const ids =
      last.content === content
        ? last.ids
        : { run_id: newId("run"), session_id: this.#sessionId ?? this.#uploadedFor ?? newId("ses") };
    remember(key, JSON.stringify({ content, ids }));
    const accepted = await post("runs", { input, ...ids });
    remember(key, "");
    return accepted;
  }

  /** For what was written while a conversation's first message was on its way. */
  #moveTo(other) {
    const files = this.attachments.map((one) => one.file);
    for (const one of this.attachments) this.#drop(one);
    [other.text, this.text] = [this.text, ""];
    other.attach(files);
  }

  #drop(attachment) {
    attachment.life.abort();
    this.attachments = this.attachments.filter((one) => one !== attachment);
    this.#changed();
  }

  #become(stage) {
    this.stage = stage;
    this.#changed();
  }

  #changed() {
    remember(this.#key("files"), this.attachments.map((one) => one.file.name).join(", "));
    this.dispatchEvent(new Event("change"));
  }

  #key(name) {
    return `${name}:${this.#sessionId ?? ""}`;
  }
}

// crypto.randomUUID is absent on plain HTTP.
function newId(prefix) {
  const bytes = [...crypto.getRandomValues(new Uint8Array(12))];
  return `${prefix}_${bytes.map((byte) => byte.toString(16).padStart(2, "0")).join("")}`;
}
