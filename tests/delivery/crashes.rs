//! `kill -9` at random moments, under load.

use super::{inbox_ids, store::assert_sound};
use crate::support::*;
use nix::sys::signal::Signal;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

/// Posts distinct bodies until told to stop, and returns those that got 200, by event id.
fn load(site: &Site, sender: usize, stop: &AtomicBool) -> Vec<(String, String)> {
    let bodies = (0..200_000).take_while(|_| !stop.load(Relaxed)).map(|number| format!("{sender}-{number}"));
    let taken = bodies.filter_map(|body| {
        std::thread::sleep(Duration::from_millis(5));
        let answer = Answer::of(site.request("/hook", &[("x-signature-256", &signature(&body))], &body)).ok()?;
        Some((answer.id(), body))
    });
    taken.collect()
}

/// All that it pushed before it died.
fn kill(mut session: Client) -> Vec<Push> {
    session.process.signal(Signal::SIGKILL);
    session.process.exit();
    std::iter::from_fn(|| session.try_push(PATIENCE)).filter(|push| !push.meta.contains_key("sluice_notice")).collect()
}

fn survive(seed: u64, kills: usize) {
    let site = Site::new(&route("hook", "generic", ""));
    let mut random = fastrand::Rng::with_seed(seed);
    let start = || Client::start(&mut site.command(&["mcp"]));
    let (mut sessions, mut serve) = (vec![site.session(&[]), start()], None);
    site.post("/hook", "warm").id();
    let (stop, mut pushes) = (AtomicBool::new(false), Vec::new());

    let taken: Vec<_> = std::thread::scope(|scope| {
        let (site, stop) = (&site, &stop);
        let senders: Vec<_> = (0..4).map(|sender| scope.spawn(move || load(site, sender, stop))).collect();
        for _ in 0..kills {
            if serve.is_none() && random.u8(..3) == 0 {
                serve = Some(Process::spawn(&mut site.command(&["serve"])));
            }
            std::thread::sleep(Duration::from_millis(random.u64(..400)));
            if serve.take_if(|_| random.bool()).is_none() {
                pushes.extend(kill(sessions.remove(random.usize(..2))));
                sessions.push(start());
            }
        }
        stop.store(true, Relaxed);
        senders.into_iter().flat_map(|sender| sender.join().unwrap()).collect()
    });

    eventually("the queue to drain", || (site.json(&["events", "--state", "queued"])[0].is_null()).then_some(()));
    let in_inbox: BTreeSet<_> = inbox_ids(&mut sessions[0], None).into_iter().collect();
    pushes.extend(sessions.into_iter().flat_map(kill));
    let pushed: BTreeMap<_, _> = pushes.iter().map(|push| (&push["event_id"], &push.content)).collect();
    assert_eq!(pushed.len(), pushes.len(), "an event was pushed twice");
    assert_eq!(pushed.values().collect::<BTreeSet<_>>().len(), pushes.len(), "a body was pushed twice");
    assert!(!taken.is_empty());
    for (id, body) in &taken {
        assert!(
            in_inbox.contains(id) && pushed.get(&**id).is_none_or(|content| *content == body),
            "event {id} was lost"
        );
    }
    assert_sound(&site);
    let only_in_inbox = taken.iter().filter(|(id, _)| !pushed.contains_key(&**id)).count();
    println!("{kills} kills, {} requests answered 200, {only_in_inbox} of them only in inbox", taken.len());
}

#[test]
fn kills_lose_nothing_and_push_nothing_twice() {
    survive(1, 12);
}

#[test]
#[ignore = "make soak"]
fn soak() {
    survive(2, 250);
}
