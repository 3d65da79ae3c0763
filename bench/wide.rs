//! Every provider, tool and command, on small and large input.

use crate::support::*;
use crate::{bodies, median, micros, time};
use ed25519_dalek::{Signer, SigningKey};
use serde_json::json;
use sluice_host::gateway::Gate;
use sluice_host::provider::Provider;
use std::time::Instant;

const SIZES: [(usize, usize); 3] = [(1000, 200), (100_000, 50), (10_000_000, 5)];

fn row(name: &str, cells: impl IntoIterator<Item = f64>) {
    println!("{name:28}{}", cells.into_iter().map(|micros| format!("{:10.2}", micros / 1e3)).collect::<String>());
}

pub fn providers() {
    println!(
        "{:28}{:>10}{:>10}{:>10}  (ms from POST to 200, through the provider's own handler)",
        "", "1 KB", "100 KB", "10 MB"
    );
    let (http, private) =
        (reqwest::blocking::Client::builder().no_proxy().build().unwrap(), SigningKey::from_bytes(&[7; 32]));
    for name in Provider::bundled_names() {
        let site = Site::new(&route("in", name, "allow = [1]"));
        let key = if name == "discord" { hex::encode(private.verifying_key()) } else { "whsec_c2VjcmV0".into() };
        site.write("secret", &key);
        let (_gateway, gate) = (site.serve(), Gate::new(&Provider::bundled(name).unwrap(), None, &key).unwrap());
        let post = |template: &str| {
            let mut body = template.replace(bodies::NONCE, &fastrand::u32(..).to_string()).into_bytes();
            let request = http.post(site.url("/in")).header("sentry-hook-resource", "event_alert");
            let request = match gate.sign(&mut body, unix_time() * 1000) {
                Ok(headers) => request.headers(headers),
                Err(_) => {
                    let time = unix_time().to_string();
                    let signed = hex::encode(private.sign(&[time.as_bytes(), &body].concat()).to_bytes());
                    request.header("x-signature-ed25519", signed).header("x-signature-timestamp", time)
                }
            };
            let started = Instant::now();
            (Answer::of(request.body(body)).unwrap().id(), micros(started))
        };
        let cells = SIZES.map(|(bytes, count)| {
            let template = bodies::of_size(name, bytes);
            let event = site.event(&post(&template).0);
            assert_eq!(event["state"], "queued", "{name} at {bytes} bytes: {}", event["reason"]);
            median((0..count).map(|_| post(&template).1))
        });
        row(name, cells);
    }
    let site = Site::new(&route("in", "generic", ""));
    let _gateway = site.serve();
    for (name, path, status) in [("refused: wrong signature", "/in", 401), ("refused: unknown route", "/out", 404)] {
        let refuse = |(bytes, count)| {
            let body = bytes::Bytes::from(vec![b'x'; bytes]);
            let request = || http.post(site.url(path)).header("x-signature-256", "00").body(body.clone());
            time(count, || assert!(Answer::of(request()).map_or(true, |answer| answer.status == status)))
        };
        row(name, SIZES.map(refuse));
    }
}

pub fn interfaces() {
    let site = Site::new(&route("hook", "generic", "keep_raw = true"));
    let mut claude = site.session(&[]);
    println!("{:28}{:>10}{:>10}{:>10}  (ms, by the size of the event)", "", "1 KB", "100 KB", "10 MB");
    let events = SIZES.map(|(bytes, count)| {
        let body = bodies::of_size("generic", bytes);
        let file = site.write(&format!("project/{bytes}.json"), &body).display().to_string();
        site.post("/hook", &body).id();
        (claude.event(), body, file, count)
    });
    let mut tool = |name: &str, tool: &str, arguments: &dyn Fn(&Push, &str) -> serde_json::Value| {
        let cells = events.each_ref().map(|(push, body, _, count)| {
            let arguments = arguments(push, body);
            time(*count, || drop(claude.call(tool, arguments.clone()).unwrap()))
        });
        row(name, cells);
    };
    tool("inbox, the list", "inbox", &|_, _| json!({}));
    tool(
        "inbox, a page near the end",
        "inbox",
        &|push, body| json!({ "event_id": &push["event_id"], "offset": body.len() / 4 * 3 }),
    );
    tool("ack", "ack", &|push, _| json!({ "event_ids": [&push["event_id"]] }));
    let command = |name: &str, args: &dyn Fn(&str, &str) -> Vec<String>| {
        let cells = events.each_ref().map(|(push, _, file, count)| {
            let args = args(&push["event_id"], file);
            time((*count).min(15), || drop(site.run(&args.iter().map(String::as_str).collect::<Vec<_>>()).unwrap()))
        });
        row(name, cells);
    };
    for line in
        ["events show ID", "events show ID --json", "handler test generic FILE", "send hook FILE", "events replay ID"]
    {
        command(line, &|id, file| {
            line.split(' ')
                .map(|word| {
                    if word == "ID" {
                        id
                    } else if word == "FILE" {
                        file
                    } else {
                        word
                    }
                    .into()
                })
                .collect()
        });
    }
    tool(
        "reply (at most 1 MiB)",
        "reply",
        &|push, body| json!({ "chat_id": &push["chat_id"], "text": &body[..body.floor_char_boundary(1 << 20)] }),
    );
    for line in [
        "events",
        "status",
        "doctor",
        "reload",
        "token hook",
        "senders",
        "approvals",
        "handler inspect generic",
        "init generic --route hook",
    ] {
        row(line, [time(9, || drop(site.run(&line.split(' ').collect::<Vec<_>>()).unwrap()))]);
    }
}
