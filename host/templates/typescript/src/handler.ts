// Tells Claude about failed deploys.

import type * as sluice from "sluice:channel/handler@0.1.0";

interface Deploy {
  service?: string;
  status?: string;
  message?: string;
}

interface Settings {
  /** A service whose deploys are not delivered. */
  mute?: string;
}

export const handler: typeof sluice = {
  transformEvent({ body }) {
    const { service, status, message = "" } = parse(body);
    if (!service) throw "the body names no service";
    if (status !== "failed") {
      return { tag: "ignored", val: "the deploy did not fail" };
    }
    const event: sluice.Event = {
      content: `Deploy of ${service} failed: ${message}`,
      meta: [["service", service]],
      topic: service,
      extra: [],
    };
    return { tag: "events", val: [event] };
  },

  authorize(event, settings) {
    const { mute }: Settings = JSON.parse(settings);
    return event.topic === mute
      ? { tag: "deny", val: "the service is muted" }
      : { tag: "allow" };
  },

  replyTarget(event) {
    return { kind: "http", params: [["conversation", event.topic ?? ""]] };
  },
};

// A thrown string is the handler's error. A thrown `Error` is a crash.
function parse(body: sluice.Body): Deploy {
  if (body.tag !== "text") throw "the body is not text";
  try {
    return JSON.parse(body.val) ?? {};
  } catch (error) {
    throw `the body is not JSON: ${error}`;
  }
}
