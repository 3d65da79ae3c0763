//! Claude Code's files in the project at hand.

use crate::home;
use crate::session::TOOL_NAMES;
use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde_json::ser::{PrettyFormatter, Serializer};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

pub const SERVERS: &str = ".mcp.json";
pub const LOCAL_SETTINGS: &str = ".claude/settings.local.json";
/// The plugin's arguments are fixed, so its start script takes a project's routes from here.
pub const PLUGIN_ROUTES: &str = "SLUICE_ROUTES";
pub const MANAGED_SETTINGS: [&str; 2] =
    ["/etc/claude-code/managed-settings.json", "/Library/Application Support/ClaudeCode/managed-settings.json"];

/// An absent or empty file is an empty object.
pub fn read(path: impl AsRef<Path>) -> Result<Value> {
    let path = path.as_ref();
    match path.exists().then(|| home::read_text(path)).transpose()? {
        Some(text) if !text.trim().is_empty() => {
            let json: Value =
                serde_json::from_str(&text).with_context(|| format!("{} is not valid JSON", path.display()))?;
            ensure!(json.is_object(), "{} is not a JSON object", path.display());
            Ok(json)
        }
        _ => Ok(json!({})),
    }
}

/// Keeps the file's indentation and line endings, since it is often under version control.
pub fn write(path: &str, json: &Value) -> Result<()> {
    if read(path)? == *json {
        return Ok(());
    }
    let old = home::read_text(path.as_ref()).unwrap_or_default();
    let mut indents = old.lines().filter_map(|line| line.split_once('"')).map(|(indent, _)| indent);
    let indent = indents.find(|indent| !indent.is_empty() && indent.trim().is_empty()).unwrap_or("  ");
    let mut text = Vec::new();
    json.serialize(&mut Serializer::with_formatter(&mut text, PrettyFormatter::with_indent(indent.as_bytes())))?;
    let text = (String::from_utf8(text)? + "\n").replace('\n', if old.contains("\r\n") { "\r\n" } else { "\n" });
    home::replace(path.as_ref(), text.as_bytes())
}

/// The value at `keys`, which is `empty` if it was absent.
pub fn entry<'a>(file: &str, json: &'a mut Value, keys: &[&str], empty: Value) -> Result<&'a mut Value> {
    let found = keys.iter().try_fold(json, |json, key| (json.is_object() || json.is_null()).then(|| &mut json[key]));
    let found =
        found.filter(|found| found.is_null() || std::mem::discriminant(&**found) == std::mem::discriminant(&empty));
    let found =
        found.with_context(|| format!("`{}` in {file} is not what Claude Code expects there", keys.join(".")))?;
    if found.is_null() {
        *found = empty;
    }
    Ok(found)
}

/// The routes that a server entry's arguments name.
pub fn routes(entry: &Value) -> Vec<String> {
    let args: Vec<_> = entry["args"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
    let named = args.iter().enumerate().filter_map(|(at, arg)| {
        if *arg == "--route" { args.get(at + 1).copied() } else { arg.strip_prefix("--route=") }
    });
    named.flat_map(split_routes).collect()
}

pub fn split_routes(list: &str) -> Vec<String> {
    list.split(',').map(str::trim).filter(|name| !name.is_empty()).map(Into::into).collect()
}

/// Claude Code's settings files that hold in this folder, the strongest first.
pub struct Settings(Vec<Value>);

impl Settings {
    pub fn load() -> Self {
        let user = std::env::var_os("CLAUDE_CONFIG_DIR").map(PathBuf::from);
        let user = user.or_else(|| Some(std::env::home_dir()?.join(".claude"))).map(|dir| dir.join("settings.json"));
        let paths = MANAGED_SETTINGS.into_iter().chain([LOCAL_SETTINGS, ".claude/settings.json"]).map(PathBuf::from);
        Self(paths.chain(user).filter_map(|path| read(path).ok()).collect())
    }

    /// The words of a list, which all the files add to.
    pub fn list(&self, pointer: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(move |file| file.pointer(pointer)?.as_array()).flatten().filter_map(Value::as_str)
    }

    /// As Claude Code and its servers would see it, if started from this shell.
    pub fn variable(&self, name: &str) -> Option<String> {
        let set = self.0.iter().map(|file| &file["env"][name]).find(|value| !value.is_null());
        set.map(|value| value.as_str().map_or_else(|| value.to_string(), Into::into))
            .or_else(|| std::env::var(name).ok())
    }

    /// `sluice@MARKETPLACE`, if the plugin is switched on.
    pub fn plugin(&self) -> Option<&str> {
        let choices = || self.0.iter().filter_map(|file| file["enabledPlugins"].as_object());
        let is_on = |id: &str| choices().find_map(|file| file.get(id)).is_some_and(|choice| *choice == true);
        choices().flat_map(|file| file.keys()).map(String::as_str).find(|id| id.starts_with("sluice@") && is_on(id))
    }

    /// An entry in the project's own file goes before the plugin.
    pub fn starter(&self) -> Starter<'_> {
        let has_entry = read(SERVERS).is_ok_and(|servers| !servers["mcpServers"]["sluice"].is_null());
        self.plugin().filter(|_| !has_entry).map_or(Starter::Entry, Starter::Plugin)
    }

    /// Whether Claude may reply without a prompt here.
    pub fn allows_replies(&self) -> bool {
        let server = self.starter().tool_prefix();
        self.list("/permissions/allow").any(|rule| matches!(rule.strip_prefix(server), Some("" | "__*" | "__reply")))
    }
}

/// What has Claude Code start sluice. The names of the channel and of the tools follow from it.
#[derive(Clone, Copy, PartialEq)]
pub enum Starter<'a> {
    Entry,
    Plugin(&'a str),
}

impl Starter<'_> {
    pub fn channel(self) -> String {
        match self {
            Self::Entry => "server:sluice".into(),
            Self::Plugin(id) => format!("plugin:{id}"),
        }
    }

    fn tool_prefix(self) -> &'static str {
        match self {
            Self::Entry => "mcp__sluice",
            Self::Plugin(_) => "mcp__plugin_sluice_sluice",
        }
    }

    pub fn tool_rules(self) -> impl Iterator<Item = Value> {
        TOOL_NAMES.into_iter().map(move |tool| format!("{}__{tool}", self.tool_prefix()).into())
    }
}
