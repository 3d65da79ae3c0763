//! What makes Claude Code drop a channel without a word.

use super::{Findings, Level};
use crate::cli::project::{self, LOCAL_SETTINGS, MANAGED_SETTINGS, PLUGIN_ROUTES, SERVERS, Settings};
use crate::config::Config;
use crate::home::Home;
use serde_json::Value;
use std::path::Path;

const OTHER_CLOUDS: [&str; 3] = ["CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY"];
/// Channels stand behind a feature flag, which Claude Code does not fetch when one of these has any value.
const NO_FEATURE_FLAGS: [&str; 2] = ["DISABLE_TELEMETRY", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"];

/// How Claude Code starts sluice here.
struct Launch {
    by: &'static str,
    command: String,
    routes: Vec<String>,
    /// Where the routes are named.
    routes_in: String,
    home: Option<String>,
}

pub fn check(found: &mut Findings, home: &Home, config: Option<&Config>) {
    let settings = Settings::load();
    let mut warn = |finding: String, fix: &str| found.add(Level::Warning, "client", finding, fix);
    if !on_path("claude") {
        warn("`claude` is not on the PATH".into(), "install Claude Code");
    }
    let is_set = |name: &&str| settings.variable(name).is_some_and(|value| !["", "0", "false"].contains(&&*value));
    for name in OTHER_CLOUDS.into_iter().filter(is_set) {
        let finding = format!("{name} is set, and channels need a claude.ai or Console login");
        warn(finding, "unset it, or rely on the inbox tool");
    }
    for name in
        NO_FEATURE_FLAGS.into_iter().filter(|name| settings.variable(name).is_some_and(|value| !value.is_empty()))
    {
        warn(format!("{name} is set, which can keep channels off"), "unset it if Claude Code calls them not available");
    }
    for path in MANAGED_SETTINGS.iter().filter(|path| Path::new(path).exists()) {
        if project::read(path).is_ok_and(|settings| settings["channelsEnabled"] != true) {
            warn(format!("{path} does not set channelsEnabled"), "ask your administrator to set it");
        }
    }

    let entry = match project::read(LOCAL_SETTINGS).and_then(|_| project::read(SERVERS)) {
        Ok(servers) => servers["mcpServers"]["sluice"].clone(),
        Err(error) => return found.add(Level::Fault, "client", error, "correct it, or Claude Code does not read it"),
    };
    let launch = match (entry.is_null(), settings.plugin()) {
        (true, None) => {
            let finding = format!("neither this folder's {SERVERS} nor a plugin starts sluice");
            return warn(finding, "run `sluice init PROVIDER` in your project");
        }
        (true, Some(_)) => Launch::by_plugin(&settings),
        (false, plugin) => {
            if plugin.is_some() {
                warn(format!("both {SERVERS} and the plugin start sluice"), "remove the entry, or disable the plugin");
            }
            Launch::by_entry(&entry, &settings)
        }
    };
    if !settings.allows_replies() {
        warn("each reply raises a permission prompt here".into(), "run `sluice init PROVIDER --allow-tools`");
    }
    if !entry.is_null() && settings.list("/disabledMcpjsonServers").any(|name| name == "sluice") {
        let fix = "take it out of disabledMcpjsonServers in Claude Code's settings";
        return found.add(Level::Fault, "client", format!("the sluice entry of {SERVERS} was declined"), fix);
    }
    launch.check(found, home, config);
}

impl Launch {
    fn by_entry(entry: &Value, settings: &Settings) -> Self {
        Self {
            by: SERVERS,
            command: entry["command"].as_str().unwrap_or_default().into(),
            routes: project::routes(entry),
            routes_in: "\"--route\", \"NAME\" in its args".into(),
            home: entry["env"]["SLUICE_HOME"].as_str().map(Into::into).or_else(|| settings.variable("SLUICE_HOME")),
        }
    }

    fn by_plugin(settings: &Settings) -> Self {
        Self {
            by: "the plugin",
            command: "sluice".into(),
            routes: project::split_routes(&settings.variable(PLUGIN_ROUTES).unwrap_or_default()),
            routes_in: format!("env.{PLUGIN_ROUTES} in {LOCAL_SETTINGS}"),
            home: settings.variable("SLUICE_HOME"),
        }
    }

    fn check(&self, found: &mut Findings, home: &Home, config: Option<&Config>) {
        let Self { by, command, routes, routes_in, .. } = self;
        // Claude Code expands these, so their values are not known here.
        let is_literal = |text: &&String| !text.is_empty() && !text.contains("${");
        let real = |dir: &Path| dir.canonicalize().ok();
        let other_home = self.home.as_ref().filter(is_literal).filter(|dir| real(dir.as_ref()) != real(&home.state));
        let unknown =
            config.and_then(|config| routes.iter().filter(is_literal).find_map(|route| config.route(route).err()));
        let mut fault = |finding: String, fix: &str| found.add(Level::Fault, "client", finding, fix);
        if !command.contains("${") && !Path::new(command).is_file() && !on_path(command) {
            let fix = if *by == SERVERS { "correct its `command`" } else { "put sluice on the PATH" };
            fault(format!("{by} starts `{command}`, which is not there"), fix);
        } else if let Some(dir) = other_home {
            let finding = format!("{by} starts sluice with another home than the one checked here");
            fault(finding, &format!("run sluice's commands with SLUICE_HOME={dir}"));
        } else if let Some(error) = unknown {
            fault(format!("{by}: {error}"), &format!("correct {routes_in}"));
        } else if routes.is_empty() && config.is_some_and(|config| config.routes.len() > 1) {
            fault(format!("{by} names no route, and there are several"), &format!("set {routes_in}"));
        } else {
            found.ok("client", format!("{by} starts sluice; start Claude Code with `sluice claude`, not with -p"));
        }
    }
}

fn on_path(program: &str) -> bool {
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).any(|dir| dir.join(program).is_file())
}
