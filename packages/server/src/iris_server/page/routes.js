// The views' addresses. They are in the fragment, so the server needn't know them.

const encode = encodeURIComponent;

export const to = {
  newConversation: "#/",
  inbox: "#/attention",
  configuration: "#/configuration",
  usage: "#/cost",
  conversation: (sessionId) => `#/conversations/${encode(sessionId)}`,
  run: (runId) => `#/runs/${encode(runId)}`,
  runConfiguration: (runId, activationId = "") => `#/configurations/${encode(runId)}/${encode(activationId)}`,
  changes: (runId) => `#/changes/${encode(runId)}`,
  rerun: (runId) => `#/reruns/${encode(runId)}`,
  step: (runId, step) => `#/runs/${encode(runId)}/${step}`,
};

export function currentRoute() {
  try {
    const [view = "", id, detail] = location.hash.split("/").slice(1).map(decodeURIComponent);
    return { view, id, detail, step: /^\d+$/.test(detail) ? Number(detail) : null };
  } catch {
    return { view: null };
  }
}
