mod crashes;
mod model;
mod pace;
mod sessions;
mod store;
mod upgrades;

use crate::support::*;

/// A generic route whose JSON bodies set meta, topic and conversation.
fn routed(name: &str) -> String {
    let meta = "meta = { repo = \"/repo\", event = \"/event\" }";
    route(
        name,
        "generic",
        &format!(
            "settings = {{ content = \"/text\", {meta}, topic = \"/topic\", dedupe = \"/key\", conversation = \"/chat\" }}"
        ),
    )
}

/// A session as `sluice claude` marks it.
fn listening(site: &Site, mark: &str, args: &[&str]) -> Client {
    let client = Client::start(site.command(&[&["mcp"], args].concat()).env("SLUICE_LAUNCH", mark));
    site.wait_for_port();
    client
}

/// The events in a whole walk through `inbox`.
fn inbox_ids(client: &mut Client, notice: Option<&str>) -> Vec<String> {
    let mut ids = Vec::new();
    loop {
        let page = client.call("inbox", serde_json::json!({ "event_id": notice, "offset": ids.len() })).unwrap();
        assert!(page.len() < 14_000);
        let tags = page.lines().filter(|line| line.starts_with("<channel "));
        ids.extend(tags.map(|tag| tag.split_once("event_id=\"").unwrap().1.split_once('"').unwrap().0.to_owned()));
        if !page.contains(" more: ") {
            return ids;
        }
    }
}
