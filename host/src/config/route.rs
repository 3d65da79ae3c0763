//! One route's configuration, checked against its provider.

use super::{Document, Limits, Place, Span, choose, file};
use crate::home::{self, Home};
use crate::provider::{Provider, Senders};
use crate::sandbox;
use crate::secret::{Secret, Source};
use anyhow::{Result, ensure};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use toml::{Spanned, Value};

#[derive(Debug)]
pub struct RouteConfig {
    pub name: Arc<str>,
    pub place: Place,
    pub provider_name: String,
    pub provider: Provider,
    pub scheme: Option<String>,
    pub tolerance: Option<Span>,
    pub secrets: Vec<SecretConfig>,
    pub token: Option<SecretConfig>,
    /// Set only where the operator names one.
    pub api: Option<String>,
    pub poll: bool,
    pub allow: Vec<String>,
    pub senders: Senders,
    pub handler: HandlerSource,
    /// JSON text, for the handler.
    pub settings: String,
    pub instructions: Option<String>,
    pub limits: Limits,
    pub keep_raw: bool,
}

#[derive(Debug)]
pub struct SecretConfig {
    pub source: Source,
    pub place: Place,
}

impl SecretConfig {
    pub fn read(&self) -> Result<Secret> {
        let fix = match self.source {
            Source::Env(_) => "give it a value where sluice starts, or keep the secret in a file",
            _ => "put the value in that file, on one line",
        };
        self.source.read().map_err(|error| self.place.fault(error, fix))
    }
}

#[derive(Clone, Debug)]
pub enum HandlerSource {
    Bundled(String),
    /// With no pin, the file is watched.
    File {
        path: PathBuf,
        pin: Option<String>,
    },
}

impl std::fmt::Display for HandlerSource {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Bundled(name) => name.fmt(f),
            Self::File { path, .. } => path.display().fmt(f),
        }
    }
}

impl RouteConfig {
    /// A route with every default of its provider, and no secret.
    pub fn plain(name: &str, provider_name: &str, provider: Provider) -> Self {
        Self {
            name: name.into(),
            place: Place::default(),
            provider_name: provider_name.into(),
            scheme: None,
            tolerance: None,
            secrets: Vec::new(),
            token: None,
            api: None,
            poll: false,
            allow: Vec::new(),
            senders: provider.senders,
            handler: HandlerSource::Bundled(provider.handler.clone()),
            settings: serde_json::Value::from(provider.settings.clone()).to_string(),
            instructions: None,
            limits: Limits::default(),
            keep_raw: false,
            provider,
        }
    }

    pub(super) fn check(doc: Document, home: &Home, name: Spanned<String>, raw: file::Route) -> Result<Self> {
        let place = doc.at(&name);
        let name = name.into_inner();
        check_name(&name).map_err(|error| place.fault(error, "rename the route"))?;
        let (provider_name, provider) = provider(home, raw.provider.get_ref(), &doc.at(&raw.provider))?;

        if let Some(scheme) = &raw.scheme {
            let names: Vec<_> = provider.signature.iter().filter_map(|signature| signature.name.as_deref()).collect();
            if !names.contains(&scheme.get_ref().as_str()) {
                let problem = format!("provider `{provider_name}` has no scheme `{scheme}`");
                let fix = if names.is_empty() { "remove `scheme`".into() } else { choose(scheme.get_ref(), names) };
                return Err(doc.at(scheme).fault(problem, fix));
            }
        }
        let secrets = raw.secret.as_ref().map(|value| secrets(doc, home, value)).transpose()?.unwrap_or_default();
        let token = raw.token.as_ref().map(|value| secret(home, value.get_ref(), doc.at(value))).transpose()?;
        if let (Some(token), None) = (&token, &provider.api) {
            return Err(token
                .place
                .fault(format!("provider `{provider_name}` has no API to use a token on"), "remove `token`"));
        }
        let poll = raw.poll.filter(|poll| *poll.get_ref());
        match &poll {
            Some(poll) if provider.api.as_ref().is_none_or(|api| api.poll.is_none()) => {
                return Err(doc
                    .at(poll)
                    .fault(format!("provider `{provider_name}` cannot be polled"), "remove `poll`"));
            }
            Some(poll) if token.is_none() => {
                return Err(doc
                    .at(poll)
                    .fault("polling needs a token", format!("add token = {{ file = \"{name}.token\" }}")));
            }
            None if secrets.is_empty() => {
                return Err(place.fault(
                    format!("route `{name}` has no secret"),
                    format!("add secret = {{ file = \"{name}.secret\" }}"),
                ));
            }
            _ => {}
        }
        let api = raw.api.map(|api| (doc.at(&api), api.into_inner()));
        for (place, base) in api.iter().cloned().chain(provider.api.iter().map(|api| (place.clone(), api.base.clone())))
        {
            check_api(&base).map_err(|error| {
                place.fault(error, "write an https:// address with no query or password; http:// is for loopback only")
            })?;
        }

        let handler = match &raw.handler {
            Some(value) => handler(home, value.get_ref(), raw.watch == Some(true), &doc.at(value))?,
            None => handler(home, &provider.handler.as_str().into(), false, &place)?,
        };
        let own_handler = matches!(&handler, HandlerSource::Bundled(name) if *name == provider.handler);
        let mut settings = if own_handler { provider.settings.clone() } else { Default::default() };
        settings.extend(raw.settings.into_iter().map(|(key, value)| (key, to_json(value))));

        Ok(Self {
            place,
            scheme: raw.scheme.map(Spanned::into_inner),
            tolerance: raw.tolerance,
            secrets,
            token,
            api: api.map(|(_, base)| base.trim_end_matches('/').into()),
            poll: poll.is_some(),
            allow: raw.allow.into_iter().map(|id| id.0).collect(),
            senders: raw.senders.unwrap_or(provider.senders),
            handler,
            settings: serde_json::Value::from(settings).to_string(),
            instructions: raw.instructions.map(|text| text.into_inner().replace("\r\n", "\n")),
            limits: raw.limits,
            keep_raw: raw.keep_raw,
            ..Self::plain(&name, &provider_name, provider)
        })
    }

    /// Where API calls go, if the route can make any.
    pub fn api_base(&self) -> Option<&str> {
        self.token.as_ref()?;
        self.api.as_deref().or(Some(&self.provider.api.as_ref()?.base))
    }
}

pub fn check_name(name: &str) -> Result<()> {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_';
    ensure!(
        (1..=64).contains(&name.len()) && name.bytes().all(allowed),
        "a route's name is 1 to 64 letters, digits, `-` and `_`"
    );
    ensure!(name != "events", "`/events` is where replies are read");
    Ok(())
}

/// A bundled provider, `providers/NAME.toml` beside the config, or `{ path = "…" }`.
pub fn provider(home: &Home, value: &Value, place: &Place) -> Result<(String, Provider)> {
    let from_file = |name: &str, path: &Path| {
        let text = home::read_text(path).map_err(|error| place.fault(error, "correct the path"))?;
        Ok((name.into(), Provider::parse(&path.display().to_string(), &text)?))
    };
    if let Some(("path", path)) = single_entry(value) {
        return from_file(path, &resolve(home, path));
    }
    let Some(name) = value.as_str().map(str::trim) else {
        return Err(place.fault("this is not a provider", "write a name, or { path = \"provider.toml\" }"));
    };
    let own = home.config.join(format!("providers/{name}.toml"));
    if own.exists() {
        return from_file(name, &own);
    }
    let name = name.to_lowercase();
    let provider = Provider::bundled(&name).ok_or_else(|| {
        place.fault(format!("there is no provider `{name}`"), choose(&name, Provider::bundled_names()))
    })?;
    Ok((name, provider))
}

fn handler(home: &Home, value: &Value, watch: bool, place: &Place) -> Result<HandlerSource> {
    const FORM: &str = "write { path = \"FILE.wasm\", sha256 = \"…\" }, as `sluice handler add` does";
    if let Some(name) = value.as_str() {
        let names = sandbox::bundled_names();
        if !names.contains(&name) {
            let fix = if name.ends_with(".wasm") { FORM.into() } else { choose(name, names) };
            return Err(place.fault(format!("there is no bundled handler `{name}`"), fix));
        }
        return Ok(HandlerSource::Bundled(name.into()));
    }
    let file: file::HandlerFile = value.clone().try_into().map_err(|_| place.fault("this is not a handler", FORM))?;
    let pin = file.sha256.map(|pin| pin.trim().to_lowercase());
    match (&pin, watch || file.watch) {
        (None, false) => Err(place.fault(
            "this handler is not pinned",
            "add its sha256 (`sluice handler add` does), or watch = true while you write it",
        )),
        (Some(_), true) => Err(place.fault("a pinned handler cannot change", "remove `sha256` or `watch`")),
        (Some(pin), _) if pin.len() != 64 || base16ct::mixed::decode_vec(pin).is_err() => {
            Err(place.fault("`sha256` is not 64 hex digits", "pin the file with `sluice handler add`"))
        }
        _ => Ok(HandlerSource::File { path: resolve(home, &file.path), pin }),
    }
}

fn secrets(doc: Document, home: &Home, value: &Spanned<Value>) -> Result<Vec<SecretConfig>> {
    let all = value.get_ref().as_array().map_or(std::slice::from_ref(value.get_ref()), Vec::as_slice);
    all.iter().map(|one| secret(home, one, doc.at(value))).collect()
}

fn secret(home: &Home, value: &Value, place: Place) -> Result<SecretConfig> {
    let source = match single_entry(value) {
        Some(("file", path)) => Source::File(resolve(home, path)),
        Some(("env", name)) if name.is_empty() || !name.bytes().all(|b| b == b'_' || b.is_ascii_alphanumeric()) => {
            return Err(place.fault("this is not a variable's name", "write the name alone, with no $ and no value"));
        }
        Some(("env", name)) => Source::Env(name.into()),
        _ => {
            return Err(place.fault(
                "a secret is named here, never written out",
                "write { file = \"NAME\" } or { env = \"NAME\" }",
            ));
        }
    };
    Ok(SecretConfig { source, place })
}

fn single_entry(value: &Value) -> Option<(&str, &str)> {
    let (key, value) = value.as_table().filter(|table| table.len() == 1)?.iter().next()?;
    Some((key, value.as_str()?))
}

fn resolve(home: &Home, path: &str) -> PathBuf {
    match (path.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(user)) => user.join(rest),
        _ => home.config.join(path),
    }
}

fn check_api(base: &str) -> Result<()> {
    let url = url::Url::parse(base)?;
    let safe = url.scheme() == "https" || url.scheme() == "http" && is_loopback(&url);
    ensure!(safe, "a token would travel to this address unencrypted");
    ensure!(
        url.query().is_none() && url.fragment().is_none() && url.username().is_empty() && url.password().is_none(),
        "this is not the base of an API"
    );
    Ok(())
}

pub fn is_loopback(url: &url::Url) -> bool {
    match url.host() {
        Some(url::Host::Domain(name)) => name == "localhost",
        Some(url::Host::Ipv4(ip)) => ip.is_loopback(),
        Some(url::Host::Ipv6(ip)) => ip.is_loopback(),
        None => false,
    }
}

/// Serde would show a TOML date to the handler as a private table.
fn to_json(value: Value) -> serde_json::Value {
    match value {
        Value::Datetime(date) => date.to_string().into(),
        Value::Array(items) => items.into_iter().map(to_json).collect(),
        Value::Table(table) => table.into_iter().map(|(key, value)| (key, to_json(value))).collect(),
        scalar => serde_json::json!(scalar),
    }
}
