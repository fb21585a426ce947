// Requests to the server. Addresses are relative, since the app may be mounted under a prefix.

import { currentToken, replaceToken } from "./token.js";

/** Recorded as who approved, answered or cancelled. The server knows no users. */
export const ACTOR = "the web page";

export class ApiError extends Error {
  /** `status` is 0 if no answer came. */
  constructor(status, code, message) {
    super(message);
    Object.assign(this, { status, code });
  }
}

export function isPassing(error) {
  return error instanceof ApiError && (error.status === 0 || error.status >= 500);
}

/** A template tag that percent-encodes each id. */
export function path(parts, ...ids) {
  return String.raw(parts, ...ids.map(encodeURIComponent));
}

export async function request(address, { query, headers, ...options } = {}) {
  const url = `api/${address}${query ? `?${new URLSearchParams(query)}` : ""}`;
  for (;;) {
    const token = currentToken();
    // With no token it asks all the same, since a host may know its users by their cookies.
    const bearer = token ? { Authorization: `Bearer ${token}` } : {};
    const response = await overTheNetwork(fetch(url, { ...options, headers: { ...headers, ...bearer } }));
    if (response.ok) return response;
    if (response.status !== 401) throw await refusal(response);
    await replaceToken(token);
  }
}

export async function requestJson(address, options) {
  return parseJson(await overTheNetwork((await request(address, options)).text()));
}

export function get(address, query, signal) {
  return requestJson(address, { query, signal });
}

export function post(address, value, signal) {
  const headers = { "Content-Type": "application/json" };
  return requestJson(address, { method: "POST", headers, body: JSON.stringify(value), signal });
}

export async function overTheNetwork(promise) {
  try {
    return await promise;
  } catch (error) {
    throw error.name === "AbortError"
      ? error
      : new ApiError(0, "unreachable", "The server can't be reached.");
  }
}

/** Keeps every digit of a long number, or a person would approve another than the one that is used. */
export function parseJson(text) {
  if (!(JSON.rawJSON && /\d{16}/.test(text))) return JSON.parse(text);
  return JSON.parse(text, (_, value, { source }) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) ? JSON.rawJSON(source) : value,
  );
}

export async function refusal(response) {
  const { error } = await response.json().catch(() => ({}));
  return new ApiError(
    response.status,
    error?.code,
    error?.message ?? `The server answered ${response.status}.`,
  );
}
