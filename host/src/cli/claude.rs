//! `sluice claude`: Claude Code, with the flag without which it drops every push.

use super::project::Settings;
use crate::secret::Secret;
use crate::session::LAUNCH_VARIABLE;
use anyhow::{Context, Result};
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::Command;

pub const CHANNEL_FLAG: &str = "--dangerously-load-development-channels";

pub fn run(mut args: Vec<OsString>) -> Result<()> {
    let options = args.iter().position(|arg| arg == "--").unwrap_or(args.len());
    let has = |flags: &[&str]| {
        args[..options].iter().any(|arg| flags.iter().any(|flag| arg.to_string_lossy().split('=').next() == Some(flag)))
    };
    let (names_sluice, prints) =
        (has(&[CHANNEL_FLAG, "--channels"]) && names_a_channel(&args), has(&["-p", "--print"]));
    if !names_sluice {
        // The flag takes every word after it, so it goes behind the user's prompt.
        args.splice(options..options, [CHANNEL_FLAG.into(), Settings::load().starter().channel().into()]);
    }
    let mut claude = Command::new("claude");
    claude.args(args).env_remove(LAUNCH_VARIABLE);
    // With -p, no channel is registered.
    if !prints {
        claude.env(LAUNCH_VARIABLE, &Secret::generate().expose()[..16]);
    }
    Err(claude.exec()).context("cannot start `claude`: install Claude Code, and put it on the PATH")
}

fn names_a_channel(args: &[OsString]) -> bool {
    args.iter()
        .map(|arg| arg.to_string_lossy())
        .any(|arg| arg.contains("server:sluice") || arg.contains("plugin:sluice@"))
}
