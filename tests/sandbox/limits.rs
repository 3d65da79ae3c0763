//! Each limit, obeyed and broken.

use super::components::{Ignorer, PLAIN};
use super::{AMPLE_FUEL, Rig};
use crate::support::{Answer, PATIENCE, assert_has, signature};
use serde_json::json;
use std::io::{Read, Write};
use std::sync::mpsc::{Receiver, channel};

const OUT_OF_FUEL: &str = "out of fuel after 5000000: raise routes.x.limits.fuel";

#[test]
fn a_spin_runs_out_of_fuel() {
    let mut rig = Rig::hostile("limits.fuel = 5_000_000");
    assert_eq!(rig.delivers(json!({ "mode": "spin", "turns": 1000 })).content, "spun");
    rig.stops("spin", OUT_OF_FUEL);
    for function in ["authorize", "reply_target"] {
        rig.stops(json!({ "mode": "ok", function: { "mode": "spin" } }), OUT_OF_FUEL);
    }
}

#[test]
fn the_default_fuel_grows_with_the_body() {
    let mut rig = Rig::hostile("");
    rig.stops("spin", "out of fuel after 200004000:");
    rig.stops(format!("{:1000}", "spin"), "out of fuel after 201000000:");
}

#[test]
fn all_the_calls_of_a_request_share_its_fuel() {
    let mut rig = Rig::hostile("limits.fuel = 5_000_000");
    let swarm = |count| json!({ "mode": "swarm", "count": count, "authorize": { "mode": "spin", "turns": 100_000 } });
    assert_eq!(rig.delivers(swarm(1)).content, "bee");
    rig.stops(swarm(100), OUT_OF_FUEL);
}

#[test]
fn a_spin_in_the_start_function_runs_out_of_fuel() {
    let spinner = Ignorer { fields: "(func $spin (loop (br 0))) (start $spin)", ..PLAIN };
    let mut rig = Rig::component(&spinner.component(), "limits.fuel = 5_000_000");
    // The second request shows that the first gave back its place in the pool.
    rig.fails("ok", OUT_OF_FUEL);
    rig.fails("ok", OUT_OF_FUEL);
    rig.neighbour_is_served();
}

#[test]
fn work_that_costs_little_fuel_runs_out_of_time() {
    let mut rig = Rig::hostile(&format!("{AMPLE_FUEL}limits.time = \"1s\""));
    for mode in ["chase", "print", "random"] {
        rig.stops(mode, "out of time after 1s: raise routes.x.limits.time");
    }
}

#[test]
fn recursion_overflows_only_the_guests_stack() {
    let mut rig = Rig::hostile("");
    assert_eq!(rig.delivers(json!({ "mode": "recurse", "depth": 1000 })).content, "1000");
    rig.stops("recurse", "stack overflow");
}

#[test]
fn allocation_runs_out_of_memory() {
    let mut rig = Rig::hostile("limits.memory = \"16MiB\"");
    assert_eq!(rig.delivers(json!({ "mode": "allocate", "mib": 12 })).content, "allocated");
    rig.stops(json!({ "mode": "allocate", "mib": 16 }), "out of memory at 16.0 MiB: raise routes.x.limits.memory");
    Rig::hostile("").stops("allocate", "out of memory at 256.0 MiB");
}

#[test]
fn memories_are_summed() {
    // 6 MiB each.
    let mischief = "(drop (memory.grow $a (i32.const 96))) (drop (memory.grow $b (i32.const 96))) (drop (memory.grow $c (i32.const 96)))";
    let hoarder = Ignorer { fields: "(memory $a 0) (memory $b 0) (memory $c 0)", mischief, ..PLAIN }.component();
    assert_eq!(Rig::component(&hoarder, "limits.memory = \"20MiB\"").ignores("grow"), "plain");

    let rig = Rig::component(&hoarder, "limits.memory = \"16MiB\"");
    rig.fails("grow", "raise routes.x.limits.memory");
    assert_eq!(rig.ignores("ok"), "plain");
}

#[test]
fn tables_count_as_memory() {
    let mischief = "(drop (table.grow $t (ref.null func) (i32.const 150000)))";
    let hoarder = Ignorer { fields: "(table $t 0 funcref)", mischief, ..PLAIN };
    let rig = Rig::component(&hoarder.component(), "limits.memory = \"1MiB\"");
    rig.fails("grow", "raise routes.x.limits.memory");
    assert_eq!(rig.ignores("ok"), "plain");
}

#[test]
fn a_handler_with_many_memories_is_not_loaded() {
    let hoarder = Ignorer { fields: &"(memory 1)".repeat(50), ..PLAIN };
    let mut rig = Rig::component(&hoarder.component(), "");
    rig.fails("ok", "more memories, tables or instances than a handler gets");
    rig.neighbour_is_served();
}

#[test]
fn the_hosts_memory_cannot_be_taken_through_wasi() {
    let mut rig = Rig::hostile("");
    rig.stops("handles", "more than 1024 WASI handles");
    rig.stops(json!({ "mode": "random", "bytes": 1 << 30, "turns": 1 }), "random bytes at once");
}

#[test]
fn a_huge_string_is_too_much_output() {
    let huge = |bytes| json!({ "mode": "huge", "bytes": bytes });
    let mut rig = Rig::hostile("limits.output = \"4KiB\"");
    assert_eq!(rig.delivers(huge(4096)).content.len(), 4096);
    rig.stops(huge(4097), "more than 4.0 KiB of output: raise routes.x.limits.output");
    Rig::hostile("").stops("huge", "raise routes.x.limits.output");
}

#[test]
fn the_default_output_grows_with_the_body() {
    let mut rig = Rig::hostile("");
    let mut orders = json!({ "mode": "huge", "bytes": 3 << 19 });
    rig.stops(&orders, "raise routes.x.limits.output");
    orders["padding"] = " ".repeat(1 << 19).into();
    assert_eq!(&rig.delivers(orders)["truncated"], "true");
}

#[test]
fn a_swarm_is_too_many_events() {
    let mut rig = Rig::hostile(&format!("{AMPLE_FUEL}limits.events = 2"));
    assert_eq!(rig.delivers(json!({ "mode": "swarm", "count": 2 })).content, "bee");
    assert_eq!(rig.client.event().content, "bee");
    rig.stops(json!({ "mode": "swarm", "count": 3 }), "3 events, and the limit is 2: raise routes.x.limits.events");
    // A million are refused before the host has copied them, and so before it can count them.
    rig.stops("swarm", "raise routes.x.limits.output");
}

#[test]
fn the_log_is_cut_and_the_handler_goes_on() {
    let rig = Rig::hostile("limits.log = \"1KiB\"");
    let log = |orders: serde_json::Value| {
        let sample = rig.site.write("sample.json", orders.to_string());
        let report =
            rig.site.json(&["handler", "test", &super::kit::hostile_file(), sample.to_str().unwrap(), "--route", "x"]);
        assert_eq!(report[0]["result"]["events"][0]["content"], "printed");
        report[0]["log"].as_str().unwrap().to_owned()
    };
    assert_eq!(log(json!({ "mode": "print", "lines": 10 })).len(), 1000);
    let cut = log(json!({ "mode": "print", "lines": 10_000 }));
    let (note, kept) = cut.split_once('\n').unwrap();
    assert_has(note, "raise limits.log");
    assert_eq!(kept.len(), 1024);
}

#[test]
fn a_panics_text_outlives_a_full_log() {
    let orders = json!({ "mode": "print", "lines": 1000, "authorize": { "mode": "panic" } });
    Rig::hostile("").stops(orders, "told to panic");
}

#[test]
fn a_large_body_never_reaches_the_handler() {
    let mut rig = Rig::hostile("limits.body = \"1KiB\"");
    assert_eq!(rig.site.post("/x", format!("{:1025}", "ok")).status, 413);
    assert_eq!(rig.delivers(format!("{:1024}", "ok")).content, "ok");
}

#[test]
fn a_route_fills_only_its_own_disk() {
    let mut rig = Rig::hostile("limits.disk = \"64KiB\"");
    let orders = json!({ "mode": "huge", "bytes": 40_000 });
    rig.delivers(&orders);
    let refused = (0..3).map(|_| rig.site.post("/x", orders.to_string())).find(|answer| answer.status != 200).unwrap();
    assert_eq!((refused.status, &*refused.body), (503, "over quota"));
    assert_eq!(rig.site.post("/neighbour", "hello").status, 200);
}

/// Posts requests that never end, and gives the answers of any that do.
fn spin_for_ever(rig: &Rig, requests: usize) -> Receiver<Answer> {
    let (sender, answers) = channel();
    for _ in 0..requests {
        let (sender, request) =
            (sender.clone(), rig.site.request("/x", &[("x-signature-256", &signature("spin"))], "spin"));
        std::thread::spawn(move || Answer::of(request).map(|answer| sender.send(answer).is_ok()));
    }
    answers
}

#[test]
fn a_full_queue_refuses_requests_and_spares_the_neighbour() {
    let mut rig = Rig::hostile(&format!("{AMPLE_FUEL}limits.queue = 1"));
    rig.delivers("ok");
    // One can run and one can wait.
    let refused = spin_for_ever(&rig, 3).recv_timeout(PATIENCE).unwrap();
    assert_eq!((refused.status, &*refused.body), (503, "overloaded"));
    assert!(refused.headers.contains_key("retry-after"));
    rig.neighbour_is_served();
}

/// More gather than one batch takes.
#[test]
fn requests_that_gather_behind_a_slow_one_are_each_pushed_once_and_in_order() {
    let mut rig = Rig::hostile(&format!("{AMPLE_FUEL}limits.time = \"2s\"\n[delivery]\npace = \"off\""));
    rig.delivers("ok");
    let _slow = spin_for_ever(&rig, 1);
    let site = &rig.site;
    let mut accepted: Vec<u64> = std::thread::scope(|scope| {
        let post = |number| scope.spawn(move || site.post("/x", json!({ "mode": "ok", "n": number }).to_string()).id());
        let senders: Vec<_> = (0..150).map(post).collect();
        senders.into_iter().map(|sender| sender.join().unwrap().parse().unwrap()).collect()
    });
    accepted.sort();
    let pushed: Vec<u64> = accepted.iter().map(|_| rig.client.event()["event_id"].parse().unwrap()).collect();
    assert_eq!(pushed, accepted);
    rig.delivers("ok");
}

#[test]
fn a_queue_holds_128_mib_of_bodies() {
    let mut rig = Rig::hostile(&format!("{AMPLE_FUEL}settings.mode = \"spin\""));
    let body = vec![b'x'; 22 << 20];
    let head = format!(
        "POST /x HTTP/1.1\r\nhost: x\r\ncontent-length: {}\r\nx-signature-256: {}\r\n\r\n",
        body.len(),
        signature(&body)
    );
    let (sender, answers) = channel();
    for _ in 0..6 {
        // One after another, since unchecked bodies have a limit of their own.
        let (mut stream, sender) = (std::net::TcpStream::connect(rig.site.address()).unwrap(), sender.clone());
        stream.write_all(head.as_bytes()).and_then(|()| stream.write_all(&body)).unwrap();
        std::thread::spawn(move || {
            let mut status = [0; 12];
            stream.read_exact(&mut status).map(|()| sender.send(status).is_ok())
        });
    }
    assert_eq!(&answers.recv_timeout(PATIENCE).unwrap(), b"HTTP/1.1 503");
    rig.neighbour_is_served();
    assert!(answers.try_recv().is_err(), "five fit");
}

#[test]
fn a_request_that_has_waited_8_s_is_refused_rather_than_run() {
    let mut rig = Rig::hostile(&format!("{AMPLE_FUEL}limits.time = \"12s\""));
    rig.delivers("ok");
    let answers = spin_for_ever(&rig, 2);
    let mut statuses = [(); 2].map(|()| answers.recv_timeout(PATIENCE).unwrap().status);
    statuses.sort();
    assert_eq!(statuses, [200, 503]);
}

#[test]
fn a_second_thread_serves_while_the_first_is_held() {
    let mut rig = Rig::hostile(&format!("{AMPLE_FUEL}limits.concurrency = 2"));
    let answers = spin_for_ever(&rig, 1);
    for _ in 0..10 {
        assert_eq!(rig.delivers("ok").content, "ok");
    }
    assert!(answers.try_recv().is_err(), "the spin has ended");
}
