//! One delivery, and the judgement of who wrote what in it.

use sluice_guest::{Event, Json, Request};
use support::{Kind, forge, same};

pub struct Hook<'a> {
    pub kind: Kind,
    pub request: &'a Request,
    pub body: Json<'a>,
    pub sender: Json<'a>,
    pub sender_id: Json<'a>,
}

impl<'a> Hook<'a> {
    #[inline(always)]
    pub fn at(&self, pointer: &str) -> Json<'a> {
        self.body.at(pointer)
    }

    /// The member that is named after the event, as in `check_run`.
    pub fn subject(&self) -> Json<'a> {
        self.body.get(&self.kind.event)
    }

    /// An event with the common meta. A login is text that its owner chose, so the sender is
    /// named only if known to be no stranger: by the caller (`by_insider`), or by their id.
    pub fn start(&self, by_insider: bool) -> Event {
        let named = by_insider || self.knows(self.sender);
        self.kind
            .start()
            .meta("repo", self.at("/repository/full_name"))
            .sender(self.sender_id, named.then(|| self.sender.at("/login")))
    }

    pub fn stranger(&self, user: Json) -> Event {
        let trusted = "an owner, member or collaborator";
        forge::stranger(&self.kind, user.at("/id"), trusted)
    }

    /// Whether `user` is listed, or owns the repository.
    pub fn knows(&self, user: Json) -> bool {
        let id = user.at("/id");
        self.request.is_listed(&id.str()) || same(id, self.at("/repository/owner/id"))
    }

    /// Whether Claude may read an issue, pull request, discussion, review or comment.
    pub fn trusts_author(&self, post: Json) -> bool {
        let association = post.at("/author_association").str();
        matches!(&*association, "OWNER" | "MEMBER" | "COLLABORATOR")
            || self.request.is_listed(&post.at("/user/id").str())
    }

    /// Whether Claude may read a pull request's branch name, file names and diff. Anyone can open
    /// a pull request from anyone's fork, so trusting its author is not enough.
    pub fn trusts_head(&self, pull: Json) -> bool {
        let owner = pull.at("/head/user");
        same(owner.at("/id"), pull.at("/user/id")) && self.trusts_author(pull)
            || self.is_this_repository(pull.at("/head/repo"))
            || self.request.is_listed(&owner.at("/id").str())
    }

    pub fn is_this_repository(&self, repository: Json) -> bool {
        ["/id", "/full_name"]
            .iter()
            .find(|key| repository.at(key).exists())
            .is_some_and(|key| same(repository.at(key), self.at("/repository").at(key)))
    }

    /// No stranger can fork a private repository, so its branches and commits are insiders' work.
    pub fn is_private(&self) -> bool {
        self.at("/repository/private").is_true()
    }

    /// The action as words, such as `ready for review`.
    pub fn action(&self) -> String {
        self.kind.action.replace('_', " ")
    }
}
