//! Junk, slowness and overload, none of which may shut out a small signed request.

use crate::support::*;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use std::io::{Read, Write};
use std::net::TcpStream;

fn head(length: usize, signature: &str) -> String {
    format!("POST /hook HTTP/1.1\r\nhost: x\r\nconnection: close\r\ncontent-length: {length}\r\n{signature}\r\n")
}

fn answer(mut stream: TcpStream) -> String {
    let mut answer = String::new();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.read_to_string(&mut answer).unwrap();
    answer
}

#[test]
fn large_junk_and_half_open_connections_leave_room_and_bounded_memory() {
    let (_, hard) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    setrlimit(Resource::RLIMIT_NOFILE, hard.min(8192), hard).unwrap();
    let site = Site::new(&route("hook", "generic", ""));
    let gateway = site.serve();
    site.post("/hook", "warm").id();

    let wrong = format!("x-signature-256: {}\r\n", "0".repeat(64));
    let half_open = (0..2000).map(|number| {
        let mut stream = TcpStream::connect(site.address()).unwrap();
        let start = if number % 2 == 0 { "POST /hook HTTP/1.1\r\nx-a: ".into() } else { head(60_000, &wrong) };
        let _ = stream.write_all((start + &"x".repeat(20_000)).as_bytes());
        stream
    });
    let _half_open: Vec<_> = half_open.collect();
    std::thread::scope(|scope| {
        let junk = |signature| {
            let site = &site;
            scope.spawn(move || {
                let mut stream = TcpStream::connect(site.address())?;
                stream.write_all(head(24 << 20, signature).as_bytes())?;
                (0..384).try_for_each(|_| stream.write_all(&[b'x'; 64 << 10]))
            })
        };
        let senders: Vec<_> = (0..100).map(|number| junk(if number % 4 == 0 { "" } else { &wrong })).collect();
        while senders.iter().any(|sender| !sender.is_finished()) {
            site.post("/hook", "small and signed").id();
        }
    });
    site.post("/hook", vec![b'x'; 1 << 20]).id();
    if let Some(peak) = gateway.memory("VmHWM") {
        assert!(peak * 1024 < 200_000_000, "the gateway reached {peak} KiB");
    }
}

#[test]
fn the_idlest_connection_gives_way_at_the_cap() {
    let site = Site::new(&format!("max_connections = 8\nread_timeout = \"1h\"\n{}", route("hook", "generic", "")));
    let _gateway = site.serve();
    let mut idle: Vec<_> = (0..8).map(|_| TcpStream::connect(site.address()).unwrap()).collect();
    site.post("/hook", "the ninth").id();
    assert_eq!(answer(idle.remove(0)), "");
    write!(idle[0], "{}x", head(1, &format!("x-signature-256: {}\r\n", signature("x")))).unwrap();
    assert_has(&answer(idle.remove(0)), "200 OK");
}

#[test]
fn headers_and_bodies_that_stop_coming_time_out() {
    let site = Site::new(&format!("read_timeout = \"500ms\"\n{}", route("hook", "generic", "")));
    let _gateway = site.serve();
    let stopped = |start: &str| {
        let mut stream = TcpStream::connect(site.address()).unwrap();
        stream.write_all(start.as_bytes()).unwrap();
        answer(stream)
    };
    assert_eq!(stopped("POST /hook HTTP/1.1\r\nhost"), "");
    assert_has(&stopped(&(head(10, "") + "half")), "408");
}

#[test]
fn refusals_write_nothing_and_their_log_is_rate_limited() {
    let site = Site::new(&route("hook", "generic", ""));
    let gateway = site.serve();
    site.post("/hook", "warm").id();
    let files =
        || ["sluice.db", "sluice.db-wal", "run/gateway.json"].map(|name| std::fs::read(site.path(name)).unwrap());
    let before = files();
    for number in 0..300 {
        assert_eq!(site.post_raw("/hook", &[], number.to_string()).status, 401);
    }
    assert!(files() == before);
    assert!((1..300).contains(&gateway.log().matches("401 for").count()));
    assert_eq!(site.json(&["status"])["refusals"][0]["count"], 300);
}

#[test]
fn an_overloaded_route_answers_503_and_its_neighbour_200() {
    let limits = "settings = { mode = \"spin\" }\nlimits = { queue = 2, time = \"400ms\", fuel = 1000000000000 }";
    let site = Site::new(&(route("slow", "generic", &(hostile() + limits)) + &route("hook", "generic", "")));
    let _gateway = site.serve();
    site.post("/slow", "alone").id();
    let answers: Vec<_> = std::thread::scope(|scope| {
        let senders: Vec<_> = (0..16).map(|_| scope.spawn(|| site.post("/slow", "crowd"))).collect();
        site.post("/hook", "neighbour").id();
        senders.into_iter().map(|sender| sender.join().unwrap()).collect()
    });
    let (taken, refused): (Vec<_>, Vec<_>) = answers.iter().partition(|answer| answer.status == 200);
    assert!(
        !refused.is_empty()
            && refused.iter().all(|answer| answer.status == 503 && answer.headers.contains_key("retry-after"))
    );
    assert_eq!(site.events().len(), 2 + taken.len());
}
