//! Webhooks of a Sentry integration: issues, alerts, errors and comments.

use sluice_guest::{Event, Handler, Json, Outcome, Request, Result, Target};
use support::{Kind, Prose, Settings, joined};

const FRAMES_SHOWN: usize = 8;

pub struct Sentry;

impl Handler for Sentry {
    type Settings = Settings;
    const ONE_CALL: bool = true;

    fn transform(request: Request, settings: &Settings) -> Result<Outcome> {
        let document = request.json()?;
        let body = document.root();
        let (data, action) = (body.at("/data"), body.at("/action").str());
        let resource = request.header("sentry-hook-resource");
        let resource = resource.unwrap_or_else(|| guess_resource(data));
        let kind = match (resource, &*action) {
            ("event_alert", "triggered") | ("metric_alert", "critical" | "warning") => Kind::new(resource, "firing"),
            _ => Kind::new(resource, &action),
        };
        let wanted = matches!(
            kind.pair(),
            ("event_alert" | "metric_alert", _)
                | ("issue", "created" | "unresolved" | "resolved")
                | ("comment", "created")
        );
        if let Some(refusal) = settings.events.refuses(&kind, wanted) {
            return Ok(refusal);
        }

        let actor = body.at("/actor");
        let person = actor.at("/type").is("user").then(|| actor.at("/id"));
        let event = kind.start().sender(person, actor.at("/name"));
        let event = match resource {
            "issue" => issue(data.at("/issue"), &action, event),
            "event_alert" | "error" => error(data, event),
            "metric_alert" => metric_alert(data, &action, event),
            "comment" => comment(data, &action, event),
            _ => event.part("", kind.event.replace('_', " ")).part(" ", &kind.action),
        };
        Ok(event.into())
    }
}

sluice_guest::export!(Sentry);

/// Names the resource by its shape, for a saved payload sent without its headers.
fn guess_resource(data: Json) -> &'static str {
    let resources = ["issue", "error", "metric_alert", "comment", "installation"];
    let named = resources.into_iter().find(|name| data.get(name).exists());
    named.unwrap_or(if data.at("/event").exists() { "event_alert" } else { "" })
}

/// Keeps all about one subject in one conversation. Only news of its state may replace other news.
fn about(event: Event, noun: &str, id: Json, is_state: bool) -> Event {
    let key = id.text().map(|id| format!("{noun}:{id}"));
    event.topic(key.as_ref().filter(|_| is_state)).reply_to(Target::new("http").param("conversation", key))
}

fn issue(issue: Json, action: &str, event: Event) -> Event {
    about(event, "issue", issue.at("/id"), action != "assigned")
        .meta("project", issue.at("/project/slug"))
        .meta("severity", issue.at("/level"))
        .part("", "Issue")
        .part(" ", issue.at("/shortId"))
        .part(" ", action)
        .part(": ", issue.at("/title"))
        .line("In ", issue.at("/culprit"))
        .line("Issue id ", issue.at("/id"))
        .part(", events: ", issue.at("/count"))
        .part(", users: ", issue.at("/userCount"))
        .part(", assigned to ", issue.at("/assignedTo/name"))
        .link("", issue.first(&["/web_url", "/permalink"]))
}

/// One occurrence of an error. Its request, user and variables may be private, and are left out.
fn error(data: Json, event: Event) -> Event {
    let error = data.first(&["/event", "/error"]);
    let tag = |name| {
        let mut tags = error.at("/tags").items();
        let tagged = tags.find(|tag| tag.at("/0").is(name)).map(|tag| tag.at("/1"));
        tagged.unwrap_or(error.get(name))
    };
    let rule = data.first(&["/triggered_rule", "/issue_alert/title"]);
    let mut event = about(event, "issue", error.at("/issue_id"), true)
        .meta("severity", error.at("/level"))
        .meta("environment", tag("environment"))
        .line("Alert: ", rule)
        .line("", error.first(&["/title", "/message"]).text().unwrap_or("Error".into()))
        .line("In ", error.at("/culprit"))
        .line("Issue id ", error.at("/issue_id"))
        .part(", release ", error.at("/release"));

    // Both the exceptions and their frames come oldest first.
    let exception = error.at("/exception/values").items().next_back();
    let frames = exception.unwrap_or(error).at("/stacktrace/frames").items();
    let in_app = |frame: Json| frame.at("/in_app").is_true();
    let any_in_app = frames.clone().any(in_app);
    let frames = frames.rev().filter(|&frame| !any_in_app || in_app(frame));
    for frame in frames.take(FRAMES_SHOWN) {
        event = event
            .line("  at ", frame.first(&["/filename", "/abs_path", "/module"]).text().unwrap_or("?".into()))
            .part(":", frame.at("/lineno"))
            .part(" in ", frame.at("/function"))
            .part(": ", frame.at("/context_line").str().trim());
    }
    event.link("", error.at("/web_url"))
}

fn metric_alert(data: Json, action: &str, event: Event) -> Event {
    let alert = data.at("/metric_alert");
    let rule = alert.at("/alert_rule");
    about(event, "metric_alert", alert.first(&["/alert_rule/id", "/id"]), true)
        .meta("project", joined(rule.at("/projects").items().take(10)))
        .meta("severity", (action != "resolved").then_some(action))
        .part("", "Metric alert")
        .part(" ", action)
        .part(": ", alert.first(&["/alert_rule/name", "/title"]))
        .line("", data.at("/description_text"))
        .line("Query: ", joined([rule.at("/aggregate"), rule.at("/query")]))
        .link("", data.at("/web_url"))
}

fn comment(data: Json, action: &str, event: Event) -> Event {
    about(event, "issue", data.at("/issue_id"), false)
        .meta("project", data.at("/project_slug"))
        .part("", "Comment")
        .part(" ", action)
        .part(" on issue id ", data.at("/issue_id"))
        .words("", (action != "deleted").then(|| data.at("/comment")))
}
