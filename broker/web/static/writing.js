// Sends a change to the server as the user who is logged in. A failure throws, with words to show.

import { PATIENCE_MS, formKey, renewLogin } from "./login.js";

export const DOUBLE_TAP_MS = 400;

// With `isLeaving`, it outlives the page, and asks for no login.
export async function post(path, body = {}, { key, isLeaving = false } = {}) {
  const send = () => fetch(path, {
    method: "POST",
    headers: { "Content-Type": "application/json", "X-CSRF-Token": formKey(), ...(key && { "Idempotency-Key": key }) },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(PATIENCE_MS),
    keepalive: isLeaving,
  }).catch(() => null);
  let reply = await send();
  if ([401, 403].includes(reply?.status) && !isLeaving) {
    await renewLogin();
    reply = await send();
  }
  const answer = await reply?.json().catch(() => undefined);
  if (reply?.ok && answer !== undefined) return answer;
  // Without a refusal of the request itself, only the reply may have been lost.
  const isRefused = answer !== undefined && reply.status < 500;
  throw Object.assign(new Error(answer?.detail ?? "the server did not answer"), { isRefused, standing: answer?.standing });
}

// The server stores a remark once, however often it arrives with the same key.
export const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

export const notSaved = (error) => `${error.isRefused ? "was not saved" : "may not be saved"}: ${error.message}.`;
