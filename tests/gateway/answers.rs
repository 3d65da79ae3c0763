//! What senders are answered, and how bodies are read.

use crate::support::*;
use serde_json::json;
use std::io::{Cursor, Read, Write};

#[test]
fn each_refusal_has_its_status_and_stores_nothing() {
    let site = Site::new(&route("hook", "generic", "limits = { body = \"1KiB\" }"));
    let gateway = site.serve();
    let signed = |path: &str, body: &[u8]| site.request(path, &[("x-signature-256", &signature(body))], body);
    let unsized_body = reqwest::blocking::Body::new(Cursor::new([b'x'; 1025]));
    let cases = [
        (site.request("/hook", &[], "x"), 401),
        (signed("/hook", b"x").body("y"), 401),
        (site.request("/hook", &[("x-signature-256", "not hex")], "x"), 401),
        (signed("/other", b"x"), 404),
        (signed("/hooked", b"x"), 404),
        (signed("/", b"x"), 404),
        (site.http.get(site.url("/hook")), 405),
        (signed("/hook", &[b'x'; 1025]), 413),
        (signed("/hook", &[b'x'; 1025]).body(unsized_body), 413),
        (signed("/hook", b"x").header("content-encoding", "gzip"), 415),
        (signed("/hook", b"x").header("x-padding", "x".repeat(70_000)), 431),
    ];
    for (request, status) in cases {
        let answer = Answer::of(request).unwrap();
        assert_eq!(answer.status, status, "{answer:?}");
        assert!(!answer.headers.contains_key("sluice-event-id"));
    }
    assert_eq!(site.events(), Vec::<serde_json::Value>::new());
    for why in ["header is missing", "does not match", "no signature of the expected form", "POST /hook (1 bytes)"] {
        gateway.wait_for_log(why);
    }
    assert!(!gateway.log().contains(&signature("y")) && !gateway.log().contains(SECRET));

    assert_eq!(Answer::of(signed("/hook", &[b'x'; 1024]).header("x-padding", "x".repeat(16_000))).unwrap().status, 200);
    for path in ["/hook/", "//hook", "/hook/below?x=1"] {
        assert_eq!(site.post(path, "never a redirect").status, 200, "{path}");
    }
}

#[test]
fn a_body_of_25_mib_is_taken_and_one_byte_more_is_not() {
    let site = Site::new(&route("hook", "generic", "limits = { time = \"60s\" }"));
    let _gateway = site.serve();
    let id = site.post("/hook", vec![b'x'; 25 << 20]).id();
    assert_eq!(Answer::of(site.get("hook", &format!("/events/{id}"))).unwrap().json()["state"], "queued");
    assert_eq!(site.post("/hook", vec![b'x'; (25 << 20) + 1]).status, 413);
}

#[test]
fn bodies_are_checked_as_bytes_and_decoded_afterwards() {
    let site = Site::new(&route("hook", "generic", ""));
    let mut claude = site.session(&[]);
    let cases: [(&[u8], &str, &str); 5] = [
        (b"\x93\xfa\x96\x7b", "text/plain; charset=Shift_JIS", "日本"),
        (b"\xef\xbb\xbf{\"a\": \"\\/\" }", "Application/JSON; Charset=\"UTF-8\"", "{\"a\": \"\\/\" }"),
        (b"\xff\xfeh\0i\0", "text/plain", "hi"),
        (b"caf\xe9", "text/plain;charset=iso-8859-1", "café"),
        (b"\x00\xff\x80", "application/octet-stream", "AP+A"),
    ];
    for (body, content_type, content) in cases {
        let upper_case = signature(body).to_uppercase();
        site.post_raw("/hook", &[("X-Signature-256", &upper_case), ("content-type", content_type)], body).id();
        assert_eq!(claude.push().content, content);
    }
}

#[test]
fn a_chunked_body_is_read_whole_and_a_broken_one_is_refused() {
    let site = Site::new(&route("hook", "generic", ""));
    let mut claude = site.session(&[]);
    for (chunks, status) in [("zz\r\n", "400"), ("3\r\nin \r\n6\r\nchunks\r\n0\r\n\r\n", "200")] {
        let mut stream = std::net::TcpStream::connect(site.address()).unwrap();
        let head = format!(
            "POST /hook HTTP/1.1\r\nhost: x\r\nconnection: close\r\ntransfer-encoding: chunked\r\nx-signature-256: {}",
            signature("in chunks")
        );
        write!(stream, "{head}\r\n\r\n{chunks}").unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).unwrap();
        assert!(answer.starts_with(&format!("HTTP/1.1 {status}")), "{answer}");
    }
    assert_eq!(claude.push().content, "in chunks");
}

#[test]
fn json_nested_100_000_deep_ends_nothing() {
    let site = Site::new(&(route("ci", "github", "") + &route("hook", "generic", "settings = { content = \"/a\" }")));
    let _gateway = site.serve();
    let deep = format!("{}1{}", "{\"a\":[".repeat(50_000), "]}".repeat(50_000));
    site.post_github("/ci", "push", format!("{{\"sender\":{deep},\"repository\":{deep}}}")).id();
    site.post_github("/ci", "push", "[".repeat(100_000)).id();
    assert_eq!(site.event(&site.post("/hook", &deep).id())["state"], "queued");
}

#[test]
fn a_token_shows_its_own_route_alone() {
    let site = Site::new(&(route("a", "generic", "") + &route("b", "generic", "")));
    let mut claude = site.session(&["--route", "a", "--route", "b"]);
    let mut stream = site.stream("a");
    let ids = ["/b", "/a"].map(|path| site.post(path, path).id());
    for _ in &ids {
        let push = claude.push();
        claude.reply(&push, &format!("about {}", push.content)).unwrap();
    }
    assert_has(&stream.next().unwrap(), "about /a");
    assert_eq!(Answer::of(site.get("a", &format!("/events/{}", ids[0]))).unwrap().status, 404);
    assert_eq!(
        Answer::of(site.get("b", &format!("/events/{}", ids[0]))).unwrap().json()["replies"][0]["text"],
        json!("about /b")
    );
    for path in ["/events", "/events/1"] {
        assert_eq!(Answer::of(site.http.get(site.url(path))).unwrap().status, 401);
        assert_eq!(Answer::of(site.http.get(site.url(path)).bearer_auth(SECRET)).unwrap().status, 401);
    }
}

#[test]
fn reload_drops_no_request_and_refuses_a_bad_config() {
    let first = route("a", "generic", "");
    let site = Site::new(&first);
    let _gateway = site.serve();
    site.configure(&(first.clone() + &route("b", "generic", "")));
    assert_eq!(site.post("/b", "not yet").status, 404);

    let sent = std::thread::scope(|scope| {
        let reloads = scope.spawn(|| (0..5).for_each(|_| drop(site.run(&["reload"]).unwrap())));
        let numbers = (0..).take_while(|_| !reloads.is_finished());
        numbers.map(|number| site.post("/a", number.to_string()).id()).collect::<Vec<_>>()
    });
    assert_eq!(site.events().len(), sent.len());
    assert_eq!(site.post("/b", "now").status, 200);

    let not_wasm = pinned(&site.write("bad.wasm", "text"));
    for (bad, why) in [
        ("[routes.c]\nprovider = \"gihtub\"".into(), "did you mean `github`"),
        (route("c", "generic", &not_wasm), "not a WebAssembly component"),
    ] {
        site.configure(&(first.clone() + &bad));
        assert_has(&site.run(&["reload"]).unwrap_err(), why);
        assert_eq!(site.post("/b", "still").status, 200);
    }
}

#[test]
fn reload_moves_to_another_port() {
    let mut site = Site::new(&route("a", "generic", ""));
    let _gateway = site.serve();
    let old = site.address();
    site.port = free_port();
    site.configure(&route("a", "generic", ""));
    site.run(&["reload"]).unwrap();
    assert_eq!(site.post("/a", "moved").status, 200);
    eventually("the old port to close", || std::net::TcpStream::connect(&old).err());
}
