//! `make demo`: the real binary, with a stand-in for Claude that prints what Claude would see.

#[path = "../tests/support/mod.rs"]
mod support;

use serde_json::json;
use support::{Push, Site, route};

fn step(title: &str) {
    println!("\n== {title}");
}

fn show(push: &Push) {
    let attributes: String = push.meta.iter().map(|(key, value)| format!(" {key}=\"{value}\"")).collect();
    println!("Claude sees:\n<channel source=\"sluice\"{attributes}>\n{}\n</channel>", push.content);
}

fn main() {
    let site =
        Site::new(&(route("ci", "github", "") + &route("chat", "generic", "") + "[approvals]\nroute = \"chat\""));
    let mut claude = site.session(&["--route", "ci", "--route", "chat"]);
    let mut replies = site.stream("chat");

    step("GitHub reports a failed run, with a good signature");
    let run = include_str!("failed-run.json");
    let answer = site.post_github("/ci", "workflow_run", run);
    println!("The sender gets: {} {}", answer.status, answer.body);
    let failure = claude.event();
    show(&failure);
    println!("Claude calls ack: {}", claude.ack(&failure));

    step("Someone forges a request");
    let forged = site.post_raw("/ci", &[("x-hub-signature-256", &format!("sha256={}", "0".repeat(64)))], run);
    println!("The sender gets: {} {}", forged.status, forged.body);
    assert_eq!((forged.status, site.events().len()), (401, 1));
    println!("No handler ran, and nothing was stored.");

    step("A plain message, and Claude's reply");
    site.post("/chat", "Why is the build red?");
    let question = claude.event();
    show(&question);
    let result = claude.reply(&question, "A test failed in run 4711.\nI will run it here.").unwrap();
    println!("Claude calls reply: {result}\nGET /events shows:\n{}", replies.next().unwrap());

    step("Claude Code asks for permission, and the approver answers");
    claude.ask_permission("qwert", &json!({ "command": "cargo test" }).to_string());
    println!("GET /events shows:\n{}", replies.next().unwrap());
    site.post("/chat", "yes qwert");
    let verdict = claude.verdict();
    assert_eq!(verdict, "allow qwert");
    println!("The approver signs and sends \"yes qwert\", and Claude Code gets: {verdict}");

    step("sluice events");
    print!("{}", site.run(&["events"]).unwrap());
}
