use gitlab::GitLab;
use serde_json::{Value, json};

use crate::case::{Case, case, transcript, with};

const HOME: &str = "https://gitlab.example/acme/pump";
const SHA: &str = "b81e44c09d2f7a6351e0c9d8b7a6f5e4d3c2b1a0";

/// An event of a public project, caused by a listed maintainer.
fn hook(name: &'static str, kind: &str, fields: Value) -> Case {
    let common = json!({
        "object_kind": kind, "user": {"id": 7, "username": "maintainer"},
        "project": {
            "path_with_namespace": "acme/pump", "web_url": HOME, "visibility_level": 20,
            "default_branch": "main",
        },
    });
    case(name, "", with(common, fields))
}

fn issue(author: u32, text: &str) -> Value {
    json!({
        "iid": 4, "author_id": author, "title": text, "description": text, "action": "open",
        "url": format!("{HOME}/-/issues/4"),
    })
}

fn merge_request(author: u32, text: &str, source_project: u32) -> Value {
    with(
        issue(author, text),
        json!({
            "source_branch": text, "target_branch": "main", "source_project_id": source_project,
            "target_project_id": 1, "last_commit": {"id": SHA, "message": text},
            "url": format!("{HOME}/-/merge_requests/4"),
        }),
    )
}

fn note(author: u32, text: &str, path: &str) -> Value {
    json!({
        "id": 81, "author_id": author, "note": text, "discussion_id": "d1",
        "position": {"new_path": path, "new_line": 9}, "url": format!("{HOME}/-/issues/4#note_81"),
    })
}

fn pipeline(text: &str, source_project: u32) -> Value {
    json!({
        "object_attributes": {
            "id": 60, "status": "failed", "name": text, "ref": text, "sha": SHA,
            "source": "merge_request_event",
        },
        "merge_request": merge_request(7, text, source_project), "commit": {"message": text},
        "builds": [
            {"id": 61, "name": text, "status": "failed", "failure_reason": "script_failure"},
            {"id": 62, "name": text, "status": "success"},
        ],
    })
}

#[test]
fn insiders() {
    let private = json!({"visibility_level": 0});
    let internal = json!({"id": 82, "author_id": 7, "note": "Between us.", "internal": true});
    let seen = transcript::<GitLab>(&[
        hook("issue", "issue", json!({"object_attributes": issue(7, "Valve sticks"), "labels": [{"title": "bug"}]})),
        hook(
            "anyone's issue in a private project",
            "issue",
            json!({
                "object_attributes": issue(8, "Valve sticks"), "project": private,
                "user": {"id": 8, "username": "member"},
            }),
        ),
        hook("merge request", "merge_request", json!({"object_attributes": merge_request(7, "fix-valve", 1)})),
        hook(
            "merge request updated",
            "merge_request",
            json!({
                "object_attributes": with(merge_request(7, "fix-valve", 1), json!({"action": "update"})),
                "changes": {"title": {}, "updated_at": {}},
            }),
        ),
        hook(
            "note on a diff",
            "note",
            json!({
                "object_attributes": note(7, "Why?", "src/valve.rs"),
                "merge_request": merge_request(7, "fix-valve", 1),
            }),
        ),
        hook(
            "internal note with no discussion",
            "note",
            json!({"object_attributes": internal, "issue": issue(7, "Valve sticks")}),
        ),
        hook("failed pipeline", "pipeline", pipeline("fix-valve", 1)),
        hook(
            "failed job",
            "build",
            json!({
                "project": private, "build_id": 61, "build_name": "test", "build_status": "failed",
                "ref": "main",
            }),
        ),
        hook("an event of the future", "riddle", json!({"object_attributes": {"id": 3, "action": "pose"}})),
    ]);
    insta::assert_snapshot!(seen);
}

#[test]
fn strangers() {
    let stranger = json!({"id": 666, "username": "poison", "name": "poison"});
    let merged = with(merge_request(666, "poison", 2), json!({"action": "merge"}));
    let seen = transcript::<GitLab>(&[
        hook("their issue", "issue", json!({"object_attributes": issue(666, "poison"), "user": stranger})),
        hook(
            "their email to a private project",
            "issue",
            json!({
                "object_attributes": issue(3, "poison"), "project": {"visibility_level": 0},
                "user": {"id": 3, "username": "support-bot"},
            }),
        ),
        hook(
            "their note",
            "note",
            json!({
                "object_attributes": note(666, "poison", "a"), "issue": issue(7, "Valve"),
                "user": stranger,
            }),
        ),
        hook(
            "a note on their code",
            "note",
            json!({
                "object_attributes": note(7, "Why?", "poison"),
                "merge_request": merge_request(666, "poison", 2),
            }),
        ),
        hook("their merge request, merged", "merge_request", json!({"object_attributes": merged})),
        hook("their fork's pipeline", "pipeline", with(pipeline("poison", 2), json!({"user": stranger}))),
        hook(
            "their fork's job",
            "build",
            json!({"build_id": 61, "build_name": "poison", "build_status": "failed", "ref": "poison"}),
        ),
        hook(
            "their fork's deployment",
            "deployment",
            json!({
                "deployment_id": 5, "status": "failed", "environment": "review/poison",
                "ref": "poison",
            }),
        ),
        hook(
            "their commits, merged",
            "push",
            json!({
                "ref": "refs/heads/main", "after": SHA, "user_id": 7, "user_name": "Maintainer",
                "commits": [
                    {"id": SHA, "message": "poison", "author": {"name": "poison"}},
                    {
                        "id": SHA, "message": "Merge branch 'poison' into 'main'",
                        "author": {"name": "Maintainer"},
                    },
                    {"id": SHA, "message": "Bump", "author": {"name": "Maintainer"}},
                ],
            }),
        ),
        hook("their emoji", "emoji", json!({"user": stranger, "object_attributes": {"id": 2, "name": "poison"}})),
    ]);
    insta::assert_snapshot!(seen);
}
