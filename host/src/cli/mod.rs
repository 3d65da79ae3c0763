//! The commands. Apart from `mcp` and `serve`, each is a plain operation on files or the store.

mod access;
mod args;
mod claude;
mod doctor;
mod edit;
mod events;
mod handler;
mod init;
mod log;
mod output;
mod project;
mod replay;
mod run;
mod sample;
mod send;
mod status;
mod ui;

use crate::home::Home;
use crate::{sandbox, text};
use anyhow::Result;
use args::{Cli, Command, LogFormat};
use clap::{CommandFactory, Parser};
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

/// A command that has already said what is wrong.
#[derive(Debug, thiserror::Error)]
#[error("failed")]
struct Reported;

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let is_server = matches!(cli.command, Command::Mcp(_) | Command::Serve(_));
    let log = log::start(cli.log_format, is_server);
    let mut outcome = dispatch(cli.command);
    if let (Err(error), true, LogFormat::Json) = (&outcome, is_server, cli.log_format) {
        tracing::error!("{error:#}");
        outcome = Err(Reported.into());
    }
    log.inspect(|log| log.flush(Duration::from_millis(50)));
    match outcome {
        Err(error) if error.is::<Reported>() => ExitCode::FAILURE,
        Err(error) if !error.is::<output::ReaderLeft>() => {
            let _ = writeln!(io::stderr(), "sluice: {}", text::visible(&format!("{error:#}")));
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn dispatch(command: Command) -> Result<()> {
    let home = Home::locate;
    match command {
        Command::Init(args) => init::run(&home()?, &args),
        Command::Claude { args } => claude::run(args),
        Command::Mcp(args) => run::mcp(home()?, args),
        Command::Serve(args) => run::serve(home()?, &args),
        Command::Reload => run::reload(&home()?),
        Command::Send(args) => send::run(&home()?, &args),
        Command::Events(args) => events::run(&home()?, args),
        Command::Status(format) => status::run(&home()?, format),
        Command::Doctor(format) => doctor::run(&home()?, format),
        Command::Ui { listen } => ui::run(home()?, listen),
        Command::Token { route } => access::token(&home()?, &route),
        Command::Pair { code, approver } => access::pair(&home()?, &code, approver),
        Command::Senders { change, format } => access::senders(&home()?, change, format),
        Command::Approvals { limit, format } => access::approvals(&home()?, limit, format),
        Command::Handler(command) => handler::run(&home()?, command),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "sluice", &mut script);
            output::print(&String::from_utf8(script)?)
        }
        Command::Compile { entry, millis, memory } => {
            sandbox::compile_in_this_process(&entry, Duration::from_millis(millis), memory)
        }
    }
}
