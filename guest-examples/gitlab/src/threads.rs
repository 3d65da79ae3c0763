//! Issues and merge requests, and the notes in them.

use sluice_guest::{Event, Json, Target};
use support::forge::{TEXT_LEFT_OUT, short_sha};
use support::{Prose, joined, same};

use crate::hook::Hook;

/// An issue or a merge request.
struct Thread<'a> {
    post: Json<'a>,
    is_merge_request: bool,
    trusted: bool,
}

impl<'a> Thread<'a> {
    fn new(hook: &Hook, post: Json<'a>, is_merge_request: bool) -> Self {
        let by_email = post.at("/type").is("Ticket");
        let trusted = !by_email && hook.trusts(post.at("/author_id"));
        Self { post, is_merge_request, trusted }
    }

    /// Whether Claude may read the source branch's name and its file names.
    fn trusts_source(&self) -> bool {
        let post = self.post;
        self.trusted || same(post.at("/source_project_id"), post.at("/target_project_id"))
    }

    fn branch(&self) -> Option<Json<'a>> {
        self.trusts_source().then(|| self.post.at("/source_branch"))
    }

    /// Continues the line with `MR !7 opened: Its title`.
    fn name(&self, lead: &str, verb: &str, event: Event) -> Event {
        let (noun, sign) = if self.is_merge_request { ("MR", " !") } else { ("Issue", " #") };
        let iid = self.post.at("/iid");
        let event = event.meta("number", iid).meta("branch", self.branch());
        let event = event.part(lead, noun).part(sign, iid).part(" ", verb);
        match self.trusted {
            true => event.part(": ", self.post.at("/title")),
            false => event.part(" ", TEXT_LEFT_OUT),
        }
    }

    fn target(&self, discussion: Json) -> Option<Target> {
        let kind = match (self.is_merge_request, discussion.str().is_empty()) {
            (false, true) => "issue",
            (false, false) => "issue_discussion",
            (true, true) => "merge_request",
            (true, false) => "merge_request_discussion",
        };
        let iid = self.post.at("/iid").text()?;
        Some(Target::new(kind).param("iid", iid).param("discussion", discussion))
    }
}

pub fn change(hook: &Hook) -> Event {
    if !hook.trusts_actor() {
        return hook.stranger(hook.actor());
    }
    let post = hook.attributes();
    let thread = Thread::new(hook, post, hook.kind.event == "merge_request");
    let verb = match hook.kind.action.as_str() {
        "open" => "opened",
        "reopen" => "reopened",
        "close" => "closed",
        "merge" => "merged",
        "update" => "updated",
        other => other,
    };
    let mut event = thread.name("", verb, hook.start());
    if hook.kind.action == "update" {
        let changed = hook.at("/changes").entries().map(|(field, _)| field);
        event = event.line("Changed: ", joined(changed.filter(|field| !field.starts_with("updated_"))));
    }
    if thread.is_merge_request {
        event = event
            .line("", thread.branch().map_or("a fork's branch".into(), Json::str))
            .part(" at ", short_sha(post.at("/last_commit/id")))
            .part(" into ", post.at("/target_branch"))
            .part(", ", post.at("/draft").is_true().then_some("draft"));
    }
    let labels = hook.at("/labels").items().map(|label| label.at("/title"));
    let with_body = matches!(hook.kind.action.as_str(), "open" | "reopen") || hook.at("/changes/description").exists();
    event
        .line("Labels: ", joined(labels))
        .link("", post.at("/url"))
        .words("", (thread.trusted && with_body).then(|| post.at("/description")))
        .reply_to(thread.target(Json::default()))
}

pub fn note(hook: &Hook) -> Event {
    let note = hook.attributes();
    let author = hook.body.first(&["/object_attributes/author_id", "/user/id"]);
    if !hook.trusts(author) {
        return hook.stranger(author);
    }
    let internal = note.at("/internal").is_true() || note.at("/confidential").is_true();
    let mut event = hook
        .start()
        .part("", if internal { "Internal comment" } else { "Comment" })
        .part(" ", (hook.kind.action == "update").then_some("edited"));

    let post = hook.body.first(&["/merge_request", "/issue"]);
    if post.exists() {
        let thread = Thread::new(hook, post, hook.at("/merge_request").exists());
        let (position, discussion) = (note.at("/position"), note.at("/discussion_id"));
        let path = position.first(&["/new_path", "/old_path"]).text();
        let path = path.map(|path| match thread.trusts_source() {
            true => path,
            false => "(file name from a fork left out)".into(),
        });
        // Outside its own discussion, an answer to an internal note would be public.
        let can_reply = !internal || discussion.exists();
        event = thread
            .name(" on ", "", event)
            .line("", path)
            .part(":", position.first(&["/new_line", "/old_line"]))
            .message_id(note.at("/id"))
            .reply_to(thread.target(discussion).filter(|_| can_reply));
    } else {
        event =
            event.part(" on commit ", short_sha(note.at("/commit_id"))).part(" on snippet $", hook.at("/snippet/id"));
    }
    // GitLab writes system notes itself, out of titles and commit messages that may be anyone's.
    let readable = !note.at("/system").is_true() || hook.is_private();
    event.link("", note.at("/url")).words("", readable.then(|| note.at("/note")))
}
