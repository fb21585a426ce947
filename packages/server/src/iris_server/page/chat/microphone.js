// A button that records, and puts what was said into the message. Nothing is sent to the agent.

import { abilities } from "../overview.js";
import { fill, h } from "../parts/dom.js";
import { icon } from "../parts/icons.js";
import { transcriptOf } from "./attachments.js";

const LONGEST_MS = 5 * 60_000;

export function microphoneButton(outgoing, signal) {
  const button = h("button", { type: "button", class: "quiet", hidden: true });
  let [recorder, isBusy] = [null, false];

  function show(label) {
    fill(button, icon("microphone"), label).classList.toggle("recording", Boolean(recorder));
  }

  async function record() {
    if (!navigator.mediaDevices)
      throw new Error("A browser offers the microphone only on HTTPS or localhost.");
    const stream = await navigator.mediaDevices.getUserMedia({ audio: true });
    const timer = setTimeout(() => recorder.stop(), LONGEST_MS);
    try {
      signal.throwIfAborted();
      recorder = new MediaRecorder(stream);
      recorder.start();
      show("Stop recording");
      return await new Promise((resolve) => (recorder.ondataavailable = (event) => resolve(event.data)));
    } finally {
      clearTimeout(timer);
      recorder = null;
      for (const track of stream.getTracks()) track.stop();
    }
  }

  button.addEventListener("click", async () => {
    if (isBusy) return recorder?.stop();
    isBusy = true;
    outgoing.report("");
    try {
      const audio = await record();
      show("Transcribing…");
      outgoing.addText(await transcriptOf(audio));
    } catch (error) {
      if (error.name !== "AbortError") outgoing.report(`Nothing was transcribed. ${error.message}`);
    } finally {
      isBusy = false;
      show("Speak");
    }
  });
  signal.addEventListener("abort", () => recorder?.stop());
  // Later, since a request may open the form for the token, which must find the view's focus to give it back.
  Promise.resolve()
    .then(abilities)
    .then(
      ({ speech }) => (button.hidden = !speech),
      () => {},
    );
  show("Speak");
  return button;
}
