//! Workflow runs, checks, statuses and deployments.
//!
//! A pull request from a fork brings its own workflow files, so its author chooses the names of
//! the workflow, jobs, steps and environment, as well as the branch. Names are shown only where
//! the payload proves that the code is this repository's. Ids and URLs always are.

use sluice_guest::{Event, Json};
use support::forge::{Headline, subject};
use support::{Prose, joined, same};

use crate::hook::Hook;

fn result<'a>(run: Json<'a>) -> Json<'a> {
    run.first(&["/conclusion", "/status"])
}

fn pull_requests(run: Json, hook: &Hook) -> String {
    // The list also has pull requests that forks open among themselves from this branch.
    let pulls = run.at("/pull_requests").items().take(10);
    let ours = pulls.filter(|pull| hook.is_this_repository(pull.at("/base/repo")));
    joined(ours.map(|pull| pull.at("/number")))
}

fn runs_own_code(hook: &Hook, run: Json) -> bool {
    let head = run.at("/head_repository");
    // It is null once a fork is deleted, and absent from the short form inside other events.
    if head.raw().is_empty() {
        return hook.is_private() || !run.at("/event").str().starts_with("pull_request");
    }
    hook.is_this_repository(head)
        || same(head.at("/id"), run.at("/repository/id"))
        || hook.is_private()
        || hook.knows(head.at("/owner"))
}

pub fn run(hook: &Hook) -> Event {
    let run = hook.subject();
    let own = runs_own_code(hook, run);
    // Anyone can start a run by opening an issue, whose title may then be the run's name.
    let trigger = run.at("/event").str();
    let by_insider = own && matches!(&*trigger, "" | "push" | "schedule" | "workflow_dispatch");
    let names: &[&str] = match by_insider {
        true => &["/workflow/name", "/workflow_run/name", "/workflow_run/path"],
        false => &["/workflow/name", "/workflow_run/path"],
    };
    let headline = Headline {
        noun: "Workflow",
        name: hook.body.first(names),
        result: result(run),
        branch: run.at("/head_branch"),
        sha: run.at("/head_sha"),
        own,
    };
    let attempt = run.at("/run_attempt");
    headline
        .write(hook.start(by_insider))
        .meta("workflow", own.then_some(headline.name))
        .line("Run ", run.at("/id"))
        .part(", attempt ", (!attempt.is("1")).then_some(attempt))
        .part(", started by ", trigger)
        .part(", PR #", pull_requests(run, hook))
        .line("Commit: ", hook.is_private().then(|| subject(run.at("/head_commit"))))
        .link("", run.at("/html_url"))
}

/// A job's payload does not say whose code it ran.
pub fn job(hook: &Hook) -> Event {
    let job = hook.subject();
    let own = hook.is_private();
    let headline = Headline {
        noun: "Job",
        name: job.at("/name"),
        result: result(job),
        branch: job.at("/head_branch"),
        sha: job.at("/head_sha"),
        own,
    };
    let steps = job.at("/steps").items();
    let failed = steps.filter(|step| step.at("/conclusion").is("failure"));
    let failed = failed.map(|step| step.at(if own { "/name" } else { "/number" }));
    headline
        .write(hook.start(false))
        .line("Job ", job.at("/id"))
        .part(" of run ", job.at("/run_id"))
        .line("Failed steps: ", joined(failed))
        .link("", job.at("/html_url"))
}

pub fn check(hook: &Hook) -> Event {
    let check = hook.subject();
    let is_run = hook.kind.event == "check_run";
    let suite = if is_run { check.at("/check_suite") } else { check };
    let (branch, sha) = (suite.at("/head_branch"), check.at("/head_sha"));
    let from_own_branch = check.at("/pull_requests").items().any(|pull| {
        hook.is_this_repository(pull.at("/head/repo"))
            && same(pull.at("/head/sha"), sha)
            && same(pull.at("/head/ref"), branch)
    });
    // For a fork's commit, other apps' suites have no branch, but those of Actions have the fork's.
    let app = check.at("/app/slug");
    let pushed_here = branch.exists() && app.exists() && !app.is("github-actions");
    let own = hook.is_private() || from_own_branch || pushed_here;
    let headline = Headline {
        noun: if is_run { "Check" } else { "Check suite" },
        name: check.first(&["/name", "/app/name"]),
        result: result(check),
        branch,
        sha,
        own,
    };
    let output = |pointer| own.then(|| check.at(pointer));
    headline
        .write(hook.start(false))
        .line(if is_run { "Check run " } else { "Suite " }, check.at("/id"))
        .part(", PR #", pull_requests(check, hook))
        .link("", check.at("/html_url"))
        .line("", output("/output/title"))
        .line("", output("/output/summary"))
}

pub fn status(hook: &Hook) -> Event {
    // These are the repository's own branches that hold the commit.
    let mut branches = hook.at("/branches").items();
    let own = hook.is_private() || branches.len() > 0;
    let tip = branches.find(|branch| same(branch.at("/commit/sha"), hook.at("/sha")));
    let headline = Headline {
        noun: "Status",
        name: hook.at("/context"),
        result: hook.at("/state"),
        branch: tip.unwrap_or(hook.at("/branches/0")).at("/name"),
        sha: hook.at("/sha"),
        own,
    };
    // A CI service may put the branch or the job's name in its URL.
    let urls: &[&str] = match own {
        true => &["/target_url", "/commit/html_url"],
        false => &["/commit/html_url"],
    };
    headline.write(hook.start(false)).line("", own.then(|| hook.at("/description"))).link("", hook.body.first(urls))
}

pub fn deployment(hook: &Hook) -> Event {
    let (run, status) = (hook.at("/workflow_run"), hook.at("/deployment_status"));
    // With no run to judge by, this may be a service's preview of a fork's branch.
    let own = match run.exists() {
        true => runs_own_code(hook, run),
        false => {
            hook.is_private()
                || hook.at("/deployment/production_environment").is_true()
                || same(hook.at("/deployment/ref"), hook.at("/repository/default_branch"))
        }
    };
    let is_review = hook.kind.event == "deployment_review";
    let headline = Headline {
        noun: if is_review { "Deployment review" } else { "Deployment" },
        name: hook.body.first(&["/deployment/environment", "/environment"]),
        result: hook.body.first(&["/deployment_status/state", "/action"]),
        branch: hook.body.first(&["/deployment/ref", "/workflow_run/head_branch"]),
        sha: hook.body.first(&["/deployment/sha", "/workflow_run/head_sha"]),
        own,
    };
    let log = status.first(&["/log_url", "/target_url"]);
    headline
        .write(hook.start(false))
        .line("Deployment ", hook.at("/deployment/id"))
        .line("", own.then(|| status.at("/description")))
        .link("", if own && log.exists() { log } else { run.at("/html_url") })
}
