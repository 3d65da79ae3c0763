//! Parts of payloads from a public repository. All that the stranger wrote says `poison`.

use serde_json::{Value, json};

use crate::case::{Case, case, with};

pub const HOME: &str = "https://github.example/acme/pump";
pub const SHA: &str = "4f2a9c1d7e0b3a5968c2d1e0f9a8b7c6d5e4f3a2";

pub fn maintainer() -> Value {
    json!({"id": 2, "login": "maintainer"})
}

pub fn stranger() -> Value {
    json!({"id": 666, "login": "poison"})
}

pub fn hook(name: &'static str, event: &'static str, fields: Value) -> Case {
    case(name, event, body(fields))
}

pub fn body(fields: Value) -> Value {
    let repository = json!({
        "id": 100, "full_name": "acme/pump", "html_url": HOME, "private": false,
        "default_branch": "main", "owner": {"id": 1, "login": "acme"},
    });
    with(json!({"repository": repository, "sender": maintainer()}), fields)
}

pub fn issue() -> Value {
    json!({
        "number": 12, "title": "Valve sticks", "body": "It stays open.\r\n\r\nSince Tuesday.",
        "user": maintainer(), "author_association": "MEMBER", "labels": [{"name": "bug"}],
        "html_url": format!("{HOME}/issues/12"),
    })
}

pub fn pull() -> Value {
    let head = json!({"ref": "fix-valve", "sha": SHA, "repo": {"id": 100}, "user": {"id": 1}});
    with(issue(), json!({"head": head, "base": {"ref": "main"}, "html_url": format!("{HOME}/pull/12")}))
}

pub fn comment() -> Value {
    json!({
        "id": 9007199254740993123_u64, "body": "Please add a test. 直してください 🙏",
        "user": maintainer(), "author_association": "COLLABORATOR",
        "html_url": format!("{HOME}/issues/12#c1"),
    })
}

pub fn review_comment() -> Value {
    let hunk = "@@ -1,2 +1,2 @@\n fn close() {\n-    wait();\n+    shut();";
    with(
        comment(),
        json!({
            "path": "src/valve.rs", "start_line": 1, "line": 2, "diff_hunk": hunk,
            "in_reply_to_id": 55,
        }),
    )
}

pub fn by_stranger(post: Value) -> Value {
    with(
        post,
        json!({
            "title": "poison", "body": "poison", "user": stranger(),
            "author_association": "CONTRIBUTOR",
        }),
    )
}

pub fn from_fork(pull: Value) -> Value {
    let fork = json!({"id": 200, "full_name": "poison/poison"});
    with(pull, json!({"head": {"ref": "poison", "label": "poison:poison", "user": stranger(), "repo": fork}}))
}

pub fn workflow_run(changes: Value) -> Value {
    let run = json!({
        "id": 3141, "name": "CI", "event": "push", "conclusion": "failure", "run_attempt": 2,
        "head_branch": "main", "head_sha": SHA, "head_repository": {"id": 100},
        "html_url": format!("{HOME}/actions/runs/3141"),
    });
    with(json!({"action": "completed", "workflow": {"name": "CI"}, "workflow_run": run}), changes)
}

pub fn check_run(changes: Value) -> Value {
    let check = json!({
        "id": 77, "name": "lint", "conclusion": "failure", "head_sha": SHA,
        "app": {"slug": "linter"},
        "check_suite": {"head_branch": "main"}, "output": {"title": "2 problems"},
        "html_url": format!("{HOME}/runs/77"),
    });
    json!({"action": "completed", "check_run": with(check, changes)})
}

pub fn push(git_ref: &str, commits: &[(&str, &str)]) -> Value {
    let commit =
        |(author, message): &(&str, &str)| json!({"id": SHA, "message": message, "author": {"username": author}});
    let commits: Vec<_> = commits.iter().map(commit).collect();
    json!({
        "ref": git_ref, "after": SHA, "commits": commits,
        "compare": format!("{HOME}/compare/a...b"),
    })
}
