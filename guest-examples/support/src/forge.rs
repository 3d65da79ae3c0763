//! What GitHub and GitLab have in common.

use sluice_guest::{Decision, Event, Json};

use crate::{Kind, Prose};

pub const TEXT_LEFT_OUT: &str = "(by an outsider, whose text is left out)";
const NAMES_LEFT_OUT: &str = "(names left out: the code may come from a fork)";
const DENIAL: &str = "denial";
const COMMITS_SHOWN: usize = 10;

/// An event that [`authorize`] denies. It holds none of the stranger's words. Denied rather than
/// ignored, the request keeps its replay key, so it can be sent again once the person is listed.
pub fn stranger(kind: &Kind, id: Json, who_is_trusted: &str) -> Event {
    let reason = match id.text() {
        Some(id) => format!("user {id} is not {who_is_trusted}: add \"{id}\" to the route's `allow`"),
        None => "the payload has no user id to look for in the route's `allow`".into(),
    };
    kind.start().sender(id, "").note(DENIAL, reason)
}

pub fn authorize(event: &Event) -> Decision {
    let denial = event.get_note(DENIAL);
    denial.map_or(Decision::Allow, |reason| Decision::Deny(reason.into()))
}

/// Enough of a commit id for `git` to find it.
pub fn short_sha(sha: Json) -> String {
    sha.str().chars().take(10).collect()
}

/// The first line of a commit's message.
pub fn subject(commit: Json) -> String {
    let message = commit.at("/message").str();
    message.lines().next().unwrap_or_default().into()
}

/// The first line of an event from CI.
pub struct Headline<'a> {
    pub noun: &'static str,
    pub name: Json<'a>,
    pub result: Json<'a>,
    pub branch: Json<'a>,
    pub sha: Json<'a>,
    /// Whether the code that ran is known to be an insider's.
    pub own: bool,
}

impl Headline<'_> {
    pub fn write(&self, event: Event) -> Event {
        let branch = self.own.then_some(self.branch);
        event
            .meta("branch", branch)
            .meta("status", self.result)
            .part("", self.noun)
            .part(" ", self.own.then_some(self.name))
            .part(": ", self.result)
            .part(" on ", branch)
            .part(" at ", short_sha(self.sha))
            .part(" ", (!self.own).then_some(NAMES_LEFT_OUT))
    }
}

/// A push, in the fields that both platforms give it.
pub struct Push<'a> {
    pub body: Json<'a>,
    pub forced: bool,
    pub default_branch: Json<'a>,
}

impl Push<'_> {
    pub fn is_to_default_branch(&self) -> bool {
        let name = self.body.at("/ref").str();
        name.strip_prefix("refs/heads/")
            .is_some_and(|branch| !self.default_branch.exists() || self.default_branch.is(branch))
    }

    /// Words the push. Pushing takes write access, but writing a commit does not: a merge brings
    /// in a stranger's messages, and its own message quotes their branch and title. So outside a
    /// private repository, a subject is shown only for a plain commit that `by_pusher` accepts.
    pub fn describe(&self, event: Event, private: bool, by_pusher: impl Fn(Json) -> bool) -> Event {
        let full_name = self.body.at("/ref").str();
        let tag = full_name.strip_prefix("refs/tags/");
        let name = tag.or(full_name.strip_prefix("refs/heads/"));
        let noun = if tag.is_some() { "tag" } else { "branch" };
        let event = event.meta(noun, name);

        let after = self.body.at("/after");
        if after.text().is_some_and(|sha| sha.bytes().all(|b| b == b'0')) {
            return event.part("Deleted ", noun).part(" ", name);
        }
        let commits = self.body.at("/commits").items();
        let total = self.body.at("/total_commits_count").str().parse();
        let total = total.unwrap_or(0).max(commits.len());
        let hidden = total - commits.len().min(COMMITS_SHOWN);
        let mut event = event
            .part(if self.forced { "Force-pushed " } else { "Pushed " }, noun)
            .part(" ", name)
            .part(", now at ", short_sha(after));
        for commit in commits.rev().take(COMMITS_SHOWN).rev() {
            let subject = subject(commit);
            let quotes = subject.starts_with("Merge ") || subject.starts_with("Revert \"");
            let shown = private || !quotes && by_pusher(commit);
            event = event
                .line("- ", short_sha(commit.at("/id")))
                .part(" ", if shown { &subject } else { "(message left out)" });
        }
        event.line("", (hidden > 0).then(|| format!("and {hidden} more")))
    }
}
