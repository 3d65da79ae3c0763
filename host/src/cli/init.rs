//! `sluice init`. It only adds what is missing, so it can be run again.

use super::args::Init;
use super::edit::{self, Edit};
use super::output::say;
use super::project::{self, LOCAL_SETTINGS, PLUGIN_ROUTES, SERVERS, Settings, Starter};
use super::{claude, send};
use crate::config::{self, Config, Overrides, Place};
use crate::gateway::Gate;
use crate::home::{self, Home};
use crate::provider::{Algorithm, Provider, SecretOrigin};
use crate::secret::{self, Secret};
use crate::store::Presence;
use anyhow::{Result, ensure};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use toml_edit::TableLike;

pub fn run(home: &Home, args: &Init) -> Result<()> {
    let (provider_name, provider) = config::provider(home, &args.provider.as_str().into(), &Place::default())?;
    let name = args.route.as_ref().unwrap_or(&provider_name);
    config::check_name(name)?;
    // Files that cannot be read are found before anything is asked or written.
    let before = Config::load(home, Overrides::default()).ok();
    let (mut servers, mut local) = (project::read(SERVERS)?, project::read(LOCAL_SETTINGS)?);
    let settings = Settings::load();
    let starter = settings.starter();
    match starter {
        Starter::Entry => register(&mut servers, before.as_ref(), name)?,
        Starter::Plugin(_) => register_with_plugin(&mut local, &settings, name)?,
    }
    let mut edit = Edit::open(home)?;
    let route = edit.table(&["routes", name])?;
    let existing = route.get("provider").map(|item| item.as_str().unwrap_or("a file").trim());
    ensure!(
        existing.is_none_or(|existing| existing.eq_ignore_ascii_case(&provider_name)),
        "route `{name}` has another provider: choose a name with --route"
    );
    if existing.is_none() {
        route.insert("provider", toml_edit::value(&provider_name));
    }

    let mut keys = Keys { home, name, provider: &provider, explained: false, to_do: Vec::new() };
    keys.token(route)?;
    keys.secret(route)?;
    let mut to_do = keys.to_do;
    let config = edit.save(home)?;
    project::write(SERVERS, &servers)?;
    project::write(LOCAL_SETTINGS, &local)?;
    let file = if starter == Starter::Entry { SERVERS } else { LOCAL_SETTINGS };
    say!("Route {name} is in {}.\nThis project takes it, through {file}.", home.config_file().display())?;

    if args.allow_tools
        || !settings.allows_replies()
            && confirm("Let Claude use sluice's own tools here without a prompt each time? [y/N] ")?
    {
        allow_tools(&mut local, starter)?;
        project::write(LOCAL_SETTINGS, &local)?;
        say!("sluice's tools are allowed in {LOCAL_SETTINGS}.")?;
    } else if !settings.allows_replies() {
        to_do.push("Each reply raises a permission prompt, unless you run this again with --allow-tools.".into());
    }
    if before.is_none_or(|before| before.text != config.text) && Presence::new(home)?.gateway().is_some() {
        to_do.push("A gateway is running: `sluice reload` gives it the route. Restart Claude Code too.".into());
    }

    let route = config.route(name)?;
    // A provider that can be polled waits for its token, not for an address.
    if !route.poll && (route.token.is_some() || !can_poll(&provider)) {
        say!("\nURL:    {}", send::url(config.listen, name))?;
        say!("Public: {}, once a tunnel or proxy leads there", public_url(name))?;
        route.secrets.iter().try_for_each(|secret| say!("Secret: {}", secret.source))?;
    }
    say!("\n{}", setup(&provider, name))?;
    to_do.iter().try_for_each(|step| say!("\n{step}"))?;
    say!(
        "\nStart Claude Code with:\n  sluice claude\nwhich runs: claude {} {}",
        claude::CHANNEL_FLAG,
        starter.channel()
    )?;
    if route.provider.handler == "generic" && provider.secret == SecretOrigin::Make {
        say!("\nThen try it from another terminal:\n  echo hello | sluice send {name}")?;
    }
    Ok(())
}

/// A platform cannot reach loopback, so its instructions never show that address.
fn public_url(route: &str) -> String {
    format!("https://YOUR-HOST/{route}")
}

fn setup(provider: &Provider, route: &str) -> String {
    provider.setup.replace("{url}", &public_url(route))
}

fn can_poll(provider: &Provider) -> bool {
    provider.api.as_ref().is_some_and(|api| api.poll.is_some())
}

/// Gets a route its token and its secret, or notes how to add them later.
struct Keys<'a> {
    home: &'a Home,
    name: &'a str,
    provider: &'a Provider,
    explained: bool,
    to_do: Vec<String>,
}

impl Keys<'_> {
    fn token(&mut self, route: &mut dyn TableLike) -> Result<()> {
        if self.provider.api.is_none() || route.contains_key("token") {
            return Ok(());
        }
        let file = format!("{}.token", self.name);
        let path = self.home.config.join(&file);
        if !path.exists()
            && let Some(token) = self.ask("The token, for replies (Enter to skip): ")?
        {
            token.save(&path)?;
        }
        if !path.exists() {
            let what = if can_poll(self.provider) { "To poll and reply" } else { "For replies" };
            let path = path.display();
            self.to_do.push(format!("{what}, put the token in {path} (mode 600), and run this command again."));
            return Ok(());
        }
        route.insert("token", edit::inline([("file", &*file)]));
        if can_poll(self.provider) && !route.contains_key("poll") {
            route.insert("poll", toml_edit::value(true));
        }
        Ok(())
    }

    fn secret(&mut self, route: &mut dyn TableLike) -> Result<()> {
        let file = format!("{}.secret", self.name);
        let path = self.home.config.join(&file);
        if !route.contains_key("secret") && route.get("poll").and_then(toml_edit::Item::as_bool) != Some(true) {
            if !path.exists() {
                let made = make_secret(self.provider)?;
                if self.provider.secret == SecretOrigin::Ask {
                    home::create(&stand_in_mark(self.home, &made), b"")?;
                }
                made.save(&path)?;
            }
            route.insert("secret", edit::inline([("file", &*file)]));
        }
        if !secret::Source::File(path.clone()).read().is_ok_and(|secret| is_stand_in(self.home, &secret)) {
            return Ok(());
        }
        while let Some(given) = self.ask("The secret that the platform shows (Enter to add it later): ")? {
            match Gate::new(self.provider, None, given.expose()) {
                Ok(_) => return home::replace(&path, format!("{}\n", given.expose()).as_bytes()),
                Err(error) => say!("That is not it: {error}.")?,
            }
        }
        self.to_do.push(format!("Put the platform's secret in {}, in place of the stand-in there.", path.display()));
        Ok(())
    }

    /// Says where the answers are found before the first question.
    fn ask(&mut self, question: &str) -> Result<Option<Secret>> {
        if !io::stdin().is_terminal() {
            return Ok(None);
        }
        if !std::mem::replace(&mut self.explained, true) {
            say!("{}\n", setup(self.provider, self.name))?;
        }
        Ok(Secret::new(&rpassword::prompt_password(question)?).ok())
    }
}

/// A stand-in has the form of a real secret, so a file named by its digest is what tells them apart.
fn stand_in_mark(home: &Home, secret: &Secret) -> PathBuf {
    home.state.join("stand-ins").join(base16ct::lower::encode_string(&Sha256::digest(secret.expose())))
}

pub fn is_stand_in(home: &Home, secret: &Secret) -> bool {
    stand_in_mark(home, secret).exists()
}

/// Adds the route to the project's entry for sluice, and leaves the rest of the file alone.
fn register(servers: &mut Value, before: Option<&Config>, route: &str) -> Result<()> {
    let entry = project::entry(SERVERS, servers, &["mcpServers", "sluice"], json!({}))?;
    let named = project::routes(entry);
    // An entry with no --route took the only route, and must name it once there are two.
    let implied = before
        .filter(|config| config.text.is_some() && config.routes.len() == 1)
        .filter(|_| named.is_empty() && !entry["args"].is_null());
    let mut added: Vec<_> = implied.map(|config| &*config.routes[0].name).into_iter().chain([route]).collect();
    added.dedup();
    added.retain(|name| !named.iter().any(|named| named == name));
    if entry["command"].is_null() {
        entry["command"] = std::env::current_exe()?.display().to_string().into();
    }
    if let Value::Array(args) = project::entry(SERVERS, entry, &["args"], json!(["mcp"]))? {
        args.extend(added.iter().flat_map(|name| [json!("--route"), json!(name)]));
    }
    pass_home_on(SERVERS, entry)
}

/// A second server beside the plugin's would compete with it for the same events.
fn register_with_plugin(local: &mut Value, settings: &Settings, route: &str) -> Result<()> {
    let mut routes = project::split_routes(&settings.variable(PLUGIN_ROUTES).unwrap_or_default());
    if !routes.iter().any(|named| named == route) {
        routes.push(route.into());
    }
    project::entry(LOCAL_SETTINGS, local, &["env"], json!({}))?[PLUGIN_ROUTES] = routes.join(",").into();
    pass_home_on(LOCAL_SETTINGS, local)
}

fn pass_home_on(file: &str, table: &mut Value) -> Result<()> {
    if let Some(dir) = Home::chosen()? {
        project::entry(file, table, &["env"], json!({}))?["SLUICE_HOME"] = dir.display().to_string().into();
    }
    Ok(())
}

fn allow_tools(local: &mut Value, starter: Starter) -> Result<()> {
    if let Value::Array(rules) = project::entry(LOCAL_SETTINGS, local, &["permissions", "allow"], json!([]))? {
        let missing: Vec<_> = starter.tool_rules().filter(|rule| !rules.contains(rule)).collect();
        rules.extend(missing);
    }
    Ok(())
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

fn confirm(question: &str) -> Result<bool> {
    let mut answer = String::new();
    if io::stdin().is_terminal() {
        eprint!("{question}");
        io::stdin().read_line(&mut answer)?;
    }
    Ok(answer.trim().to_lowercase().starts_with('y'))
}
