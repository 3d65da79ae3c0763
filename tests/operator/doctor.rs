//! `sluice doctor`.

use super::{PLUGIN_ON, set_mode, with_claude};
use crate::support::{
    Client, SECRET, Site, assert_has, binary, eventually, hostile, pinned, route, signature, unix_time,
};
use serde_json::{Value, json};
use std::process::Command;

/// One line for each finding that is not `ok`.
struct Complaints(Vec<String>);

impl Complaints {
    /// Also holds each finding to having a fix, and the exit code to the findings.
    #[track_caller]
    fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let findings: Vec<Value> = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(output.status.code(), Some(findings.iter().any(|found| found["level"] == "fault").into()));
        let line =
            |found: &Value| ["level", "subject", "finding", "fix"].map(|key| found[key].as_str().unwrap()).join(" | ");
        Self(findings.iter().filter(|found| found["level"] != "ok").map(line).collect())
    }

    #[track_caller]
    fn has(&self, start: &str, part: &str) -> &Self {
        let found = self.0.iter().any(|line| line.starts_with(start) && line.contains(part));
        assert!(found, "no {start:?} with {part:?} in {:#?}", self.0);
        self
    }

    #[track_caller]
    fn lacks(&self, part: &str) {
        assert!(!self.0.concat().contains(part), "{part:?} is in {:#?}", self.0);
    }
}

fn command(site: &Site) -> Command {
    with_claude(site, &["doctor", "--json"])
}

#[track_caller]
fn doctor(site: &Site) -> Complaints {
    Complaints::of(&mut command(site))
}

#[test]
fn a_sound_setup_has_no_complaint() {
    let site = Site::bare();
    set_mode(&site.path(""), 0o700);
    site.configure("");
    site.run(&["init", "generic", "--allow-tools"]).unwrap();
    doctor(&site).has("warning | gateway", "none is running");
    let claude = Client::start(site.command(&["mcp"]).env("SLUICE_LAUNCH", "mark"));
    claude.process.wait_for_log("listening on");
    assert_eq!(doctor(&site).0, [""; 0]);
    let said = site.run(&["doctor"]).unwrap();
    assert_has(&said, &format!("listens on {}", site.address()));
    assert_has(&said, "is known to listen");
}

#[test]
fn finds_faults_in_config_secrets_and_handlers() {
    let site = Site::new("lisen = 1");
    doctor(&site).has("fault | config", "sluice.toml:2: unknown key `lisen` | did you mean `listen`?");
    assert_has(&site.run(&["doctor"]).unwrap_err(), "FAULT config: ");

    let with = |name: &str, secret: &str| format!("[routes.{name}]\nprovider = \"generic\"\nsecret = {secret}\n");
    site.configure(
        &[
            with("absent", "{ file = \"absent\" }"),
            with("empty", "{ file = \"empty\" }"),
            with("open", "{ file = \"open\" }"),
            with("quoted", "{ file = \"quoted\" }"),
            with("unset", "{ env = \"UNSET\" }"),
            route("key", "discord", ""),
            route("changed", "generic", &pinned(&site.write("changed.wasm", "bytes"))),
        ]
        .concat(),
    );
    site.write("empty", "\n");
    site.write("quoted", "\"hunter2\"\n");
    site.write("changed.wasm", "other bytes");
    set_mode(&site.write("open", "hunter2"), 0o644);
    set_mode(&site.path(""), 0o755);
    let found = doctor(&site);
    found
        .has("warning | config", "chmod 700")
        .has("fault | route absent", "sluice.toml:4: cannot read")
        .has("fault | route empty", "is empty")
        .has("fault | route open", "chmod 600")
        .has("warning | route quoted", "has quotes")
        .has("fault | route unset", "UNSET is not set")
        .has("warning | route unset", "Claude's shell inherits UNSET")
        .has("fault | route key", "copy it again from the platform")
        .has("warning | route key", "no sender is listed")
        .has("warning | route key", "it has no token")
        .has("fault | route changed", "sluice handler add")
        .lacks("hunter2");
    found.lacks(SECRET);
}

#[test]
fn a_stand_in_secret_is_a_fault_until_it_is_replaced() {
    let site = Site::bare();
    site.configure("");
    site.run(&["init", "stripe"]).unwrap();
    doctor(&site).has("fault | route stripe", "holds a stand-in");
    site.write("stripe.secret", "whsec_real");
    doctor(&site).lacks("stand-in");
}

#[test]
fn finds_a_busy_port_and_a_damaged_store() {
    let site = Site::new(&route("hook", "generic", ""));
    let _holder = std::net::TcpListener::bind(site.address()).unwrap();
    doctor(&site).has("fault | port", &site.address());
    let claude = Client::start(&mut site.command(&["mcp"]));
    claude.process.wait_for_log("cannot listen");
    eventually("the fault", || site.json(&["status"])["gateway"]["problems"].get(0).cloned());
    doctor(&site).has("fault | gateway", "cannot listen");

    let site = Site::new(&route("hook", "generic", ""));
    site.write("sluice.db", [b'x'; 8192]);
    doctor(&site).has("fault | store", "move it aside");
}

#[test]
fn says_what_became_of_requests() {
    let config = route("hook", "generic", "") + &route("pay", "stripe", "") + &route("bad", "generic", &hostile());
    let site = Site::new(&config);
    let _gateway = site.serve();
    site.post("/hook", "waits").id();
    site.post("/bad", "error").id();
    site.post("/nowhere", "lost");
    site.post_raw("/hook", &[("x-signature-256", &signature("other"))], "forged");
    let then = unix_time() - 3600;
    site.post_raw("/pay", &[("stripe-signature", &format!("t={then},v1={}", signature(format!("{then}.{{}}"))))], "{}");
    site.configure(&format!("{config}keep_raw = true"));
    doctor(&site)
        .has("warning | route hook", "is queued; no session takes the route")
        .has("fault | route bad", "sluice events replay")
        .has("warning | refusals", "1 request got 404")
        .has("warning | refusals", "the signature does not match")
        .has("warning | clock skew", "behind this machine's clock")
        .has("warning | gateway", "sluice reload");

    let mut claude = site.session(&["--route", "hook"]);
    let event = claude.event();
    doctor(&site).has("warning | session", "not known to listen").lacks("unacknowledged");
    let store = rusqlite::Connection::open(site.path("sluice.db")).unwrap();
    store.execute("UPDATE events SET received_at = received_at - 660000", []).unwrap();
    doctor(&site).has("warning | route hook", "ask Claude to call inbox");
    claude.ack(&event);
    doctor(&site).lacks("not known to listen");
}

#[test]
fn finds_what_makes_claude_code_drop_the_channel() {
    let site = Site::new(&(route("a", "generic", "") + &route("b", "generic", "")));
    site.write("project/.claude/settings.json", r#"{ "env": { "DISABLE_TELEMETRY": 1 } }"#);
    Complaints::of(command(&site).env("PATH", site.path("project")).env("CLAUDE_CODE_USE_BEDROCK", "1"))
        .has("warning | client", "`claude` is not on the PATH")
        .has("warning | client", "CLAUDE_CODE_USE_BEDROCK is set")
        .has("warning | client", "DISABLE_TELEMETRY is set")
        .has("warning | client", "run `sluice init PROVIDER`");

    for (entry, why) in [
        (json!({ "command": "/moved/sluice" }), "`/moved/sluice`, which is not there"),
        (json!({ "command": binary(), "args": ["mcp"] }), "names no route"),
        (json!({ "command": binary(), "args": ["mcp", "--route=a,c"] }), "there is no route `c`"),
        (json!({ "command": binary(), "env": { "SLUICE_HOME": "/elsewhere" } }), "SLUICE_HOME=/elsewhere"),
    ] {
        site.write("project/.mcp.json", json!({ "mcpServers": { "sluice": entry } }).to_string());
        doctor(&site).has("fault | client", why).has("warning | client", "--allow-tools");
    }
    site.write("project/.claude/settings.json", r#"{ "disabledMcpjsonServers": ["sluice"] }"#);
    site.write(".claude/settings.json", PLUGIN_ON);
    doctor(&site).has("fault | client", "was declined").has("warning | client", "both .mcp.json and the plugin");
    site.write("project/.mcp.json", "{");
    doctor(&site).has("fault | client", ".mcp.json is not valid JSON");
}

#[test]
fn knows_the_plugin_and_its_tool_names() {
    let site = Site::new(&(route("a", "generic", "") + &route("b", "generic", "")));
    site.write(".claude/settings.json", PLUGIN_ON);
    site.write("project/.claude/settings.json", r#"{ "permissions": { "allow": ["mcp__sluice"] } }"#);
    doctor(&site).has("fault | client", "put sluice on the PATH").has("warning | client", "permission prompt");
    std::os::unix::fs::symlink(binary(), site.path("bin/sluice")).unwrap();
    doctor(&site).has("fault | client", "set env.SLUICE_ROUTES");
    site.run(&["init", "generic", "--route", "b", "--allow-tools"]).unwrap();
    doctor(&site).lacks("| client");
}
