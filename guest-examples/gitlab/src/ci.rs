//! Pipelines, jobs and deployments.
//!
//! A fork's merge request brings its own pipeline file, so its author chooses the names of the
//! jobs and environments, as well as the branch. Ids and GitLab's own words are always shown.

use sluice_guest::{Event, Json};
use support::forge::{Headline, subject};
use support::{Prose, same};

use crate::hook::Hook;

const JOBS_SHOWN: usize = 20;

pub fn pipeline(hook: &Hook) -> Event {
    let (pipeline, request) = (hook.attributes(), hook.at("/merge_request"));
    let from_fork = match request.exists() {
        true => !same(request.at("/source_project_id"), request.at("/target_project_id")),
        false => pipeline.at("/source").str().ends_with("_request_event"),
    };
    let own = hook.is_private() || !from_fork;
    let headline = Headline {
        noun: "Pipeline",
        // Projects often name their pipelines after the commit or the merge request.
        name: Json::default(),
        result: pipeline.at("/status"),
        branch: pipeline.at("/ref"),
        sha: pipeline.at("/sha"),
        own,
    };
    let mut event = headline
        .write(hook.start())
        .line("Pipeline ", pipeline.at("/id"))
        .part(", started by ", pipeline.at("/source"))
        .part(", MR !", request.at("/iid"))
        .line("Commit: ", hook.is_private().then(|| subject(hook.at("/commit"))));

    let jobs = hook.at("/builds").items();
    let mut failed = jobs.filter(|job| job.at("/status").is("failed"));
    for job in failed.by_ref().take(JOBS_SHOWN) {
        event = event
            .line("- failed job ", job.at("/id"))
            .part(" ", own.then(|| job.at("/name")))
            .part(": ", job.at("/failure_reason"))
            .part(", ", job.at("/allow_failure").is_true().then_some("allowed to fail"));
    }
    let hidden = failed.count();
    let url = pipeline.at("/url").text().map(String::from);
    event
        .line("", (hidden > 0).then(|| format!("and {hidden} more")))
        .link("", url.or_else(|| page(hook, "pipelines", pipeline.at("/id"))))
}

/// A job's payload does not say whose code it ran.
pub fn job(hook: &Hook) -> Event {
    let headline = Headline {
        noun: "Job",
        name: hook.at("/build_name"),
        result: hook.at("/build_status"),
        branch: hook.at("/ref"),
        sha: hook.at("/sha"),
        own: hook.is_private(),
    };
    let failed = hook.kind.action == "failed";
    headline
        .write(hook.start())
        .line("Job ", hook.at("/build_id"))
        .part(" of pipeline ", hook.at("/pipeline_id"))
        .part(": ", failed.then(|| hook.at("/build_failure_reason")))
        .link("", page(hook, "jobs", hook.at("/build_id")))
}

pub fn deployment(hook: &Hook) -> Event {
    let headline = Headline {
        noun: "Deployment",
        name: hook.at("/environment"),
        result: hook.at("/status"),
        branch: hook.at("/ref"),
        sha: hook.at("/short_sha"),
        own: hook.is_private(),
    };
    headline
        .write(hook.start())
        .line("Deployment ", hook.at("/deployment_id"))
        .part(", tier ", hook.at("/environment_tier"))
        .link("", hook.at("/deployable_url"))
}

fn page(hook: &Hook, section: &str, id: Json) -> Option<String> {
    let home = hook.body.first(&["/project/web_url", "/repository/homepage"]);
    Some(format!("{}/-/{section}/{}", home.text()?, id.text()?))
}
