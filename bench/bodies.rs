//! Payloads in the platforms' shapes. `NONCE` marks the place that makes each request distinct.

use serde_json::{Value, json};

pub const NONCE: &str = "@@nonce@@@@@";

fn with_urls(mut object: Value, base: &str, names: &str) -> Value {
    for name in names.split(' ') {
        object[format!("{name}_url")] = format!("https://api.github.com/{base}/{name}{{/{name}_id}}").into();
    }
    object
}

fn user(login: &str, id: u64) -> Value {
    let user = json!({ "login": login, "id": id, "node_id": "MDQ6VXNlcjIxMDMxMDY3", "gravatar_id": "", "type": "User", "site_admin": false });
    with_urls(
        user,
        &format!("users/{login}"),
        "avatar self html followers following gists starred subscriptions organizations repos events received_events",
    )
}

/// A comment on an issue, about 13 KB and mostly URLs, as GitHub's are.
pub fn github_comment(text: &str) -> Value {
    let (author, time) = (user("maintainer", 21_031_067), "2027-01-02T08:00:00Z");
    let issue = json!({
        "id": 444_500_041, "number": 17, "title": "Uploads time out on slow links", "user": author, "state": "open", "locked": false,
        "labels": [{ "id": 1, "name": "bug", "color": "d73a4a", "default": true }], "assignee": author, "assignees": [author],
        "comments": 3, "created_at": time, "updated_at": time, "closed_at": null, "author_association": "OWNER",
        "body": "An upload of more than a minute is cut off.\r\n\r\nSeen on two machines.",
    });
    let comment = json!({
        "id": 492_700_400, "html_url": "https://github.com/acme/shop/issues/17#issuecomment-492700400", "user": author,
        "created_at": time, "updated_at": time, "author_association": "OWNER", "body": text,
    });
    let repository = json!({
        "id": 186_853_002, "name": "shop", "full_name": "acme/shop", "private": false, "owner": user("acme", 2),
        "html_url": "https://github.com/acme/shop", "description": null, "fork": false, "created_at": time, "pushed_at": time,
        "size": 1024, "stargazers_count": 0, "language": "Rust", "has_issues": true, "archived": false, "default_branch": "main",
    });
    let links = "forks keys collaborators teams hooks issue_events events assignees branches tags blobs git_tags git_refs trees statuses \
                 languages stargazers contributors subscribers subscription commits git_commits comments issue_comment contents compare \
                 merges archive downloads issues pulls milestones notifications labels releases deployments git ssh clone svn";
    json!({
        "action": "created",
        "issue": with_urls(issue, "repos/acme/shop/issues/17", "repository labels comments events timeline reactions"),
        "comment": with_urls(comment, "repos/acme/shop/issues/comments/492700400", "issue reactions"),
        "repository": with_urls(repository, "repos/acme/shop", links),
        "organization": user("acme", 2),
        "sender": author,
        "installation": { "id": 1, "node_id": NONCE },
    })
}

pub fn github_sized() -> String {
    github_comment("The retry loop never resets its timer. Could you look at upload.rs and add a test?").to_string()
}

/// A body of about `bytes` that the provider's own handler delivers, grown where real ones grow.
pub fn of_size(provider: &str, bytes: usize) -> String {
    let sentence = "Der Aufruf 呼び出し failed \"twice\" at step 4;\n";
    let text = sentence.repeat((bytes.saturating_sub(400) / (sentence.len() + 3)).max(1));
    let many = |each: usize, item: &dyn Fn(usize) -> Value| (0..(bytes / each).max(1)).map(item).collect::<Value>();
    let commit = |number| {
        let author = json!({ "name": "maintainer", "username": "maintainer", "email": "maintainer@example.com" });
        json!({ "id": format!("{number:040x}"), "message": format!("Change {number}\n\n{sentence}"), "author": author, "modified": ["src/upload.rs"] })
    };
    let mut body = match provider {
        "github" => json!({
            "ref": "refs/heads/main", "commits": many(250, &commit), "sender": { "id": 1, "login": "maintainer" },
            "repository": { "full_name": "acme/shop", "default_branch": "main", "private": true },
        }),
        "gitlab" => json!({
            "object_kind": "push", "ref": "refs/heads/main", "user_id": 1, "commits": many(250, &commit),
            "project": { "id": 1, "path_with_namespace": "acme/shop", "default_branch": "main", "visibility_level": 0 },
        }),
        "slack" => {
            json!({ "type": "event_callback", "event": { "type": "message", "channel_type": "im", "channel": "D1", "user": "1", "text": text, "ts": NONCE } })
        }
        "telegram" => {
            json!({ "update_id": NONCE, "message": { "message_id": 1, "from": { "id": 1 }, "chat": { "id": 1, "type": "private" }, "text": text } })
        }
        "discord" => {
            json!({ "type": 2, "id": NONCE, "user": { "id": "1" }, "data": { "type": 1, "name": "ask", "options": [{ "type": 3, "name": "text", "value": text }] } })
        }
        "alertmanager" | "grafana" => {
            let alert = |number| json!({ "status": "firing", "labels": { "alertname": "Disk", "instance": format!("node-{number}") }, "annotations": { "summary": sentence } });
            json!({ "status": "firing", "groupKey": NONCE, "commonLabels": { "alertname": "Disk" }, "alerts": many(160, &alert) })
        }
        "sentry" => {
            let frame = |number| json!({ "filename": "upload.py", "function": format!("step_{number}"), "lineno": number, "in_app": true, "context_line": sentence });
            let exception = json!({ "values": [{ "type": "Timeout", "stacktrace": { "frames": many(160, &frame) } }] });
            json!({ "action": "triggered", "data": { "triggered_rule": "errors", "event": { "title": "Timeout", "exception": exception } } })
        }
        "stripe" => {
            json!({ "id": NONCE, "type": "invoice.paid", "data": { "object": { "id": "in_1", "object": "invoice", "lines": many(250, &commit) } } })
        }
        "pagerduty" => {
            json!({ "event": { "id": NONCE, "event_type": "incident.annotated", "data": { "id": "P1", "content": text } } })
        }
        "linear" => json!({ "type": "Comment", "action": "create", "data": { "id": NONCE, "body": text } }),
        "circleci" => {
            json!({ "id": NONCE, "type": "job-completed", "job": { "name": "test", "status": "failed" }, "pipeline": { "vcs": { "commit": { "body": text } } } })
        }
        "buildkite" => {
            json!({ "event": "build.finished", "build": { "id": NONCE, "state": "failed", "jobs": many(250, &commit) } })
        }
        _ => json!({ "type": "note", "text": text }),
    };
    body["nonce"] = NONCE.into();
    body.to_string()
}
