//! Untrusted handlers: what they may use, what they can reach, how they are loaded, and the
//! author's commands. tests/guests/hostile says what each mode does.

mod components;
mod isolation;
mod kit;
mod limits;
mod loading;

use crate::support::{Client, Push, Site, assert_has, hostile, pinned, route};

/// For a test that is not about time, which a busy machine must not fail.
const AMPLE_TIME: &str = "limits.time = \"10m\"\n";
const AMPLE_FUEL: &str = "limits.fuel = 1_000_000_000_000_000\n";

/// A session with a handler under test on route `x`, and a harmless one on route `neighbour`.
struct Rig {
    client: Client,
    site: Site,
}

impl Rig {
    /// With hostile.wasm, and these lines in its route.
    fn hostile(lines: &str) -> Self {
        Self::start(Site::new(""), &(hostile() + lines))
    }

    fn component(bytes: &[u8], lines: &str) -> Self {
        let site = Site::new("");
        let handler = pinned(&site.write("x.wasm", bytes));
        Self::start(site, &(handler + lines))
    }

    fn start(site: Site, lines: &str) -> Self {
        Self::configure(&site, lines);
        Self { client: site.session(&["--route", "x", "--route", "neighbour"]), site }
    }

    fn configure(site: &Site, lines: &str) {
        let time = if lines.contains("limits.time") { "" } else { AMPLE_TIME };
        let neighbour = route("neighbour", "generic", AMPLE_TIME);
        site.configure(&(route("x", "generic", &format!("{lines}\n{time}")) + &neighbour));
    }

    /// What Claude gets for this body.
    #[track_caller]
    fn delivers(&mut self, body: impl ToString) -> Push {
        self.delivers_on("/x", body)
    }

    #[track_caller]
    fn delivers_on(&mut self, path: &str, body: impl ToString) -> Push {
        let id = self.site.post(path, body.to_string()).id();
        let event = self.site.event(&id);
        assert!(event["state"] == "queued" || event["state"] == "pushed", "{event:#}");
        let push = self.client.event();
        assert_eq!(push["event_id"], id, "nothing else was delivered");
        push
    }

    #[track_caller]
    fn neighbour_is_served(&mut self) {
        assert_has(&self.delivers_on("/neighbour", "hello").content, "hello");
    }

    /// The reason for which the handler ignores this body.
    #[track_caller]
    fn ignores(&self, body: &str) -> String {
        let event = self.site.event(&self.site.post("/x", body).id());
        assert_eq!(event["state"], "ignored", "{event:#}");
        event["reason"].as_str().unwrap().into()
    }

    /// The request fails for this cause and is kept. Returns its id.
    #[track_caller]
    fn fails(&self, body: impl ToString, cause: &str) -> String {
        let id = self.site.post("/x", body.to_string()).id();
        let event = self.site.event(&id);
        assert!(event["state"] == "failed" && event["kept"] == true, "{event:#}");
        assert_has(event["reason"].as_str().unwrap(), cause);
        id
    }

    /// As [`Rig::fails`], and hostile.wasm then serves the next request.
    #[track_caller]
    fn stops(&mut self, body: impl ToString, cause: &str) {
        self.fails(body, cause);
        assert_eq!(self.delivers("ok").content, "ok");
    }
}
