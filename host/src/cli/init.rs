//! `sluice init`. It only adds what is missing, so it can be run again.

use super::args::Init;
use super::edit::{self, Edit};
use super::output::say;
use super::project::{self, LOCAL_SETTINGS, SERVERS};
use super::{claude, send};
use crate::config::{self, Config, Overrides, Place};
use crate::gateway::Gate;
use crate::home::Home;
use crate::provider::{Algorithm, Provider, SecretOrigin};
use crate::secret::{self, Secret};
use crate::store::Presence;
use anyhow::{Result, ensure};
use serde_json::{Value, json};
use std::io::{self, IsTerminal};

pub fn run(home: &Home, args: &Init) -> Result<()> {
    let (provider_name, provider) = config::provider(home, &args.provider.as_str().into(), &Place::default())?;
    let name = args.route.as_ref().unwrap_or(&provider_name);
    config::check_name(name)?;
    // Everything that can be wrong is found before anything is written.
    let before = Config::load(home, Overrides::default()).ok().filter(|config| config.text.is_some());
    let mut servers = project::read(SERVERS)?;
    register(&mut servers, before.as_ref(), name)?;
    let mut edit = Edit::open(home)?;
    let route = edit.table(&["routes", name])?;
    let existing = route.get("provider").map(|item| item.as_str().unwrap_or("a file").to_lowercase());
    ensure!(
        existing.as_ref().is_none_or(|existing| *existing == provider_name),
        "route `{name}` has another provider: choose a name with --route"
    );
    if existing.is_none() {
        route.insert("provider", toml_edit::value(&provider_name));
    }

    let mut to_do = Vec::new();
    let (secret_file, token_file) = (format!("{name}.secret"), format!("{name}.token"));
    let (secret_path, token_path) = (home.config.join(&secret_file), home.config.join(&token_file));
    let polls = provider.api.as_ref().is_some_and(|api| api.poll.is_some());
    if io::stdin().is_terminal() {
        say!("{}\n", provider.setup.replace("{url}", "the route's public URL"))?;
    }
    if provider.api.is_some() && !route.contains_key("token") {
        if !token_path.exists()
            && let Some(token) = ask_secret("The token, for replies (Enter to skip): ")?
        {
            token.save(&token_path)?;
        }
        if token_path.exists() {
            route.insert("token", edit::inline([("file", &*token_file)]));
            if polls && !route.contains_key("poll") {
                route.insert("poll", toml_edit::value(true));
            }
        } else {
            let what = if polls { "To poll and reply" } else { "For replies" };
            to_do.push(format!(
                "{what}, put the token in {} (mode 600), and run this command again.",
                token_path.display()
            ));
        }
    }
    let needs_secret = route.get("poll").and_then(toml_edit::Item::as_bool) != Some(true);
    if needs_secret && !route.contains_key("secret") {
        if !secret_path.exists() {
            let asks = provider.secret == SecretOrigin::Ask;
            let given =
                if asks { ask_secret("The secret that the platform shows (Enter to add it later): ")? } else { None };
            given.iter().try_for_each(|given| Gate::new(&provider, None, given.expose()).map(drop))?;
            if asks && given.is_none() {
                to_do.push(format!(
                    "Put the platform's secret in {}, in place of the stand-in there.",
                    secret_path.display()
                ));
            }
            given.map_or_else(|| make_secret(&provider), Ok)?.save(&secret_path)?;
        }
        route.insert("secret", edit::inline([("file", &*secret_file)]));
    }
    let config = edit.save(home)?;
    project::write(SERVERS, &servers)?;
    say!("Route {name} is in {}, and sluice is in {SERVERS}.", home.config_file().display())?;

    if args.allow_tools
        || !project::allows_replies()
            && confirm("Let Claude use sluice's own tools here without a prompt each time? [y/N] ")?
    {
        allow_tools()?;
        say!("sluice's tools are allowed in {LOCAL_SETTINGS}.")?;
    } else if !project::allows_replies() {
        to_do.push("Each reply will raise a permission prompt; --allow-tools spares you that.".into());
    }
    if Presence::new(home)?.gateway().is_some() {
        to_do.push("A gateway is running: `sluice reload` gives it the route.".into());
    }

    let url = send::url(config.listen, name);
    if needs_secret {
        say!("\nURL:    {url}  (a platform needs a public address that leads there)")?;
        config.route(name)?.secrets.iter().try_for_each(|secret| say!("Secret: {}", secret.source))?;
    }
    say!("\n{}", provider.setup.replace("{url}", &url))?;
    to_do.iter().try_for_each(|step| say!("\n{step}"))?;
    say!("\nStart Claude Code with:\n  sluice claude\nwhich runs: claude {} server:sluice", claude::CHANNEL_FLAG)
}

/// Adds the route to the project's entry for sluice, and leaves the rest of the file alone.
fn register(servers: &mut Value, before: Option<&Config>, route: &str) -> Result<()> {
    let entry = project::entry(SERVERS, servers, &["mcpServers", "sluice"], json!({}))?;
    let named = project::routes(entry);
    // An entry with no --route took the only route, and must name it once there are two.
    let implied = before.filter(|config| named.is_empty() && !entry["args"].is_null() && config.routes.len() == 1);
    let mut added: Vec<_> = implied.map(|config| &*config.routes[0].name).into_iter().chain([route]).collect();
    added.dedup();
    if entry["command"].is_null() {
        entry["command"] = std::env::current_exe()?.display().to_string().into();
    }
    let args = project::entry(SERVERS, entry, &["args"], json!(["mcp"]))?.as_array_mut().into_iter();
    for args in args {
        args.extend(
            added
                .iter()
                .filter(|name| !named.iter().any(|named| named == *name))
                .flat_map(|name| [json!("--route"), json!(name)]),
        );
    }
    if let Some(dir) = Home::chosen()? {
        project::entry(SERVERS, entry, &["env"], json!({}))?["SLUICE_HOME"] = dir.display().to_string().into();
    }
    Ok(())
}

fn allow_tools() -> Result<()> {
    let mut settings = project::read(LOCAL_SETTINGS)?;
    if let Value::Array(rules) = project::entry(LOCAL_SETTINGS, &mut settings, &["permissions", "allow"], json!([]))? {
        let missing: Vec<_> = project::tool_rules().filter(|rule| !rules.contains(rule)).collect();
        rules.extend(missing);
    }
    project::write(LOCAL_SETTINGS, &settings)
}

/// In the provider's own form. As a stand-in, it keeps the other routes running and lets no one in.
fn make_secret(provider: &Provider) -> Result<Secret> {
    let signature = &provider.signature[0];
    let bytes = match signature.scheme {
        Algorithm::Ed25519 => {
            ed25519_dalek::SigningKey::from_bytes(&secret::random()).verifying_key().to_bytes().to_vec()
        }
        _ => Secret::generate().expose().into(),
    };
    Secret::new(&format!("{}{}", signature.key.prefix, signature.key.encoding.encode(&bytes)))
}

fn ask_secret(question: &str) -> Result<Option<Secret>> {
    Ok(io::stdin()
        .is_terminal()
        .then(|| rpassword::prompt_password(question))
        .transpose()?
        .and_then(|typed| Secret::new(&typed).ok()))
}

fn confirm(question: &str) -> Result<bool> {
    let mut answer = String::new();
    if io::stdin().is_terminal() {
        eprint!("{question}");
        io::stdin().read_line(&mut answer)?;
    }
    Ok(answer.trim().to_lowercase().starts_with('y'))
}
