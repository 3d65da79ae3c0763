mod fixtures;

use github::GitHub;
use serde_json::{Value, json};
use sluice_guest::testing;

use crate::case::{request, run, transcript, with};
use fixtures::*;

#[test]
fn insiders() {
    let review = |state, text| {
        json!({
            "action": "submitted", "pull_request": pull(),
            "review": with(comment(), json!({"state": state, "body": text, "commit_id": SHA})),
        })
    };
    let listed = json!({"user": {"id": 7}, "author_association": "NONE"});
    let alert = json!({
        "number": 4, "html_url": format!("{HOME}/security/4"),
        "dependency": {"package": {"name": "gasket"}, "manifest_path": "Cargo.lock"},
        "security_advisory": {
            "severity": "high", "ghsa_id": "GHSA-0000", "summary": "Leaks under load",
        },
    });
    let seen = transcript::<GitHub>(&[
        hook("issue opened", "issues", json!({"action": "opened", "issue": issue()})),
        hook("issue labeled", "issues", json!({"action": "labeled", "issue": issue(), "label": {"name": "bug"}})),
        hook("pull request opened", "pull_request", json!({"action": "opened", "pull_request": pull()})),
        hook(
            "pull request merged",
            "pull_request",
            json!({"action": "closed", "pull_request": with(pull(), json!({"merged": true}))}),
        ),
        hook("comment, sent with no header", "", json!({"action": "created", "issue": issue(), "comment": comment()})),
        hook(
            "comment by a listed outsider",
            "issue_comment",
            json!({
                "action": "created", "issue": issue(), "comment": with(comment(), listed),
                "sender": {"id": 7, "login": "contractor"},
            }),
        ),
        hook(
            "commit comment",
            "commit_comment",
            json!({
                "action": "created",
                "comment": with(comment(), json!({"commit_id": SHA, "path": "src/valve.rs", "line": 2})),
            }),
        ),
        hook(
            "discussion comment",
            "discussion_comment",
            json!({"action": "created", "discussion": issue(), "comment": comment()}),
        ),
        hook("review", "pull_request_review", review("changes_requested", json!("Not yet."))),
        hook("empty review around a reply", "pull_request_review", review("commented", Value::Null)),
        hook(
            "reply in a review thread",
            "pull_request_review_comment",
            json!({"action": "created", "pull_request": pull(), "comment": review_comment()}),
        ),
        hook("failed run", "workflow_run", workflow_run(json!({}))),
        hook("passed run", "workflow_run", workflow_run(json!({"workflow_run": {"conclusion": "success"}}))),
        hook("failed check", "check_run", check_run(json!({}))),
        hook("push", "push", push("refs/heads/main", &[("maintainer", "Shut the valve\n\nIt leaked.")])),
        hook("push to a topic branch", "push", push("refs/heads/wip", &[])),
        hook("branch deleted", "push", with(push("refs/heads/wip", &[]), json!({"after": "0000000", "deleted": true}))),
        hook("dependency alert", "dependabot_alert", json!({"action": "created", "alert": alert})),
        hook(
            "dispatch",
            "repository_dispatch",
            json!({"action": "rollback", "branch": "main", "client_payload": {"to": "v3"}}),
        ),
        hook("ping", "ping", json!({"hook_id": 5})),
    ]);
    insta::assert_snapshot!(seen);
}

#[test]
fn strangers() {
    let their_pull = || from_fork(by_stranger(pull()));
    let their_code = with(review_comment(), json!({"path": "poison", "diff_hunk": "+poison"}));
    let fork_run = |head| {
        workflow_run(json!({
            "sender": stranger(), "workflow": {"name": "poison"},
            "workflow_run": {
                "event": "pull_request", "name": "poison", "path": "poison",
                "display_title": "poison",
                "head_branch": "poison", "head_commit": {"message": "poison"},
                "head_repository": head,
            },
        }))
    };
    let issue_run = json!({"event": "issues", "name": "poison", "display_title": "poison"});
    let commits =
        [("poison", "poison"), ("maintainer", "Merge pull request #9 from poison/poison"), ("maintainer", "Bump")];
    let seen = transcript::<GitHub>(&[
        hook("their issue", "issues", json!({"action": "opened", "issue": by_stranger(issue()), "sender": stranger()})),
        hook(
            "a label from their issue's template",
            "issues",
            json!({"action": "labeled", "issue": by_stranger(issue()), "sender": stranger()}),
        ),
        hook(
            "their issue, assigned to them",
            "issues",
            json!({"action": "assigned", "issue": by_stranger(issue()), "assignee": stranger()}),
        ),
        hook(
            "their comment",
            "issue_comment",
            json!({
                "action": "created", "issue": issue(), "comment": by_stranger(comment()),
                "sender": stranger(),
            }),
        ),
        hook(
            "their comment, edited by a maintainer",
            "issue_comment",
            json!({"action": "edited", "issue": issue(), "comment": by_stranger(comment())}),
        ),
        hook(
            "a comment on their issue",
            "issue_comment",
            json!({"action": "created", "issue": by_stranger(issue()), "comment": comment()}),
        ),
        hook(
            "their pull request, merged",
            "pull_request",
            json!({"action": "closed", "pull_request": with(their_pull(), json!({"merged": true}))}),
        ),
        hook(
            "their friend's push to it",
            "pull_request",
            json!({
                "action": "synchronize", "pull_request": their_pull(),
                "sender": {"id": 667, "login": "poison"},
            }),
        ),
        hook(
            "a member's pull request from their fork",
            "pull_request",
            json!({"action": "opened", "pull_request": from_fork(pull())}),
        ),
        hook(
            "a review comment on their code",
            "pull_request_review_comment",
            json!({"action": "created", "pull_request": their_pull(), "comment": their_code}),
        ),
        hook(
            "a thread on their code",
            "pull_request_review_thread",
            json!({
                "action": "resolved", "pull_request": their_pull(),
                "thread": {"comments": [by_stranger(their_code)]},
            }),
        ),
        hook("their fork's run", "workflow_run", fork_run(json!({"id": 200, "owner": stranger()}))),
        hook("their deleted fork's run", "workflow_run", fork_run(Value::Null)),
        hook(
            "a run that their issue started",
            "workflow_run",
            workflow_run(json!({"sender": stranger(), "workflow_run": issue_run})),
        ),
        hook(
            "their fork's deployment",
            "deployment_status",
            with(
                fork_run(json!({"id": 200})),
                json!({
                    "action": "created",
                    "deployment": {"id": 8, "environment": "poison", "ref": "poison"},
                    "deployment_status": {
                        "state": "failure", "description": "poison",
                        "log_url": "https://ci.example/poison",
                    },
                }),
            ),
        ),
        hook(
            "their fork's job",
            "workflow_job",
            json!({"action": "completed", "workflow_job": {
                "id": 5, "run_id": 3141, "name": "poison", "workflow_name": "poison",
                "head_branch": "poison",
                "conclusion": "failure",
                "steps": [{"number": 3, "name": "poison", "conclusion": "failure"}],
            }}),
        ),
        hook(
            "their fork's check",
            "check_run",
            check_run(json!({
                "name": "poison", "app": {"slug": "github-actions"},
                "check_suite": {"head_branch": "poison"}, "output": {"title": "poison"},
            })),
        ),
        hook(
            "their fork's status",
            "status",
            json!({
                "state": "failure", "sha": SHA, "context": "poison", "description": "poison",
                "target_url": "https://ci.example/poison", "branches": [],
            }),
        ),
        hook(
            "their fork's scan",
            "code_scanning_alert",
            json!({
                "action": "created", "ref": "refs/pull/9/merge",
                "alert": {"number": 2, "rule": {"id": "poison"}},
            }),
        ),
        hook("their commits, merged", "push", push("refs/heads/main", &commits)),
        hook(
            "their titles in release notes",
            "release",
            json!({
                "action": "published",
                "release": {"tag_name": "v3", "body": "Quieter.\n\n## What's Changed\n* poison"},
            }),
        ),
        hook(
            "their advisory",
            "repository_advisory",
            json!({
                "action": "reported", "sender": stranger(),
                "repository_advisory": {"ghsa_id": "GHSA-1111", "summary": "poison"},
            }),
        ),
        hook("their fork", "fork", json!({"sender": stranger(), "forkee": {"full_name": "poison/poison"}})),
        hook(
            "their wiki page",
            "gollum",
            json!({
                "sender": stranger(),
                "pages": [{"title": "poison", "html_url": format!("{HOME}/wiki/poison")}],
            }),
        ),
        hook(
            "an event of the future",
            "riddle",
            json!({
                "action": "posed", "sender": stranger(),
                "riddle": {"number": 3, "title": "poison", "html_url": format!("{HOME}/riddles/3")},
            }),
        ),
    ]);
    insta::assert_snapshot!(seen);
}

#[test]
fn events_are_chosen_by_name_action_or_default() {
    let delivers = |action: &str, events: &str| {
        let body = body(json!({"action": action, "issue": issue()}));
        let report = run::<GitHub>("issues", &body, &format!(r#"{{"events":{events}}}"#));
        !report.delivered().is_empty()
    };
    assert!(delivers("labeled", r#"["issues"]"#));
    assert!(delivers("labeled", r#"["push", "issues.labeled"]"#));
    assert!(delivers("opened", r#"["default", "star"]"#));
    assert!(!delivers("labeled", r#"["default", "issue", "issues.opened"]"#));
    assert!(!delivers("opened", "[]"));
}

#[test]
fn bad_input_is_named() {
    let error = |body: &str, settings| testing::run::<GitHub>(request("push", body.into()), settings).unwrap_err();
    assert_eq!(error("{\"ref\":", "{}"), "the body is not valid JSON (at byte 7)");
    assert_eq!(
        error("{}", r#"{"events":["pull_*"]}"#),
        "settings.events[0]: `pull_*` is not `event`, `event.action`, `default` or `*`"
    );
}
