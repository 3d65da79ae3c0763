//! One delivery, and the judgement of who wrote what in it.

use sluice_guest::{Event, Json, Request};
use support::{Kind, forge};

const ACTIONS: [&str; 5] =
    ["/object_attributes/action", "/object_attributes/status", "/build_status", "/status", "/action"];

pub struct Hook<'a> {
    pub kind: Kind,
    pub body: Json<'a>,
    request: &'a Request,
}

impl<'a> Hook<'a> {
    pub fn new(request: &'a Request, body: Json<'a>) -> Self {
        let event = body.first(&["/object_kind", "/event_name"]);
        let kind = Kind::new(&event.str(), &body.first(&ACTIONS).str());
        Self { kind, body, request }
    }

    pub fn at(&self, pointer: &str) -> Json<'a> {
        self.body.at(pointer)
    }

    pub fn attributes(&self) -> Json<'a> {
        self.at("/object_attributes")
    }

    /// The id of whoever caused the event. Older payloads give it only as the author of what is new.
    pub fn actor(&self) -> Json<'a> {
        self.body.first(match self.kind.pair() {
            ("push" | "tag_push", _) => &["/user_id"][..],
            ("note", _) | (_, "open") => &["/user/id", "/object_attributes/author_id"],
            _ => &["/user/id"],
        })
    }

    /// An event with the common meta. A username is text that its owner chose.
    pub fn start(&self) -> Event {
        let name = self.body.first(&["/user/username", "/user_username"]);

        self.kind
            .start()
            .meta("repo", self.at("/project/path_with_namespace"))
            .sender(self.actor(), self.trusts_actor().then_some(name))
    }

    pub fn stranger(&self, id: Json) -> Event {
        forge::stranger(&self.kind, id, "listed, nor a member of a private project")
    }

    pub fn is_private(&self) -> bool {
        let levels = ["/project/visibility_level", "/repository/visibility_level"];
        self.body.first(&levels).is("0")
    }

    pub fn trusts(&self, id: Json) -> bool {
        // Service Desk turns anyone's email into an issue or a note, in a private project too.
        let by_email = self.at("/user/username").str().starts_with("support-bot");
        self.is_private() && !by_email || self.request.is_listed(&id.str())
    }

    pub fn trusts_actor(&self) -> bool {
        self.trusts(self.actor())
    }
}
