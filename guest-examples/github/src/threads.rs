//! Issues, pull requests and discussions, and what people write in them.

use sluice_guest::{Event, Json, Target};
use support::forge::{TEXT_LEFT_OUT, short_sha};
use support::{Prose, joined, same};

use crate::hook::Hook;

/// A hunk runs from its header down to the commented line, so its end is what matters.
const HUNK_LINES: usize = 12;
const HUNK_BYTES: usize = 4000;

/// The issue, pull request or discussion in which an event happens.
struct Thread<'a> {
    noun: &'static str,
    post: Json<'a>,
    number: Json<'a>,
    trusted: bool,
}

impl<'a> Thread<'a> {
    fn of(hook: &Hook<'a>) -> Self {
        let (pull, issue) = (hook.at("/pull_request"), hook.at("/issue"));
        let (noun, post) = if pull.exists() {
            ("PR", pull)
        } else if issue.exists() {
            (if issue.at("/pull_request").exists() { "PR" } else { "Issue" }, issue)
        } else {
            ("Discussion", hook.at("/discussion"))
        };
        Self { noun, post, number: post.at("/number"), trusted: hook.trusts_author(post) }
    }

    /// Continues the line with `PR #7 opened: Its title`.
    fn name(&self, lead: &str, verb: &str, event: Event) -> Event {
        if !self.post.exists() {
            return event;
        }
        let event = event.part(lead, self.noun).part(" #", self.number);
        let event = event.part(" ", verb).meta("number", self.number);
        if self.trusted { event.part(": ", self.post.at("/title")) } else { event.part(" ", TEXT_LEFT_OUT) }
    }

    /// Discussions take replies only through GraphQL, for which there is no target.
    fn target(&self) -> Option<Target> {
        let number = self.number.text()?;
        (self.noun != "Discussion").then(|| Target::new("issue").param("number", number))
    }
}

/// An issue, pull request or discussion was opened or changed.
pub fn change(hook: &Hook) -> Event {
    let thread = Thread::of(hook);
    let (post, sender) = (thread.post, hook.sender);
    let merged = hook.kind.action == "closed" && post.at("/merged").is_true();
    let by_insider = if same(hook.sender_id, post.at("/user/id")) {
        thread.trusted
    } else {
        merged || takes_triage_access(hook) || hook.knows(sender)
    };
    let opened = matches!(hook.kind.action.as_str(), "opened" | "created");
    if !thread.trusted && (opened || !by_insider) {
        return hook.stranger(if opened { post.at("/user") } else { sender });
    }

    let action = if merged { "merged".into() } else { hook.action() };
    // A stranger who has taken part in a thread can be assigned to it, or asked for a review.
    let person = hook.body.first(&["/assignee", "/requested_reviewer"]);
    let person = match hook.knows(person) {
        true => person.at("/login").text().map(String::from),
        false => person.at("/id").text().map(|id| format!("user {id}")),
    };
    let mut event = thread
        .name("", &action, hook.start(by_insider))
        .line("Label: ", hook.at("/label/name"))
        .line("Milestone: ", hook.at("/milestone/title"))
        .line("Team: ", hook.at("/requested_team/name"))
        .line("Who: ", person)
        .line("Reason: ", post.at("/state_reason").text().filter(|_| hook.kind.action == "closed"));
    if hook.kind.event == "pull_request" {
        let head = hook.trusts_head(post).then(|| post.at("/head/ref"));
        event = event
            .meta("branch", head)
            .line("", head.map_or("a fork's branch".into(), Json::str))
            .part(" at ", short_sha(post.at("/head/sha")))
            .part(" into ", post.at("/base/ref"))
            .part(", ", post.at("/draft").is_true().then_some("draft"));
    }

    // The body is what to act on when the thread is new, changed or handed to someone.
    let handed_over = ["reopened", "assigned", "ready_for_review", "review_requested"];
    let with_body = opened || handed_over.contains(&hook.kind.action.as_str()) || hook.at("/changes/body").exists();
    let labels = post.at("/labels").items().map(|label| label.at("/name"));
    event
        .line("Labels: ", opened.then(|| joined(labels)))
        .link("", post.at("/html_url"))
        .words("", (thread.trusted && with_body).then(|| post.at("/body")))
        .reply_to(thread.target())
}

/// Whether only the thread's author or someone with access to the repository can have done this.
/// Whoever controls a pull request's fork can also push to it, and close it by deleting it.
fn takes_triage_access(hook: &Hook) -> bool {
    match hook.kind.action.as_str() {
        "closed" | "reopened" => hook.kind.event != "pull_request",
        "labeled" | "unlabeled" | "assigned" | "milestoned" | "demilestoned" | "locked" | "unlocked" | "pinned"
        | "unpinned" | "transferred" | "deleted" | "edited" | "ready_for_review" | "converted_to_draft"
        | "review_requested" | "answered" | "category_changed" | "enqueued" | "auto_merge_enabled" => true,
        _ => false,
    }
}

/// Words what comments and reviews share. `details` adds what stands between title and URL.
fn remark(hook: &Hook, post: Json, lead: &str, details: impl FnOnce(&Thread, Event) -> Event) -> Event {
    if !hook.trusts_author(post) {
        return hook.stranger(post.at("/user"));
    }
    let by_author = same(hook.sender_id, post.at("/user/id"));
    let is_new = matches!(hook.kind.action.as_str(), "created" | "submitted");
    let event = hook.start(by_author).part("", lead).part(" ", (!is_new).then(|| hook.action()));
    let withdrawn = matches!(hook.kind.action.as_str(), "deleted" | "dismissed");
    let thread = Thread::of(hook);
    details(&thread, thread.name(" on ", "", event))
        .link("", post.at("/html_url"))
        .words("", (!withdrawn).then(|| post.at("/body")))
}

pub fn comment(hook: &Hook) -> Event {
    let comment = hook.at("/comment");
    remark(hook, comment, "Comment", |thread, event| {
        if thread.post.exists() {
            let target = thread.target();
            let can_react = target.is_some() && hook.kind.action != "deleted";
            return event.message_id(can_react.then(|| comment.at("/id"))).reply_to(target);
        }
        // A fork's commits can be commented on through the repository that it came from.
        let path = comment.at("/path").text().filter(|_| hook.is_private());
        event
            .part(" on commit ", short_sha(comment.at("/commit_id")))
            .line("File: ", path)
            .line("Line: ", comment.at("/line"))
    })
}

pub fn review(hook: &Hook) -> Event {
    let review = hook.at("/review");
    remark(hook, review, "Review", |thread, event| {
        let state = review.at("/state").str().to_ascii_lowercase();
        with_branch(hook, event)
            .line("", state.replace('_', " "))
            .part(" at ", short_sha(review.at("/commit_id")))
            .meta("state", state)
            .reply_to(thread.target())
    })
}

pub fn review_comment(hook: &Hook) -> Event {
    let comment = hook.at("/comment");
    remark(hook, comment, "Review comment", |_, event| {
        let exists = hook.kind.action != "deleted";
        let with_code = exists && hook.trusts_head(hook.at("/pull_request"));
        let hunk = with_code.then(|| comment.at("/diff_hunk").str());
        let mut event = locate(hook, comment, with_branch(hook, event));
        if let Some(hunk) = hunk.filter(|hunk| !hunk.is_empty()) {
            event.content.extend(["\n```diff\n", hunk_end(&hunk), "\n```"]);
        }
        event.message_id(exists.then(|| comment.at("/id"))).reply_to(review_target(hook, comment).filter(|_| exists))
    })
}

/// A review thread was resolved or reopened, which the pull request's author can do too.
pub fn review_thread(hook: &Hook) -> Event {
    let thread = Thread::of(hook);
    let sender = hook.sender;
    let by_author = same(hook.sender_id, thread.post.at("/user/id"));
    if by_author && !thread.trusted {
        return hook.stranger(sender);
    }
    let first = hook.at("/thread/comments/0");
    let event = hook.start(by_author).part("Review thread ", hook.action());
    locate(hook, first, thread.name(" on ", "", with_branch(hook, event)))
        .link("", first.at("/html_url"))
        .reply_to(review_target(hook, first))
}

fn with_branch(hook: &Hook, event: Event) -> Event {
    let pull = hook.at("/pull_request");
    event.meta("branch", hook.trusts_head(pull).then(|| pull.at("/head/ref")))
}

/// Adds the file and lines of a review comment.
fn locate(hook: &Hook, comment: Json, event: Event) -> Event {
    let path = match hook.trusts_head(hook.at("/pull_request")) {
        true => comment.at("/path").str(),
        false => "(file name and diff from a fork left out)".into(),
    };
    let start = comment.first(&["/start_line", "/original_start_line"]);
    event
        .line("", path)
        .part(":", start)
        .part(if start.exists() { "-" } else { ":" }, comment.first(&["/line", "/original_line"]))
}

/// GitHub takes a reply only to the first comment of a thread.
fn review_target(hook: &Hook, comment: Json) -> Option<Target> {
    let number = hook.at("/pull_request/number").text()?;
    let first = comment.first(&["/in_reply_to_id", "/id"]).text()?;
    Some(Target::new("review").param("number", number).param("comment", first))
}

fn hunk_end(hunk: &str) -> &str {
    let hunk = &hunk[hunk.ceil_char_boundary(hunk.len().saturating_sub(HUNK_BYTES))..];
    let cut = hunk.rmatch_indices('\n').nth(HUNK_LINES - 1);
    cut.map_or(hunk, |(at, _)| &hunk[at + 1..])
}
