//! What a route delivers when `settings.events` does not say: what someone would act on.

use crate::hook::Hook;
use crate::repository;

pub fn wanted(hook: &Hook) -> bool {
    let failed = |pointer| {
        let result = hook.at(pointer).str();
        matches!(&*result, "failure" | "error" | "timed_out" | "startup_failure")
    };
    match hook.kind.pair() {
        ("issues", "opened" | "reopened" | "assigned")
        | ("pull_request", "opened" | "reopened" | "ready_for_review" | "review_requested")
        | ("pull_request", "closed")
        | ("issue_comment" | "pull_request_review_comment" | "commit_comment", "created")
        | ("discussion" | "discussion_comment", "created")
        | ("dependabot_alert", "created" | "reopened" | "reintroduced" | "auto_reopened")
        | ("code_scanning_alert" | "secret_scanning_alert", "created" | "reopened")
        | ("repository_advisory", "reported")
        | ("release", "published")
        | ("repository_dispatch", _) => true,
        // Every reply in a review thread, ours too, comes wrapped in an empty review.
        ("pull_request_review", "submitted") => {
            let state = hook.at("/review/state").str();
            !state.eq_ignore_ascii_case("commented") || !hook.at("/review/body").str().is_empty()
        }
        ("workflow_run", "completed") => failed("/workflow_run/conclusion"),
        ("check_run", "completed") => failed("/check_run/conclusion"),
        ("status", _) => failed("/state"),
        ("deployment_status", _) => failed("/deployment_status/state"),
        ("push", _) => repository::push_of(hook).is_to_default_branch(),
        _ => false,
    }
}
