//! `sluice init`.

use super::{PLUGIN_ON, lines, read_json};
use crate::support::{Client, Process, Site, TOKEN, assert_has, binary, repository};
use serde_json::json;
use std::os::unix::fs::PermissionsExt;

const SERVERS: &str = "project/.mcp.json";
const LOCAL: &str = "project/.claude/settings.local.json";

#[test]
fn every_provider_gets_a_working_route_and_a_second_run_changes_nothing() {
    let site = Site::bare();
    site.write("sluice.toml", format!("listen = \"{}\"\n", site.address()));
    let files = std::fs::read_dir(repository().join("host/providers")).unwrap();
    let providers: Vec<_> =
        files.map(|file| file.unwrap().file_name().to_str().unwrap().replace(".toml", "")).collect();
    assert!(providers.len() >= 16);
    for provider in &providers {
        let said = site.run(&["init", provider]).unwrap();
        let secret = format!("{provider}.secret");
        let files = || ["sluice.toml", SERVERS, &secret].map(|name| site.read(name));
        let first = files();
        assert_eq!(site.run(&["init", provider]).unwrap(), said);
        assert_eq!(files(), first);

        assert_eq!(site.path(&secret).metadata().unwrap().permissions().mode() & 0o777, 0o600);
        assert!(!said.contains(first[2].trim()) && !said.contains("{url}"), "{said}");
        assert_eq!(said.contains(&site.url(&format!("/{provider}"))), provider != "telegram", "{said}");
        assert_has(&said, "claude --dangerously-load-development-channels server:sluice");
    }

    assert!(!site.read("sluice.toml").contains("token"), "no route may reach a real platform");
    let _gateway = site.serve();
    // Discord's key is a public one, with which nothing can be signed.
    for provider in providers.iter().filter(|provider| *provider != "discord") {
        let body = json!({ "webhookTimestamp": crate::support::unix_time() * 1000 }).to_string();
        site.write("project/body.json", body);
        assert_has(&site.run(&["send", provider, "body.json"]).unwrap(), "200 ");
    }
}

#[test]
fn the_entry_starts_a_session_that_gets_the_first_event() {
    let site = Site::bare();
    site.configure("");
    assert_has(&site.run(&["init", "generic", "--route", "builds"]).unwrap(), "echo hello | sluice send builds");
    let entry = &read_json(&site, SERVERS)["mcpServers"]["sluice"];
    let mut command = site.program(entry["command"].as_str().unwrap());
    command.args(entry["args"].as_array().unwrap().iter().map(|arg| arg.as_str().unwrap()));
    let mut claude = Client::start(command.env("SLUICE_HOME", entry["env"]["SLUICE_HOME"].as_str().unwrap()));
    claude.process.wait_for_log("listening on");
    site.write("project/body", "hello");
    assert_has(&site.run(&["send", "builds", "body"]).unwrap(), "200 ok: event 1 is ");
    assert_eq!(claude.event().content, "hello");

    assert_has(&site.run(&["init", "generic"]).unwrap(), "`sluice reload` gives it the route");
    assert_has(&site.run(&["send", "generic", "body"]).unwrap_err(), "sluice reload");
}

#[test]
fn keeps_comments_line_endings_and_other_entries() {
    let site = Site::bare();
    let config = "# mine\r\n[routes.old] # first\r\nprovider   = 'generic'\r\nsecret.file = 'old.secret' # rotate\r\n";
    site.write("sluice.toml", config);
    let other =
        "{\r\n\t\"zeta\": 1,\r\n\t\"mcpServers\": {\r\n\t\t\"other\": {\r\n\t\t\t\"command\": \"café\"\r\n\t\t},\r\n";
    let own = r#""sluice": { "command": "sluice", "args": ["mcp", "--match", "repo=a/*"], "env": { "A": "b" } } } }"#;
    site.write(SERVERS, format!("\u{feff}{other}{own}"));
    site.write(LOCAL, r#"{ "model": "opus", "permissions": { "allow": ["Bash(ls)"] } }"#);
    for _ in 0..2 {
        site.run(&["init", "github", "--allow-tools"]).unwrap();
    }

    let added = "\r\n[routes.github]\r\nprovider = \"github\"\r\nsecret = { file = \"github.secret\" }\r\n";
    assert_eq!(site.read("sluice.toml"), [config, added].concat());
    assert!(site.read(SERVERS).starts_with(other), "{}", site.read(SERVERS));
    let entry = &read_json(&site, SERVERS)["mcpServers"]["sluice"];
    assert_eq!(entry["args"], json!(["mcp", "--match", "repo=a/*", "--route", "old", "--route", "github"]));
    assert_eq!((&entry["command"], &entry["env"]["A"]), (&json!("sluice"), &json!("b")));
    let tools = ["reply", "ack", "inbox", "react", "edit_message"].map(|tool| format!("mcp__sluice__{tool}"));
    let allowed = [&["Bash(ls)".to_owned()][..], &tools].concat();
    assert_eq!(read_json(&site, LOCAL), json!({ "model": "opus", "permissions": { "allow": allowed } }));
}

#[test]
fn a_file_of_only_comments_keeps_them_on_top() {
    let site = Site::bare();
    site.write("sluice.toml", "# one\r\n# two");
    site.run(&["init", "generic"]).unwrap();
    assert!(site.read("sluice.toml").starts_with("# one\r\n# two\r\n[routes.generic]"), "{}", site.read("sluice.toml"));
}

#[test]
fn asks_nothing_without_a_terminal_and_takes_a_token_later() {
    let site = Site::bare();
    // Its input stays open, so a question would never end.
    let mut init = Process::spawn(&mut site.command(&["init", "telegram"]));
    let mut line = lines(&mut init);
    while !line().contains("telegram.token (mode 600), and run this command again") {}
    assert!(init.exit().success());
    assert_eq!(init.log(), "");
    assert!(!site.path(LOCAL).exists());

    site.write("telegram.token", TOKEN);
    assert!(!site.run(&["init", "telegram"]).unwrap().contains("URL:"));
    assert_has(&site.read("sluice.toml"), "token = { file = \"telegram.token\" }\npoll = true\n");
}

#[test]
fn with_the_plugin_it_names_routes_in_settings_and_adds_no_second_server() {
    let site = Site::bare();
    site.write(".claude/settings.json", PLUGIN_ON);
    for provider in ["generic", "github", "generic"] {
        assert_has(&site.run(&["init", provider, "--allow-tools"]).unwrap(), "channels plugin:sluice@acme");
    }
    assert!(!site.path(SERVERS).exists());
    let local = read_json(&site, LOCAL);
    assert_eq!(local["env"]["SLUICE_ROUTES"], "generic,github");
    assert_eq!(local["permissions"]["allow"][0], "mcp__plugin_sluice_sluice__reply");
}

#[test]
fn uses_the_usual_private_folders_without_sluice_home() {
    let site = Site::bare();
    assert!(site.command(&["init", "generic"]).env_remove("SLUICE_HOME").output().unwrap().status.success());
    assert_has(&site.read(".config/sluice/sluice.toml"), "[routes.generic]");
    assert_eq!(site.path(".config/sluice").metadata().unwrap().permissions().mode() & 0o777, 0o700);
    let entry = json!({ "command": binary().canonicalize().unwrap(), "args": ["mcp", "--route", "generic"] });
    assert_eq!(read_json(&site, SERVERS), json!({ "mcpServers": { "sluice": entry } }));
}

#[test]
fn a_mistake_is_explained_and_changes_no_file() {
    let site = Site::new(&crate::support::route("ci", "generic", ""));
    let config = site.read("sluice.toml");
    for (args, servers, why) in [
        (&["githb"][..], "{}", "did you mean `github`?"),
        (&["github", "--route", "ci"], "{}", "choose a name with --route"),
        (&["github", "--route", "../x"], "{}", "letters, digits"),
        (&["github"], "{\n\"a\": 1,\n}", ".mcp.json is not valid JSON: trailing comma at line 3"),
        (&["github"], "[]", "not a JSON object"),
        (&["github"], r#"{ "mcpServers": [] }"#, "not what Claude Code expects"),
    ] {
        site.write(SERVERS, servers);
        assert_has(&site.run(&[&["init"], args].concat()).unwrap_err(), why);
        assert_eq!((site.read("sluice.toml"), site.read(SERVERS)), (config.clone(), servers.into()));
        assert!(!site.path("github.secret").exists());
    }
}
