//! The store's limits and faults: quota, pruning, a full disk, damage and versions.

use super::routed;
use crate::support::*;
use serde_json::json;

pub fn database(site: &Site) -> rusqlite::Connection {
    rusqlite::Connection::open(site.path("sluice.db")).unwrap()
}

pub fn assert_sound(site: &Site) {
    assert_eq!(database(site).query_row("PRAGMA integrity_check", [], |row| row.get::<_, String>(0)).unwrap(), "ok");
}

#[test]
fn a_route_over_its_quota_gets_503_until_its_events_are_acknowledged() {
    let site = Site::new(&(route("small", "generic", "limits = { disk = \"100KB\" }") + &routed("other")));
    let mut claude = site.session(&["--route", "small"]);
    let post = || site.post("/small", "x".repeat(30_000));
    assert_eq!([(); 3].map(|()| post().status), [200; 3]);
    let refused = post();
    assert!(refused.status == 503 && refused.headers.contains_key("retry-after"));
    site.post("/other", "has its own").id();

    let oldest = claude.push();
    claude.ack(&oldest);
    assert_eq!([post().status, post().status], [200, 503]);
    assert_eq!(site.events().len(), 4);
}

#[test]
fn a_replayed_failure_gives_its_room_back() {
    let config = |fuel| route("small", "generic", &format!("limits = {{ disk = \"100KB\", fuel = {fuel} }}"));
    let site = Site::new(&config(1));
    let post = || site.post("/small", "x".repeat(30_000)).status;
    let gateway = site.serve();
    assert_eq!([(); 4].map(|()| post()), [200, 200, 200, 503]);
    drop(gateway);

    site.configure(&config(100_000_000));
    site.run(&["events", "replay"]).unwrap();
    let used: i64 = database(&site).query_row("SELECT bytes FROM routes", [], |row| row.get(0)).unwrap();
    assert!((90_000..93_000).contains(&used), "{used}");
}

#[test]
fn long_text_takes_less_room_and_reads_back_whole() {
    let site = Site::new(&route("hook", "generic", ""));
    let mut gateway = site.serve();
    for chars in [256, 257, 8000, 8001, 16_000, 16_001, 1_000_000] {
        let text: String = "😀😁😂".chars().cycle().take(chars).collect();
        assert!(site.event(&site.post("/hook", &text).id())["content"] == text, "{chars}");
    }
    gateway.signal(nix::sys::signal::Signal::SIGTERM);
    gateway.exit();
    assert!(site.path("sluice.db").metadata().unwrap().len() < 400_000);
}

#[test]
fn old_events_are_pruned_but_never_queued_or_failed_ones_nor_their_keys() {
    let site = Site::new(&(route("ci", "github", "") + &routed("hook") + &routed("unread")));
    let run = std::fs::read(repository().join("examples/failed-run.json")).unwrap();
    let mut claude = site.session(&["--route", "ci", "--route", "hook"]);
    site.post("/unread", "queued").id();
    site.post_github("/ci", "push", "fails").id();
    ["pushed 31", "pushed 29", "acknowledged 6"].into_iter().for_each(|text| drop(site.post("/hook", text).id()));
    site.post_github("/ci", "workflow_run", &run).id();
    (0..4).for_each(|_| drop(claude.event()));
    claude.call("ack", json!({ "event_ids": [5, 6] })).unwrap();
    drop(claude);
    for (id, days) in [(1, 900), (2, 900), (3, 31), (4, 29), (5, 6), (6, 8)] {
        let sql = "UPDATE events SET changed_at = changed_at - ?1 * 86400000, received_at = received_at - 900 * 86400000 WHERE id = ?2";
        database(&site).execute(sql, [days, id]).unwrap();
    }

    let _gateway = site.serve();
    let kept = || site.events().iter().map(|event| event["id"].as_i64().unwrap()).collect::<Vec<_>>();
    eventually("pruning", || (kept() == [1, 2, 4, 5]).then_some(()));
    assert!(!site.post_github("/ci", "workflow_run", &run).headers.contains_key("sluice-event-id"));
    assert_eq!(site.post("/hook", "no id is used twice").id(), "7");
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_gives_503_and_the_gateway_recovers() {
    let site = Site::new(&routed("hook"));
    let mut claude = site.session(&[]);
    site.post("/hook", "warm").id();
    let pid = claude.process.child.id().to_string();
    let allow = |bytes: &str| {
        assert!(site.program("prlimit").args(["--pid", &pid, &format!("--fsize={bytes}:")]).status().unwrap().success())
    };

    allow("600000");
    let mut random = fastrand::Rng::with_seed(1);
    let mut incompressible = || (0..30_000).map(|_| random.alphanumeric()).collect::<String>();
    let answers: Vec<_> = (0..60).map(|_| site.post("/hook", incompressible())).collect();
    assert!(
        answers
            .iter()
            .all(|answer| answer.status == 200 || answer.status == 503 && answer.headers.contains_key("retry-after"))
    );
    assert_eq!(answers[59].status, 503);
    assert_has(&claude.inbox(), "the store cannot write");

    allow("unlimited");
    let last = site.post("/hook", "room again").id();
    let taken = ["1".to_owned()]
        .into_iter()
        .chain(answers.iter().filter(|answer| answer.status == 200).map(Answer::id))
        .chain([last]);
    taken.for_each(|id| assert_eq!(claude.push()["event_id"], id));
    assert_sound(&site);
}

#[test]
fn a_damaged_or_newer_store_is_reported_and_left_as_it_is() {
    type Harm = fn(&Site);
    let harms: [(Harm, &str); 4] = [
        (|site| drop(site.write("sluice.db", "no longer a database, but worth keeping")), "damaged"),
        (|site| drop(site.write("sluice.db", &std::fs::read(site.path("sluice.db")).unwrap()[..6000])), "damaged"),
        (|site| database(site).pragma_update(None, "user_version", 99).unwrap(), "newer sluice"),
        (|site| database(site).pragma_update(None, "application_id", 1).unwrap(), "another program's"),
    ];
    for (harm, why) in harms {
        let site = Site::new(&routed("hook"));
        site.run(&["events"]).unwrap();
        database(&site).execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
        harm(&site);
        let before = std::fs::read(site.path("sluice.db")).unwrap();
        for command in ["serve", "events", "doctor"] {
            assert_has(&site.run(&[command]).unwrap_err(), why);
        }
        assert_has(&Client::start(&mut site.command(&["mcp"])).call("inbox", json!({})).unwrap_err(), why);
        assert!(std::fs::read(site.path("sluice.db")).unwrap() == before);
    }
}

#[test]
fn raw_requests_are_kept_only_on_request() {
    let site = Site::new(&(route("kept", "generic", "keep_raw = true") + &routed("plain")));
    let mut claude = site.session(&["--route", "kept"]);
    let (kept, plain) = (site.post("/kept", "twice").id(), site.post("/plain", "once").id());
    assert_has(&site.run(&["events", "replay", &plain]).unwrap_err(), "keep_raw");
    assert_has(&site.run(&["events", "replay", &kept]).unwrap(), "replayed as event 3");
    assert_eq!([claude.push().content, claude.push().content], ["twice", "twice"]);
}

#[test]
fn state_is_private_to_its_user() {
    let site = Site::bare();
    let fresh = site.path("fresh");
    assert!(site.command(&["token", "webhook"]).env("SLUICE_HOME", &fresh).output().unwrap().status.success());
    assert!(site.command(&["events"]).env("SLUICE_HOME", &fresh).output().unwrap().status.success());
    let mode = |name: &str| std::os::unix::fs::MetadataExt::mode(&fresh.join(name).metadata().unwrap()) & 0o777;
    assert_eq!(["", "run", "sluice.db", "tokens/webhook"].map(mode), [0o700, 0o700, 0o600, 0o600]);
}
