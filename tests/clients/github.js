// Made-up payloads in GitHub's form.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "./site.js";

export const failedRun = JSON.parse(readFileSync(join(ROOT, "examples/failed-run.json")));
export const { repository, sender } = failedRun;

export function comment(body, user = sender, author_association = "MEMBER") {
  const html_url = `${repository.html_url}/issues/12`;
  return {
    action: "created",
    repository,
    sender: user,
    issue: { number: 12, title: "Uploads time out", user: sender, author_association: "MEMBER", html_url },
    comment: { id: 501, body, user, author_association, html_url: `${html_url}#issuecomment-501` },
  };
}
