//! `sluice claude`, and completions.

use super::{PLUGIN_ON, with_claude};
use crate::support::{Client, Site, assert_has};

const FLAG: &str = "--dangerously-load-development-channels";

/// The arguments that Claude Code got, and its launch mark.
fn launch(site: &Site, args: &[&str]) -> (String, String) {
    let output = with_claude(site, &[&["claude"], args].concat()).env("SLUICE_LAUNCH", "inherited").output().unwrap();
    assert_eq!(output.status.code(), Some(7), "the exit code is Claude Code's own");
    let said = String::from_utf8(output.stdout).unwrap();
    let (args, mark) = said.trim().rsplit_once('|').unwrap();
    (args.into(), mark.into())
}

#[test]
fn adds_the_channel_flag_where_it_swallows_nothing() {
    let site = Site::bare();
    for (given, wanted) in [
        (&[][..], format!("{FLAG}|server:sluice")),
        (&["--model", "opus", "fix the build"], format!("--model|opus|fix the build|{FLAG}|server:sluice")),
        (&["--help"], format!("--help|{FLAG}|server:sluice")),
        (&["-c", "--", "-p"], format!("-c|{FLAG}|server:sluice|--|-p")),
        (&["--channels", "plugin:other@acme"], format!("--channels|plugin:other@acme|{FLAG}|server:sluice")),
        (&["--channels", "plugin:sluice@acme"], "--channels|plugin:sluice@acme".into()),
    ] {
        assert_eq!(launch(&site, given).0, wanted);
    }
}

#[test]
fn names_the_plugin_where_that_starts_sluice() {
    let site = Site::bare();
    site.write(".claude/settings.json", PLUGIN_ON);
    assert_eq!(launch(&site, &[]).0, format!("{FLAG}|plugin:sluice@acme"));
    site.write("project/.claude/settings.local.json", PLUGIN_ON.replace("true", "false"));
    assert_eq!(launch(&site, &[]).0, format!("{FLAG}|server:sluice"));
}

#[test]
fn only_an_interactive_launch_is_known_to_listen() {
    let site = Site::new(&crate::support::route("hook", "generic", ""));
    assert_eq!(launch(&site, &["-p", "hello"]).1, "unmarked");
    let mark = launch(&site, &[]).1;
    assert_ne!(mark, launch(&site, &[]).1);
    let _session = Client::start(site.command(&["mcp"]).env("SLUICE_LAUNCH", mark));
    assert_eq!(site.json(&["status"])["sessions"][0]["listening"], true);
}

#[test]
fn says_when_claude_code_is_missing() {
    let site = Site::bare();
    let output = site.command(&["claude"]).env("PATH", site.path("project")).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_has(&String::from_utf8_lossy(&output.stderr), "install Claude Code");
}

#[test]
fn completions_know_commands_and_options() {
    let site = Site::bare();
    for shell in ["bash", "zsh", "fish"] {
        let script = site.run(&["completions", shell]).unwrap();
        assert_has(&script, "doctor");
        assert_has(&script, "allow-tools");
        site.write(shell, script);
    }
    let complete =
        ". ../bash; COMP_WORDS=(sluice events --fo); COMP_CWORD=2; _sluice sluice --fo events; echo $COMPREPLY";
    assert_eq!(site.program("bash").args(["-c", complete]).output().unwrap().stdout, b"--follow\n");
}
