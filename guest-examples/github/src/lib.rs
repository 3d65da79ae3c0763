//! GitHub webhooks, in a few lines each.
//!
//! The signature proves that GitHub sent a payload, not who wrote the text in it. So nothing is
//! copied by default: each reader names the fields it shows, and asks `hook` who wrote them.

mod ci;
mod defaults;
mod hook;
mod repository;
mod security;
mod threads;

use sluice_guest::{Decision, Event, Handler, Json, Outcome, Request, Result};
use support::{Kind, Settings, forge};

use hook::Hook;

pub struct GitHub;

impl Handler for GitHub {
    type Settings = Settings;
    const ONE_CALL: bool = true;

    fn transform(request: Request, settings: &Settings) -> Result<Outcome> {
        let document = request.json()?;
        let body = document.root();
        let name = request.header("x-github-event");
        let name = name.unwrap_or_else(|| guess_event(body));
        let (kind, sender) = (Kind::new(name, &body.at("/action").str()), body.at("/sender"));
        let hook = Hook { kind, request: &request, body, sender, sender_id: sender.at("/id") };
        let refusal = settings.events.refuses(&hook.kind, defaults::wanted(&hook));
        Ok(refusal.unwrap_or_else(|| read(&hook).into()))
    }

    fn authorize(event: &Event, _: &Settings) -> Result<Decision> {
        Ok(forge::authorize(event))
    }
}

sluice_guest::export!(GitHub);

fn read(hook: &Hook) -> Event {
    match hook.kind.event.as_str() {
        "issues" | "pull_request" | "discussion" => threads::change(hook),
        "issue_comment" | "discussion_comment" | "commit_comment" => threads::comment(hook),
        "pull_request_review" => threads::review(hook),
        "pull_request_review_comment" => threads::review_comment(hook),
        "pull_request_review_thread" => threads::review_thread(hook),
        "workflow_run" => ci::run(hook),
        "workflow_job" => ci::job(hook),
        "check_run" | "check_suite" => ci::check(hook),
        "status" => ci::status(hook),
        "deployment" | "deployment_status" | "deployment_review" => ci::deployment(hook),
        "dependabot_alert" | "repository_vulnerability_alert" => security::dependency(hook),
        "code_scanning_alert" => security::code(hook),
        "secret_scanning_alert" => security::secret(hook),
        "security_advisory" | "repository_advisory" => security::advisory(hook),
        "push" => repository::push(hook),
        "release" => repository::release(hook),
        "repository_dispatch" | "workflow_dispatch" => repository::dispatch(hook),
        _ => repository::other(hook),
    }
}

/// Names the common events by their shape, for a saved payload sent without its headers.
fn guess_event(body: Json) -> &'static str {
    const SHAPES: [(&str, &[&str]); 9] = [
        ("issue_comment", &["comment", "issue"]),
        ("pull_request_review_comment", &["comment", "pull_request"]),
        ("pull_request_review", &["review"]),
        ("pull_request", &["pull_request"]),
        ("issues", &["issue"]),
        ("workflow_run", &["workflow_run"]),
        ("check_run", &["check_run"]),
        ("release", &["release"]),
        ("push", &["commits"]),
    ];
    let fits = |keys: &[&str]| keys.iter().all(|key| body.get(key).exists());
    let shape = SHAPES.iter().find(|(_, keys)| fits(keys));
    shape.map_or("", |(name, _)| name)
}
