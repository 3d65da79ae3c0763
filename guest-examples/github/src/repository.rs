//! Pushes, releases and dispatches, and a line for every other event.

use sluice_guest::{Event, Json};
use support::forge::Push;
use support::{Prose, joined, same};

use crate::hook::Hook;

/// Events that take write access or more, and where the names and URL of their subject stand.
const BY_INSIDERS: &[(&str, &[&str], &str)] = &[
    ("branch_protection_rule", &["/rule/name"], ""),
    ("create", &["/ref_type", "/ref"], ""),
    ("delete", &["/ref_type", "/ref"], ""),
    ("deploy_key", &["/key/title"], ""),
    ("installation", &["/installation/account/login"], ""),
    ("installation_repositories", &["/repositories_added/0/full_name", "/repositories_removed/0/full_name"], ""),
    ("label", &["/label/name"], ""),
    ("member", &["/member/login"], ""),
    ("membership", &["/member/login", "/team/name"], ""),
    ("merge_group", &["/merge_group/head_ref"], ""),
    ("meta", &["/hook_id"], ""),
    ("milestone", &["/milestone/title"], "/milestone/html_url"),
    ("organization", &["/organization/login", "/membership/user/login"], ""),
    ("package", &["/package/name", "/package/package_version/version"], "/package/html_url"),
    ("page_build", &["/build/status", "/build/error/message"], ""),
    ("ping", &["/hook_id"], ""),
    ("project", &["/project/name"], "/project/html_url"),
    ("project_column", &["/project_column/name"], ""),
    ("public", &[], ""),
    ("registry_package", &["/registry_package/name"], "/registry_package/html_url"),
    ("repository", &[], "/repository/html_url"),
    ("repository_import", &["/status"], ""),
    ("team", &["/team/name"], "/team/html_url"),
    ("team_add", &["/team/name"], "/team/html_url"),
];

pub fn push_of<'a>(hook: &Hook<'a>) -> Push<'a> {
    Push {
        body: hook.body,
        forced: hook.at("/forced").is_true(),
        default_branch: hook.at("/repository/default_branch"),
    }
}

pub fn push(hook: &Hook) -> Event {
    let by_pusher = |commit: Json| match commit.at("/author/username") {
        login if login.exists() => same(login, hook.at("/sender/login")),
        _ => same(commit.at("/author/email"), hook.at("/pusher/email")),
    };
    push_of(hook)
        .describe(hook.start(true), hook.is_private(), by_pusher)
        .link("", (!hook.at("/deleted").is_true()).then(|| hook.at("/compare")))
}

pub fn release(hook: &Hook) -> Event {
    let release = hook.subject();
    let (tag, name) = (release.at("/tag_name"), release.at("/name"));
    // Generated notes, GitHub's or a bot's, list the titles of everyone's pull requests.
    let notes = release.at("/body").str();
    let written = if hook.is_private() {
        Some(&*notes)
    } else if release.at("/author/type").is("Bot") {
        None
    } else {
        let before = notes.split("<!-- Release notes generated").next();
        before.and_then(|notes| notes.split("## What's Changed").next())
    };
    hook.start(true)
        .meta("tag", tag)
        .part("Release ", tag)
        .part(" ", hook.action())
        .part(": ", (!same(tag, name)).then_some(name))
        .link("", release.at("/html_url"))
        .words("", written.filter(|_| hook.kind.action == "published"))
}

/// Sending a dispatch takes write access, and its payload is the whole point of it.
pub fn dispatch(hook: &Hook) -> Event {
    let git_ref = hook.body.first(&["/branch", "/ref"]).str();
    let branch = git_ref.strip_prefix("refs/heads/").unwrap_or(&git_ref);
    let payload = hook.body.first(&["/client_payload", "/inputs"]);
    hook.start(true)
        .meta("branch", branch)
        .part("Dispatch of ", hook.body.first(&["/action", "/workflow"]))
        .part(" on ", branch)
        .words("", (payload.entries().len() > 0).then(|| payload.raw()))
}

pub fn other(hook: &Hook) -> Event {
    let known = BY_INSIDERS.iter().find(|row| row.0 == hook.kind.event);
    let event = hook.start(known.is_some()).part("", hook.kind.event.replace('_', " ")).part(" ", hook.action());
    if let Some((_, names, url)) = known {
        let names = joined(names.iter().map(|pointer| hook.at(pointer)));
        return event.part(": ", names).link("", (!url.is_empty()).then(|| hook.at(url)));
    }

    // Anyone may have written the text of a star, a fork, a wiki page or an event that is not
    // known yet. Numbers are safe, and so is a URL that ends in one rather than in a name.
    let subject = hook.subject();
    let number = subject.first(&["/number", "/id"]).text();
    let number = number.filter(|number| number.bytes().all(|byte| byte.is_ascii_digit()));
    let url = subject.at("/html_url").text().filter(|url| {
        let home = hook.at("/repository/html_url").str();
        let path = url.strip_prefix(&*home).and_then(|path| path.strip_prefix('/'));
        let last = path.and_then(|path| path.split_once('/'));
        last.is_some_and(|(_, last)| Some(last) == number.as_deref())
    });
    event
        .part(" #", number)
        .part(" in ", hook.body.first(&["/repository/full_name", "/organization/login"]))
        .link("", url)
}
