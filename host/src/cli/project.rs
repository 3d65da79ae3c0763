//! Claude Code's files in the project at hand.

use crate::home;
use crate::session::TOOL_NAMES;
use anyhow::{Context, Result};
use serde_json::{Value, json};
use std::path::Path;

pub const SERVERS: &str = ".mcp.json";
pub const LOCAL_SETTINGS: &str = ".claude/settings.local.json";

/// An absent or empty file is an empty object.
pub fn read(path: impl AsRef<Path>) -> Result<Value> {
    let path = path.as_ref();
    match path.exists().then(|| home::read_text(path)).transpose()? {
        Some(text) if !text.trim().is_empty() => {
            serde_json::from_str(&text).with_context(|| format!("{} is not valid JSON", path.display()))
        }
        _ => Ok(json!({})),
    }
}

pub fn write(path: &str, json: &Value) -> Result<()> {
    if read(path)? == *json {
        return Ok(());
    }
    home::replace(path.as_ref(), format!("{json:#}\n").as_bytes())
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
    named.flat_map(|names| names.split(',')).map(Into::into).collect()
}

pub fn tool_rules() -> impl Iterator<Item = Value> {
    TOOL_NAMES.into_iter().map(|tool| format!("mcp__sluice__{tool}").into())
}

/// Whether Claude may reply without a prompt here.
pub fn allows_replies() -> bool {
    let user = std::env::home_dir().map(|home| home.join(".claude/settings.json"));
    [LOCAL_SETTINGS.into(), ".claude/settings.json".into()]
        .into_iter()
        .chain(user)
        .filter_map(|path| read(path).ok())
        .any(|settings| {
            let rules = settings["permissions"]["allow"].as_array().into_iter().flatten();
            rules
                .filter_map(Value::as_str)
                .any(|rule| ["mcp__sluice", "mcp__sluice__*", "mcp__sluice__reply"].contains(&rule))
        })
}
