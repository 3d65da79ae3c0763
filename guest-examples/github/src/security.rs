//! Security alerts and advisories.

use sluice_guest::{Event, Json};
use support::Prose;

use crate::hook::Hook;

/// The first line of an alert. Its topic lets a fix replace a report that is still waiting.
fn start(hook: &Hook, noun: &str, severity: Json) -> Event {
    let number = hook.body.first(&["/alert/number", "/alert/id"]);
    let topic = number.text().map(|number| {
        let repository = hook.at("/repository/id");
        format!("{}:{repository}:{number}", hook.kind.event)
    });
    hook.start(false)
        .meta("severity", severity)
        .topic(topic)
        .part("", noun)
        .part(" #", number)
        .part(" ", hook.action())
        .part(", severity ", severity)
}

pub fn dependency(hook: &Hook) -> Event {
    let alert = hook.at("/alert");
    // The second pointer of each pair is the older `repository_vulnerability_alert`'s.
    let field = |new, old| alert.first(&[new, old]);
    start(hook, "Dependency alert", field("/security_advisory/severity", "/severity"))
        .line("", field("/dependency/package/name", "/affected_package_name"))
        .part(" ", field("/security_vulnerability/vulnerable_version_range", "/affected_range"))
        .part(" in ", alert.at("/dependency/manifest_path"))
        .part(", fixed in ", field("/security_vulnerability/first_patched_version/identifier", "/fixed_in"))
        .line("", field("/security_advisory/ghsa_id", "/ghsa_id"))
        .part(": ", alert.at("/security_advisory/summary"))
        .link("", field("/html_url", "/external_reference"))
}

pub fn code(hook: &Hook) -> Event {
    let alert = hook.at("/alert");
    let instance = alert.first(&["/most_recent_instance", "/instances/0"]);
    let severity = alert.first(&["/rule/security_severity_level", "/rule/severity"]);
    let mut event = start(hook, "Code scanning alert", severity);

    // A fork's pull request can upload results of its own making.
    let git_ref = hook.body.first(&["/ref", "/alert/most_recent_instance/ref", "/alert/instances/0/ref"]).str();
    let branch = git_ref.strip_prefix("refs/heads/");
    if branch.is_some() || hook.is_private() {
        event = event
            .meta("branch", branch)
            .line("", alert.at("/rule/id"))
            .part(": ", alert.at("/rule/description"))
            .line("", instance.at("/location/path"))
            .part(":", instance.at("/location/start_line"));
    }
    event.link("", alert.at("/html_url"))
}

/// Names the kind of secret, and never the secret.
pub fn secret(hook: &Hook) -> Event {
    let alert = hook.at("/alert");
    start(hook, "Secret scanning alert", Json::default())
        .line("", alert.first(&["/secret_type_display_name", "/secret_type"]))
        .part(", ", alert.at("/resolution"))
        .link("", alert.at("/html_url"))
}

pub fn advisory(hook: &Hook) -> Event {
    let advisory = hook.subject();
    // GitHub reviews its global advisories, but anyone can report one to a repository.
    let reviewed = hook.kind.event == "security_advisory";
    start(hook, "Advisory", advisory.at("/severity"))
        .line("", advisory.at("/ghsa_id"))
        .part(": ", reviewed.then(|| advisory.at("/summary")))
        .link("", advisory.at("/html_url"))
}
