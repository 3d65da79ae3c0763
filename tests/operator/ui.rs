//! Who may use `sluice ui`. tests/clients has the page itself, in a browser.

use super::lines;
use crate::support::{Answer, Process, Site, assert_has, route};

#[test]
fn needs_the_token_and_a_loopback_host() {
    let site = Site::new(&route("hook", "generic", "keep_raw = true"));
    let _gateway = site.serve();
    site.post("/hook", "private words").id();
    let mut ui = Process::spawn(&mut site.command(&["ui"]));
    let link = lines(&mut ui)();
    let (origin, token) = link.split_once("/?token=").unwrap();
    let request = |path: &str| {
        let url = format!("{origin}{path}");
        if path.ends_with("replay") { site.http.post(url) } else { site.http.get(url) }
    };
    let status = |request| Answer::of(request).unwrap().status;

    let route_token = site.run(&["token", "hook"]).unwrap();
    for path in ["/", "/api/overview", "/api/events", "/api/events/1", "/api/events/1/replay"] {
        assert_eq!(status(request(path)), 401);
        assert_eq!(status(request(path).bearer_auth(&token[1..])), 401);
        assert_eq!(status(request(path).bearer_auth(route_token.trim())), 401);
        for host in ["rebound.example", "localhost.example", "127.0.0.1.example:80", "rebound.example@localhost"] {
            assert_eq!(status(request(path).bearer_auth(token).header("host", host)), 403);
        }
        assert_eq!(site.events().len(), 1);
        assert_eq!(status(request(path).bearer_auth(token).header("host", "localhost:1")), 200);
    }
    assert_eq!(site.events().len(), 2, "the one allowed replay has run");
    assert_eq!(status(request("/?token=")), 401);
    assert_eq!(status(request(&format!("/api/events?token={token}"))), 401);

    let page = Answer::of(site.http.get(&link)).unwrap();
    assert_eq!(page.status, 200);
    assert_has(page.headers["content-security-policy"].to_str().unwrap(), "default-src 'none'");
    assert_eq!(page.headers["referrer-policy"], "no-referrer");
}

#[test]
fn listens_on_loopback_only() {
    assert_has(&Site::bare().run(&["ui", "--listen", "0.0.0.0:0"]).unwrap_err(), "loopback only");
}
