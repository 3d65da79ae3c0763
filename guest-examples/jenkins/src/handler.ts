// Builds that failed, from the Jenkins Notification plugin in its JSON format.

import type * as sluice from "sluice:channel/handler@0.1.0";
import { reportingErrors } from "../../../host/templates/typescript/src/errors";

interface Notification {
  name: string;
  url?: string;
  build: Build;
}

interface Build {
  number: number;
  phase: string;
  status?: string;
  full_url?: string;
  scm?: { branch?: string; commit?: string };
  test_summary?: { total: number; failed: number; failed_tests?: string[] };
  log?: string;
}

interface Settings {
  /** The results to deliver. */
  statuses?: string[];
}

const FINISHED = ["COMPLETED", "FINALIZED"];
const TESTS_SHOWN = 20;
const LOG_LINES_SHOWN = 40;

export const handler: typeof sluice = {
  transformEvent: reportingErrors(({ body }, settings) => {
    const { statuses = ["FAILURE", "UNSTABLE"] }: Settings =
      JSON.parse(settings);
    const { name, url = name, build } = parse(body);
    if (!FINISHED.includes(build.phase)) {
      return { tag: "ignored", val: `the build is ${build.phase}` };
    }
    const status = build.status ?? "UNKNOWN";
    if (!statuses.includes(status)) {
      return { tag: "ignored", val: `${status} is not in settings.statuses` };
    }
    const meta: sluice.Fields = [
      ["job", name],
      ["status", status.toLowerCase()],
    ];
    if (build.scm?.branch) meta.push(["branch", build.scm.branch]);
    const event: sluice.Event = {
      content: `${name} #${build.number}: ${status}\n${details(build)}`.trim(),
      meta,
      // Jenkins reports a build in both finished phases. Jobs in different
      // folders can share a name, but not a URL.
      dedupeKey: `${url}#${build.number}:${status}`,
      topic: url,
      extra: [],
    };
    return { tag: "events", val: [event] };
  }),

  authorize: () => ({ tag: "allow" }),
  replyTarget: () => undefined,
};

function details({ full_url, scm, test_summary: tests, log }: Build): string {
  const lines = full_url ? [full_url] : [];
  if (scm?.commit) lines.push(`Commit ${scm.commit}`);
  if (tests?.failed) {
    const names = tests.failed_tests?.slice(0, TESTS_SHOWN) ?? [];
    lines.push(`${tests.failed} of ${tests.total} tests failed:`);
    lines.push(...names.map((name) => `- ${name}`));
  }
  if (log?.trim()) {
    lines.push("The log ends:");
    lines.push(...log.trimEnd().split("\n").slice(-LOG_LINES_SHOWN));
  }
  return lines.join("\n");
}

function parse(body: sluice.Body): Notification {
  const notification = body.tag === "text" && JSON.parse(body.val);
  if (notification?.name && notification.build?.phase) return notification;
  throw "the body is not a Jenkins notification";
}
