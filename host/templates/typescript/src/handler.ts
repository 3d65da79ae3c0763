// Tells Claude about failed deploys.

import type * as sluice from "sluice:channel/handler@0.1.0";
import { reportingErrors } from "./errors";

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
  transformEvent: reportingErrors(({ body }) => {
    if (body.tag !== "text") throw "the body is not text";
    const { service, status, message = "" }: Deploy = JSON.parse(body.val);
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
  }),

  authorize: reportingErrors((event, settings) => {
    const { mute }: Settings = JSON.parse(settings);
    return event.topic === mute
      ? { tag: "deny", val: "the service is muted" }
      : { tag: "allow" };
  }),

  replyTarget: reportingErrors((event) => ({
    kind: "http",
    params: [["conversation", event.topic ?? ""]],
  })),
};
