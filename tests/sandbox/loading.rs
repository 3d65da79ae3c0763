//! Refusals at load, the compiler's caps, its cache, watched files and replay.

use super::Rig;
use super::components::{Ignorer, PLAIN, compile_bomb};
use crate::support::{Process, Site, assert_has, hostile, pinned};
use serde_json::json;
use std::fs;
use std::os::unix::fs::MetadataExt;

const WATCHED: &str = "handler = { path = \"x.wasm\", watch = true }";

/// `sluice serve` ends at once, and says this.
#[track_caller]
fn serve_refuses(site: &Site, handler: &str, words: &str) {
    Rig::configure(site, handler);
    let mut serve = Process::spawn(&mut site.command(&["serve"]));
    assert!(!serve.exit().success());
    serve.wait_for_log(words);
}

#[test]
fn what_is_not_a_handler_is_refused_in_plain_words() {
    let whole = PLAIN.component();
    let site = Site::new("");
    for (bytes, words) in [
        (PLAIN.core_module(), "is a core module, not a component"),
        (b"#!/bin/sh".to_vec(), "is not a WebAssembly component"),
        (whole[..whole.len() / 4].to_vec(), "is damaged"),
        (wat::parse_str("(component)").unwrap(), "does not export sluice:channel/handler@0.1.0"),
        (
            Ignorer { wit_version: "0.2.0", ..PLAIN }.component(),
            "was built for WIT version 0.2.0, and this sluice runs 0.1.x",
        ),
    ] {
        serve_refuses(&site, &pinned(&site.write("x.wasm", bytes)), words);
    }
}

#[test]
fn a_handler_that_does_not_fit_the_contract_fails_only_its_route() {
    let lacking = PLAIN.component_for(|wit| wit.replace("authorize: func", "// func"));
    let mistyped = PLAIN.component_for(|wit| wit.replace("ignored(string)", "ignored(u32)"));
    let importing =
        r#"(component (import "shell" (func)) (instance $i) (export "sluice:channel/handler@0.1.0" (instance $i)))"#;
    for (bytes, words) in [
        (lacking, "does not export what handler.wit asks for"),
        (mistyped, "does not export what handler.wit asks for"),
        (wat::parse_str(importing).unwrap(), "imports something that no handler is given"),
    ] {
        let mut rig = Rig::component(&bytes, "");
        rig.fails("ok", words);
        rig.neighbour_is_served();
        assert_has(&rig.site.run(&["handler", "inspect", "../x.wasm"]).unwrap_err(), words);
    }
}

#[test]
fn a_later_patch_of_the_contract_runs() {
    assert_eq!(Rig::component(&Ignorer { wit_version: "0.1.7", ..PLAIN }.component(), "").ignores("ok"), "plain");
}

#[test]
fn only_the_pinned_file_is_loaded() {
    let site = Site::new("");
    let pin = pinned(&site.write("x.wasm", PLAIN.component()));
    serve_refuses(&site, "handler = { path = \"x.wasm\" }", "this handler is not pinned");

    let rig = Rig::start(site, &pin);
    assert_eq!(rig.ignores("ok"), "plain");
    rig.site.write("x.wasm", Ignorer { reason: "swapped", ..PLAIN }.component());
    assert_eq!(rig.ignores("ok"), "plain");
    serve_refuses(&rig.site, &pin, "is not the pinned file");
}

#[test]
fn a_watched_file_is_reloaded_and_a_broken_one_leaves_the_old_serving() {
    let site = Site::new("");
    let version = |reason| Ignorer { reason, ..PLAIN }.component();
    site.write("x.wasm", version("first"));
    let rig = Rig::start(site, WATCHED);
    assert_eq!(rig.ignores("ok"), "first");

    rig.site.write("x.wasm", version("the second"));
    assert_eq!(rig.ignores("ok"), "the second");

    rig.site.write("x.wasm", PLAIN.core_module());
    assert_eq!(rig.ignores("ok"), "the second");
    rig.client.process.wait_for_log("is a core module");
    fs::remove_file(rig.site.path("x.wasm")).unwrap();
    assert_eq!(rig.ignores("ok"), "the second");

    rig.site.write("x.wasm", version("third"));
    assert_eq!(rig.ignores("ok"), "third");
}

#[test]
fn a_compile_that_never_ends_is_stopped() {
    let site = Site::new("").with_own_cache();
    let bomb = pinned(&site.write("x.wasm", compile_bomb()));
    let mut rig = Rig::start(site, &(bomb + "limits.compile_time = \"500ms\""));
    rig.fails("ok", "took longer than 500ms: raise limits.compile_time");
    rig.neighbour_is_served();
}

#[test]
fn a_compile_delays_neither_the_handshake_nor_another_route() {
    // Its own cache, since it holds the lock on the bomb's entry for as long as it runs.
    let site = Site::new("").with_own_cache();
    let bomb = pinned(&site.write("x.wasm", compile_bomb()));
    let mut rig = Rig::start(site, &(bomb + "limits.compile_time = \"1h\""));
    rig.neighbour_is_served();
    let log = rig.client.process.log();
    assert!(log.contains("compiling the handler") && !log.contains("raise limits"), "{log}");
}

#[test]
fn the_compilers_memory_is_capped() {
    let mut rig = Rig::start(Site::new("").with_own_cache(), &(hostile() + "limits.compile_memory = \"1MiB\""));
    rig.fails("ok", "took more than 1.0 MiB: raise limits.compile_memory");
    rig.neighbour_is_served();
}

#[test]
fn the_cache_is_private_and_a_damaged_entry_is_rebuilt() {
    let site = Site::new("").with_own_cache();
    site.write("project/x.wasm", PLAIN.component());
    site.write("project/sample", "ok");
    let run = || assert_has(&site.run(&["handler", "test", "x.wasm", "sample"]).unwrap(), "ignored: plain");
    run();
    assert_eq!(site.path("cache").metadata().unwrap().mode() & 0o077, 0);
    let mut files = site.path("cache").read_dir().unwrap().map(|file| file.unwrap().path());
    let entry = files.find(|path| path.extension().is_some_and(|end| end == "cwasm")).unwrap();

    let (sound, inode) = (fs::read(&entry).unwrap(), entry.metadata().unwrap().ino());
    run();
    assert_eq!(entry.metadata().unwrap().ino(), inode, "a sound entry is used as it is");

    let mut flipped = sound.clone();
    flipped[sound.len() / 2] ^= 1;
    for damaged in [&flipped[..], &sound[..100], &[]] {
        fs::write(&entry, damaged).unwrap();
        run();
        assert!(fs::read(&entry).unwrap() == sound);
    }
}

#[test]
fn a_failed_request_is_replayed_once_its_cause_is_gone() {
    let mut rig = Rig::hostile("limits.fuel = 100_000");
    let id = rig.fails(json!({ "mode": "spin", "turns": 1_000_000 }), "out of fuel");
    assert_has(&rig.site.run(&["events", "replay"]).unwrap_err(), "it failed again: out of fuel");

    Rig::configure(&rig.site, &hostile());
    assert_has(&rig.site.run(&["events", "replay", &id]).unwrap(), "replayed as event");
    assert_eq!(rig.client.event().content, "spun");
    assert_has(&rig.site.run(&["events", "replay"]).unwrap(), "No request has failed.");
    assert_has(&rig.site.run(&["events", "replay", &id]).unwrap_err(), "not kept");
}
