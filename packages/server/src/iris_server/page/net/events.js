// A run's server-sent events, read with fetch, because EventSource can't send the token.
// A reader has `runId`, `lastEventId`, `hasEnded`, `take(kind, data, id)` and `dropDraft()`.

import { setConnection } from "../parts/notices.js";
import { ApiError, isPassing, overTheNetwork, parseJson, path, request } from "./api.js";

const SHORTEST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 4000;

/** What is stored now. */
export async function catchUp(reader, signal) {
  await read(await open(reader, false, signal), reader);
}

/** The same as a list, each with its `kind`. */
export async function storedEvents(runId) {
  const events = [];
  await catchUp({ runId, lastEventId: 0, take: (kind, event) => events.push({ ...event, kind }) });
  return events;
}

/** Until the run ends. This holds a connection, so a tab follows one run, and none while it is hidden. */
export async function follow(reader, signal) {
  let pause = SHORTEST_PAUSE_MS;
  try {
    while (!reader.hasEnded) {
      await untilVisible();
      signal.throwIfAborted();
      const attempt = new AbortController();
      const end = () => attempt.abort();
      signal.addEventListener("abort", end, { signal: attempt.signal });
      document.addEventListener("visibilitychange", end, { signal: attempt.signal });
      const known = reader.lastEventId;
      try {
        const response = await open(reader, true, attempt.signal);
        setConnection(reader, "");
        // A new connection gets the current reply from its beginning.
        reader.dropDraft();
        await read(response, reader);
      } catch (error) {
        if (attempt.signal.aborted) continue;
        if (!isPassing(error)) throw error;
      } finally {
        end();
      }
      if (reader.hasEnded) return;
      setConnection(reader, "Reconnecting…");
      if (reader.lastEventId > known) pause = SHORTEST_PAUSE_MS;
      await new Promise((resolve) => setTimeout(resolve, pause));
      pause = Math.min(pause * 1.5, LONGEST_PAUSE_MS);
    }
  } finally {
    setConnection(reader, "");
  }
}

async function untilVisible() {
  while (document.hidden) {
    await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
  }
}

function open(reader, wait, signal) {
  const headers = { "Last-Event-ID": reader.lastEventId };
  return request(path`runs/${reader.runId}/events`, { query: { wait }, headers, signal });
}

async function read(response, reader) {
  const chunks = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  let fields = new Map();
  for (;;) {
    const { value, done } = await overTheNetwork(chunks.read());
    if (done) return;
    const lines = value.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop();
    for (const line of lines.map((one) => one.trimEnd())) {
      const colon = line.indexOf(":");
      if (line) fields.set(line.slice(0, colon), line.slice(colon + 1).trimStart());
      else {
        if (fields.has("data")) deliver(fields, reader);
        fields = new Map();
      }
    }
  }
}

function deliver(fields, reader) {
  const data = parseJson(fields.get("data"));
  if (fields.get("event") === "error") {
    throw new ApiError(data.error.code === "not_found" ? 404 : 503, data.error.code, data.error.message);
  }
  reader.take(fields.get("event"), data, Number(fields.get("id") ?? 0));
}
