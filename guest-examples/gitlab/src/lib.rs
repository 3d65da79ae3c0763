//! GitLab project, group and system hooks.
//!
//! The payloads do not say who is a member. So words reach Claude from a listed sender, or from
//! a private project, in which only members can write.

mod ci;
mod hook;
mod threads;

use sluice_guest::{Decision, Event, Handler, Json, Outcome, Request, Result};
use support::forge::{self, Push};
use support::{Prose, Settings, same};

use hook::Hook;

pub struct GitLab;

impl Handler for GitLab {
    type Settings = Settings;
    const ONE_CALL: bool = true;

    fn transform(request: Request, settings: &Settings) -> Result<Outcome> {
        let document = request.json()?;
        let body = document.root();
        let hook = Hook::new(&request, body);
        let refusal = settings.events.refuses(&hook.kind, wanted(&hook));
        Ok(refusal.unwrap_or_else(|| read(&hook).into()))
    }

    fn authorize(event: &Event, _: &Settings) -> Result<Decision> {
        Ok(forge::authorize(event))
    }
}

sluice_guest::export!(GitLab);

/// What a route delivers when `settings.events` does not say: what someone would act on.
fn wanted(hook: &Hook) -> bool {
    match hook.kind.pair() {
        ("issue" | "work_item", "open" | "reopen")
        | ("merge_request", "open" | "reopen" | "merge" | "close" | "approved")
        | ("pipeline" | "deployment", "failed")
        | ("release", "create") => true,
        ("note", "" | "create") => !hook.attributes().at("/system").is_true(),
        ("push", _) => push_of(hook).is_to_default_branch(),
        _ => false,
    }
}

fn read(hook: &Hook) -> Event {
    match hook.kind.event.as_str() {
        "issue" | "work_item" | "merge_request" => threads::change(hook),
        "note" => threads::note(hook),
        "pipeline" => ci::pipeline(hook),
        "build" => ci::job(hook),
        "deployment" => ci::deployment(hook),
        "push" | "tag_push" => push(hook),
        "release" => release(hook),
        _ => other(hook),
    }
}

fn push_of<'a>(hook: &Hook<'a>) -> Push<'a> {
    Push { body: hook.body, forced: false, default_branch: hook.at("/project/default_branch") }
}

fn push(hook: &Hook) -> Event {
    // A system hook also reports pushes to strangers' own projects, so the pusher is judged too.
    if !hook.trusts_actor() {
        return hook.stranger(hook.actor());
    }
    let by_pusher = |commit: Json| {
        same(commit.at("/author/email"), hook.at("/user_email"))
            || same(commit.at("/author/name"), hook.at("/user_name"))
    };
    let last = hook.at("/commits").items().next_back();
    push_of(hook).describe(hook.start(), hook.is_private(), by_pusher).link("", last.map(|commit| commit.at("/url")))
}

/// The payload does not say who made a release, and its notes may quote merge requests.
fn release(hook: &Hook) -> Event {
    hook.start()
        .meta("tag", hook.at("/tag"))
        .part("Release ", hook.at("/tag"))
        .part(": ", hook.at("/action"))
        .link("", hook.at("/url"))
        .words("", hook.is_private().then(|| hook.at("/description")))
}

fn other(hook: &Hook) -> Event {
    let mut event = hook.start().part("", hook.kind.event.replace('_', " ")).part(" ", &hook.kind.action);
    for (lead, pointer) in [
        (" #", "/object_attributes/id"),
        (", user ", "/user_id"),
        (", group ", "/group_id"),
        (", project ", "/project_id"),
    ] {
        let id = hook.at(pointer).text();
        event = event.part(lead, id.filter(|id| id.parse::<u64>().is_ok()));
    }
    // A wiki page is the actor's own work; other subjects, such as an emoji's, may be anyone's.
    if hook.is_private() || hook.kind.event == "wiki_page" && hook.trusts_actor() {
        let subject = hook.attributes();
        event = event.part(": ", subject.first(&["/title", "/name"])).link("", subject.at("/url"));
    }
    event
}
