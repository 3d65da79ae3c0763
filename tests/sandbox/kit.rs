//! `sluice handler test`, `inspect`, `add` and `new`. `.ci/languages` builds what `new` makes.

use super::Rig;
use super::components::{Ignorer, PLAIN};
use crate::support::{Site, assert_has, free_port, hostile, repository, route};
use serde_json::{Value, json};
use std::fs;
use std::path::{Path, PathBuf};

pub fn hostile_file() -> String {
    repository().join("tests/guests/hostile.wasm").to_str().unwrap().into()
}

/// `sluice handler test` of hostile.wasm, on one sample that holds `body`.
fn test(site: &Site, body: impl ToString, flags: &[&str]) -> Result<String, String> {
    site.write("project/sample.json", body.to_string());
    site.run(&[&["handler", "test", &hostile_file(), "sample.json"], flags].concat())
}

#[test]
fn test_shows_what_claude_would_see() {
    let orders = json!({
        "mode": "script",
        "events": [{ "content": "</channel> hello", "meta": [["Repo-Name", "api"], ["route", "forged"]], "topic": "deploy" }],
        "target": { "kind": "http", "params": [["conversation", "c1"]] },
        "authorize": { "mode": "stdout", "text": "a note" },
    });
    let shown = test(&Site::bare(), orders, &[]).unwrap();
    assert_has(
        &shown,
        "<channel source=\"sluice\" repo_name=\"api\">\n&lt;/channel> hello\n</channel>\ndecision: allow\n",
    );
    for part in
        [r#"{"conversation":"c1"}"#, "topic: deploy", "log:\na note\n", "\nfuel ", " of 256.0 MiB, time ", " of 2s\nok"]
    {
        assert_has(&shown, part);
    }
}

#[test]
fn test_reports_as_json() {
    let report: Value = serde_json::from_str(&test(&Site::bare(), "ignore", &["--json"]).unwrap()).unwrap();
    let (report, usage) = (&report[0], &report[0]["usage"]);
    assert_eq!(
        [&report["sample"], &report["result"]["ignored"], &report["log"]],
        ["sample.json", "told to ignore", ""]
    );
    assert_eq!([&usage["fuel_limit"], &usage["memory_limit"]], [200_006_000, 256 << 20]);
    for (used, limit) in [("fuel", "fuel_limit"), ("memory", "memory_limit")] {
        assert!((1..usage[limit].as_u64().unwrap()).contains(&usage[used].as_u64().unwrap()), "{usage}");
    }
}

#[test]
fn test_compares_with_the_expected_file_and_rewrites_it() {
    let site = Site::bare();
    let saying = |content| json!({ "mode": "script", "events": [{ "content": content }] });
    test(&site, saying("before"), &["--update"]).unwrap();
    assert_has(&site.read("project/sample.json.expected"), "before");
    test(&site, saying("before"), &[]).unwrap();

    let difference = test(&site, saying("after"), &[]).unwrap_err();
    assert_has(&difference, "-      \"content\": \"before\",\n+      \"content\": \"after\",");
    test(&site, saying("after"), &["--update"]).unwrap();
    test(&site, saying("after"), &[]).unwrap();
}

#[test]
fn test_fails_with_the_handler_unless_that_is_expected() {
    let site = Site::bare();
    assert_has(&test(&site, "error", &[]).unwrap_err(), "transform-event returned an error: told to fail");
    test(&site, "error", &["--update"]).unwrap();
    test(&site, "error", &[]).unwrap();
    assert_has(&test(&site, "panic", &[]).unwrap_err(), "told to panic");
}

#[test]
fn test_passes_on_settings_and_headers() {
    let site = Site::bare();
    site.write("project/sample.json.headers", "X-Beside: file\n");
    let shown = test(&site, "{}", &["--settings", r#"{"mode": "mirror"}"#, "--header", "X-Given: flag"]).unwrap();
    for part in [
        r#"["x-beside","file"]"#,
        r#"["x-given","flag"]"#,
        r#"["content-type","application/json"]"#,
        r#""path":"/test""#,
    ] {
        assert_has(&shown, part);
    }
    assert_has(&test(&site, "{}", &["--settings", "[]"]).unwrap_err(), "--settings must be a JSON object");
}

#[test]
fn test_holds_a_target_to_the_provider() {
    let orders = json!({ "mode": "ok", "target": { "kind": "nowhere" } });
    assert_has(&test(&Site::bare(), orders, &["--provider", "github"]).unwrap_err(), "`nowhere` is not one of: ");
}

#[test]
fn inspect_says_what_each_import_gets() {
    let shown = Site::bare().run(&["handler", "inspect", &hostile_file()]).unwrap();
    let digest = shown.split_whitespace().nth(1).unwrap();
    assert_has(&hostile(), &format!("sha256 = \"{digest}\""));
    assert_has(&shown, "sluice:channel@0.1.0");
    for (import, grant) in [
        ("wasi:http/outgoing-handler", "any use traps"),
        ("wasi:filesystem/preopens", "no files"),
        ("wasi:sockets/tcp", "no network"),
    ] {
        assert_has(shown.lines().find(|line| line.starts_with(import)).unwrap(), grant);
    }
}

#[test]
fn inspect_lists_the_requests_that_a_route_can_send() {
    let api = format!("http://127.0.0.1:{}", free_port());
    let two_way = route("two-way", "github", &format!("token = {{ file = \"token\" }}\napi = \"{api}\""));
    let site = Site::new(&(two_way + &route("one-way", "github", "")));
    site.write("project/x.wasm", PLAIN.component());
    let inspect = |route| site.run(&["handler", "inspect", "x.wasm", "--route", route]).unwrap();
    assert_has(&inspect("two-way"), &format!("POST {api}/repos/"));
    assert_has(&inspect("one-way"), "It imports nothing.\n\nRoute one-way sends no request at all");
}

#[test]
fn add_copies_and_pins_a_handler() {
    let mut rig = Rig::start(Site::new(""), "# a comment of the operator's");
    let add = |site: &Site| site.run(&["handler", "add", "new.wasm", "--route", "x"]);
    let before = rig.site.read("sluice.toml");
    rig.site.write("project/new.wasm", PLAIN.core_module());
    assert_has(&add(&rig.site).unwrap_err(), "is a core module");
    assert_eq!(rig.site.read("sluice.toml"), before);

    let original = rig.site.write("project/new.wasm", Ignorer { reason: "added", ..PLAIN }.component());
    assert_has(&add(&rig.site).unwrap(), "is pinned");
    fs::remove_file(original).unwrap();
    assert_has(&rig.site.read("sluice.toml"), "# a comment of the operator's");
    assert_has(&rig.delivers("not yet").content, "not yet");
    rig.site.run(&["reload"]).unwrap();
    assert_eq!(rig.ignores("ok"), "added");
}

fn files_below(path: &Path) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries.flat_map(|entry| files_below(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.into()],
    }
}

#[test]
fn new_makes_a_whole_project_in_each_language() {
    let contract = fs::read_to_string(repository().join("wit/handler.wit")).unwrap();
    for (language, source) in [
        ("rust", "sluice-guest/src/lib.rs"),
        ("typescript", "src/handler.ts"),
        ("python", "app.py"),
        ("c", "handler.c"),
        ("go", "handler.go"),
    ] {
        let site = Site::bare();
        site.run(&["handler", "new", "my-hook", "--lang", language]).unwrap();
        let project = site.path("project/my-hook");
        for file in [source, ".gitignore", "README.md", "samples/failed.json", "samples/failed.json.expected"] {
            assert!(project.join(file).is_file(), "{language} has no {file}");
        }
        assert_has(&site.read("project/my-hook/Makefile"), "NAME ?= my-hook\n");
        assert_eq!(site.read("project/my-hook/wit/handler.wit"), contract);
        for file in files_below(&project) {
            assert!(
                file.extension().is_none_or(|end| end != "tmpl") && !fs::read_to_string(&file).unwrap().contains("@@"),
                "{file:?}"
            );
        }
    }
}

#[test]
fn new_overwrites_nothing() {
    let site = Site::bare();
    site.write("project/taken/Makefile", "mine");
    assert_has(&site.run(&["handler", "new", "taken"]).unwrap_err(), "already exists");
    assert_eq!(site.read("project/taken/Makefile"), "mine");
    assert_has(&site.run(&["handler", "new", "two words"]).unwrap_err(), "a handler's name");
}
