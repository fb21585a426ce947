// How a call ended. An error's words alone don't tell, since a tool may say anything.

import { textOf } from "./format.js";

/** Gives a label and a tone. */
export function fateOf(message, { attempts, isRejected }) {
  if (!message.is_error) return ["Done", "good"];
  if (isRejected) return ["Rejected", "plain"];
  const text = textOf(message);
  if (!attempts) return text.startsWith("Not run") ? ["Not run", "plain"] : ["Error", "bad"];
  if (/^(Outcome unknown: |Interrupted\..*outcome is unknown)/s.test(text))
    return ["Outcome unknown", "warn"];
  return text.startsWith("Interrupted.") ? ["Stopped", "plain"] : ["Error", "bad"];
}
