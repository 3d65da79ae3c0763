//! The commands with which an operator sets sluice up, and sees what it does.

mod admin;
mod claude;
mod config;
mod doctor;
mod events;
mod init;
mod ui;

use crate::support::{Process, Site, eventually};
use serde_json::Value;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};

const PLUGIN_ON: &str = r#"{ "enabledPlugins": { "sluice@acme": true } }"#;

fn set_mode(path: &Path, mode: u32) {
    std::fs::set_permissions(path, PermissionsExt::from_mode(mode)).unwrap();
}

fn read_json(site: &Site, name: &str) -> Value {
    serde_json::from_str(&site.read(name)).unwrap()
}

/// A sluice command whose PATH has only a stand-in for Claude Code, which prints how it was started.
fn with_claude(site: &Site, args: &[&str]) -> Command {
    let script = site.path("bin/claude");
    if !script.exists() {
        // Linked, since running a file that this process has just written can fail as busy.
        std::fs::create_dir_all(site.path("bin")).unwrap();
        std::os::unix::fs::symlink(crate::support::repository().join("tests/operator/claude.sh"), script).unwrap();
    }
    let mut command = site.command(args);
    command.env("PATH", site.path("bin")).stdin(Stdio::null());
    command
}

/// Gives each line of a running process's standard output in turn.
fn lines(process: &mut Process) -> impl FnMut() -> String + use<> {
    let (sender, lines) = std::sync::mpsc::channel();
    let stdout = BufReader::new(process.child.stdout.take().unwrap());
    std::thread::spawn(move || stdout.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
    move || eventually("a line of output", || lines.try_recv().ok())
}
