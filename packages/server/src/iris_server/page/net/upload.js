// Sending a file. It takes XMLHttpRequest, because fetch says nothing of an upload's progress.

import { ApiError, refusal } from "./api.js";
import { currentToken, replaceToken } from "./token.js";

/** Gives the answer as a `Blob`. `onProgress` is given the share that has been sent. */
export async function upload(address, file, { signal, onProgress } = {}) {
  for (;;) {
    const token = currentToken();
    const { status, response } = await sent(`api/${address}`, file, token, signal, onProgress);
    if (status < 300) return response;
    if (status !== 401) throw await refusal(new Response(response, { status }));
    await replaceToken(token);
  }
}

function sent(url, file, token, signal, onProgress) {
  signal?.throwIfAborted();
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", url);
    request.responseType = "blob";
    if (token) request.setRequestHeader("Authorization", `Bearer ${token}`);
    request.setRequestHeader("Content-Type", "application/octet-stream");
    request.upload.onprogress = ({ loaded, total }) => onProgress?.(total ? loaded / total : 1);
    request.onload = () => resolve(request);
    request.onerror = () => reject(new ApiError(0, "unreachable", "The server can't be reached."));
    request.onabort = () => reject(signal.reason);
    signal?.addEventListener("abort", () => request.abort());
    request.send(file);
  });
}
