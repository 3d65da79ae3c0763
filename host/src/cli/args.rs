//! The command line.

use crate::config::Address;
use clap::{Args, Parser, Subcommand, ValueEnum};
use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::PathBuf;

/// A Claude Code channel: signed webhooks in, replies and approvals out.
#[derive(Parser)]
#[command(
    name = "sluice",
    version,
    after_help = "SLUICE_HOME=DIR keeps config and state in DIR. SLUICE_LOG=debug logs more."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// How the log on stderr is written
    #[arg(long, global = true, env = "SLUICE_LOG_FORMAT", value_enum, default_value_t, ignore_case = true)]
    pub log_format: LogFormat,
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

#[derive(Subcommand)]
pub enum Command {
    /// Add a route, and register sluice in this project
    Init(Init),
    /// Start Claude Code with the channel switched on
    #[command(disable_help_flag = true)]
    Claude {
        /// Passed on to Claude Code
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<OsString>,
    },
    /// Be a session's MCP server (Claude Code runs this)
    Mcp(Mcp),
    /// Run the gateway alone, with or without sessions
    Serve(Listen),
    /// Sign a body as a route's platform would, and post it
    Send(Send),
    /// List, show and replay events
    Events(Events),
    /// Show the gateway, the sessions and what waits
    Status(Format),
    /// Check everything that can keep an event from arriving
    Doctor(Format),
    /// Serve a page that shows events as they come
    Ui {
        /// A loopback address; by default, a free port
        #[arg(long, value_parser = address, default_value = "127.0.0.1:0")]
        listen: SocketAddr,
    },
    /// Have the running gateway read its config again
    Reload,
    /// Print the bearer token for a route's GET /events
    Token { route: String },
    /// List the sender who was given this code
    Pair {
        code: String,
        /// Also let them approve tool calls
        #[arg(long)]
        approver: bool,
    },
    /// List, add and remove the senders of routes
    Senders {
        #[command(subcommand)]
        change: Option<SendersCommand>,
        #[command(flatten)]
        format: Format,
    },
    /// Show permission prompts, verdicts and refused attempts
    Approvals {
        /// Show at most this many of the newest
        #[arg(long, default_value_t = 1000)]
        limit: u32,
        #[command(flatten)]
        format: Format,
    },
    /// Write, test, inspect and install handlers
    #[command(subcommand)]
    Handler(HandlerCommand),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    #[command(name = crate::sandbox::COMPILE_COMMAND, hide = true)]
    Compile { entry: PathBuf, millis: u64, memory: usize },
}

#[derive(Args, Clone, Copy)]
pub struct Format {
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Args)]
pub struct Listen {
    /// The address to take webhooks on, in place of the config's
    #[arg(long, value_parser = address, value_name = "IP:PORT")]
    pub listen: Option<SocketAddr>,
}

#[derive(Args)]
pub struct Mcp {
    /// A route to take events from; needed when there are several
    #[arg(long = "route", value_name = "NAME", value_delimiter = ',')]
    pub routes: Vec<String>,
    /// Take only events whose meta matches
    #[arg(long = "match", value_name = "KEY=GLOB", value_parser = key_and_glob)]
    pub matches: Vec<(String, String)>,
    /// Take unsigned requests from this machine, for trials
    #[arg(long)]
    pub no_auth: bool,
    #[command(flatten)]
    pub listen: Listen,
}

#[derive(Args)]
pub struct Init {
    /// generic, github, gitlab, slack, telegram, discord, alertmanager, …
    pub provider: String,
    /// The route's name; by default, the provider's
    #[arg(long)]
    pub route: Option<String>,
    /// Let Claude use sluice's tools in this project without a prompt
    #[arg(long)]
    pub allow_tools: bool,
}

#[derive(Args)]
pub struct Headers {
    /// A header to add, such as 'x-github-event: push'; FILE.headers is read too
    #[arg(short = 'H', long = "header", value_name = "NAME: VALUE")]
    pub headers: Vec<String>,
}

#[derive(Args)]
pub struct Send {
    pub route: String,
    /// The body; by default, standard input
    pub file: Option<PathBuf>,
    #[command(flatten)]
    pub headers: Headers,
    #[command(flatten)]
    pub listen: Listen,
}

#[derive(Args)]
pub struct Events {
    #[command(subcommand)]
    pub command: Option<EventsCommand>,
    /// Show only events in this state
    #[arg(long, ignore_case = true, value_parser = ["queued", "pushed", "acknowledged", "ignored", "denied", "failed"])]
    pub state: Option<String>,
    /// Show only this route's events
    #[arg(long)]
    pub route: Option<String>,
    /// Show at most this many of the newest [default: 50, or 10000 with --json]
    #[arg(long)]
    pub limit: Option<usize>,
    /// Show every event
    #[arg(long, conflicts_with = "limit")]
    pub all: bool,
    /// Go on printing events as they come; with --json, one object a line
    #[arg(short, long)]
    pub follow: bool,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Subcommand)]
pub enum EventsCommand {
    /// Show one event whole, with its replies
    Show { id: i64 },
    /// Run kept requests through their route's handler again; by default, all that failed
    Replay { ids: Vec<i64> },
}

#[derive(Subcommand)]
pub enum SendersCommand {
    List { route: Option<String> },
    Add { route: String, id: String },
    Remove { route: String, id: String },
}

#[derive(Subcommand)]
pub enum HandlerCommand {
    /// Start a handler's project in a new folder
    New {
        name: PathBuf,
        #[arg(long, ignore_case = true, default_value = "rust", value_parser = ["rust", "typescript", "python", "c", "go"])]
        lang: String,
    },
    /// Run samples through a handler, in the production sandbox
    Test(HandlerTest),
    /// Show what a handler is, and what it can reach
    Inspect {
        /// A .wasm file, or the name of a bundled handler
        file: PathBuf,
        /// Also show every request that this route can send
        #[arg(long)]
        route: Option<String>,
    },
    /// Check, compile, copy and pin a handler for a route
    Add {
        file: PathBuf,
        #[arg(long)]
        route: String,
    },
}

#[derive(Args)]
pub struct HandlerTest {
    /// A .wasm file, or the name of a bundled handler
    pub file: PathBuf,
    /// Request bodies. SAMPLE.expected, where it exists, is compared
    #[arg(required = true)]
    pub samples: Vec<PathBuf>,
    /// The handler's settings, as JSON
    #[arg(long)]
    pub settings: Option<String>,
    /// Read the samples as this provider's
    #[arg(long, default_value = "generic")]
    pub provider: String,
    /// Take provider, settings, senders and limits from this route
    #[arg(long, conflicts_with = "provider")]
    pub route: Option<String>,
    /// Write each SAMPLE.expected anew
    #[arg(long)]
    pub update: bool,
    #[command(flatten)]
    pub headers: Headers,
    #[command(flatten)]
    pub format: Format,
}

fn address(text: &str) -> anyhow::Result<SocketAddr> {
    Address::try_from(toml::Value::from(text)).map(|address| address.0)
}

fn key_and_glob(text: &str) -> Result<(String, String), &'static str> {
    let (key, glob) =
        text.split_once('=').filter(|(key, _)| !key.trim().is_empty()).ok_or("write it like repo=acme/*")?;
    Ok((key.trim().to_lowercase().replace('-', "_"), glob.into()))
}
