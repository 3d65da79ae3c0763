//! One call to a platform's API, and an honest account of what came of it.

use crate::config::{self, RouteConfig};
use crate::gateway::{Payload, Refusal};
use crate::json::{Document, Json};
use crate::provider::{Api, Call, Method, Values};
use crate::secret::Secret;
use crate::{clock, text};
use anyhow::Result;
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use tokio::sync::OnceCell;

const MAX_ANSWER_BYTES: usize = 32 << 20;
const LONGEST_RETRY_AFTER: f64 = 86_400.0;
/// Short enough to leave a webhook time for its answer.
const IDENTITY_TIME: Duration = Duration::from_secs(5);

pub struct Platform {
    route: Arc<RouteConfig>,
    base: String,
    token: Secret,
    /// Made at first use: loading the system's roots takes time and memory.
    client: OnceCell<reqwest::Client>,
    /// The bot's id and name; `None` if the platform will not say.
    identity: OnceCell<Option<(String, String)>>,
}

#[derive(Debug)]
pub struct Fault {
    pub kind: FaultKind,
    pub status: Option<u16>,
    /// Holds no token.
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FaultKind {
    /// Nothing was done, and it may work later: after this long, if the platform said.
    Later(Option<Duration>),
    /// Nothing was done, and trying again will not help.
    Refused,
    /// It may have been done.
    Uncertain,
}

impl Fault {
    pub fn refused(reason: impl std::fmt::Display) -> Self {
        Self { kind: FaultKind::Refused, status: None, reason: format!("{reason:#}") }
    }
}

/// A client that follows no redirect, and keeps loopback traffic away from any proxy.
pub fn client_builder(url: &url::Url) -> reqwest::ClientBuilder {
    let builder = reqwest::Client::builder()
        .user_agent(concat!("sluice/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        // On a reused connection that the far end has closed, no one can tell whether a post arrived.
        .pool_max_idle_per_host(0);
    let builder = if config::is_loopback(url) { builder.no_proxy() } else { builder };
    if url.scheme() == "http" { builder.tls_certs_only([]) } else { builder }
}

impl Platform {
    pub fn for_route(route: &Arc<RouteConfig>) -> Result<Option<Self>> {
        let (Some(token), Some(base)) = (&route.token, route.api_base()) else { return Ok(None) };
        let secret = token.read()?;
        if secret.expose().contains(|c: char| !c.is_ascii_graphic()) {
            return Err(token
                .place
                .fault(format!("{} holds more than a token", token.source), "leave only the token in it"));
        }
        Ok(Some(Self {
            route: route.clone(),
            base: base.into(),
            token: secret,
            client: OnceCell::new(),
            identity: OnceCell::new(),
        }))
    }

    pub fn api(&self) -> &Api {
        self.route.provider.api.as_ref().expect("only a route with an API has a token")
    }

    /// Fills a call in; nothing is sent yet.
    pub async fn prepare(&self, call: &Call, values: &[(&str, &str)], patience: Duration) -> Result<Prepared, Fault> {
        let lookup = |name: &str| {
            let own = (name == "token").then(|| self.token.expose());
            own.or_else(|| values.iter().find(|(key, _)| *key == name).map(|(_, value)| *value)).map(Into::into)
        };
        let client = self.client.get_or_try_init(|| async {
            let builder = client_builder(&self.base.parse()?).connect_timeout(self.route.limits.api_time.0 / 2);
            anyhow::Ok(tokio::task::spawn_blocking(|| builder.build()).await??)
        });
        let client = client.await.map_err(Fault::refused)?;
        let request = self.request(client, call, &lookup).map_err(Fault::refused)?.timeout(patience);
        let tokens = values
            .iter()
            .filter(|(key, _)| key.ends_with("token"))
            .map(|(_, value)| *value)
            .chain([self.token.expose()]);
        Ok(Prepared { request, tokens: tokens.map(Into::into).collect() })
    }

    fn request(&self, client: &reqwest::Client, call: &Call, values: Values) -> Result<reqwest::RequestBuilder> {
        let (path, body) = call.fill(values)?;
        let method = match call.method {
            Method::Get => reqwest::Method::GET,
            Method::Post => reqwest::Method::POST,
            Method::Put => reqwest::Method::PUT,
            Method::Patch => reqwest::Method::PATCH,
        };
        let mut request = client.request(method, format!("{}{path}", self.base));
        for (name, template) in &self.api().headers {
            let mut value = HeaderValue::try_from(template.fill(values)?)?;
            value.set_sensitive(true);
            request = request.header(name, value);
        }
        Ok(match body {
            Some(body) => request.json(&body),
            None if call.method == Method::Get => request,
            None => request.header("content-length", 0),
        })
    }

    /// The body of a successful answer.
    pub async fn send(&self, Prepared { request, tokens }: Prepared) -> Result<String, Fault> {
        self.exchange(request).await.map_err(|fault| {
            let reason = tokens.iter().fold(fault.reason, |reason, token| reason.replace(token, "[token]"));
            Fault { reason: text::line(&reason, 400), ..fault }
        })
    }

    async fn exchange(&self, request: reqwest::RequestBuilder) -> Result<String, Fault> {
        let mut response = request.send().await.map_err(|error| {
            let kind = if error.is_connect() { FaultKind::Later(None) } else { FaultKind::Uncertain };
            let what = if error.is_connect() { "cannot reach the platform" } else { "no answer from the platform" };
            Fault {
                kind,
                status: None,
                reason: format!("{what}: {}", anyhow::Error::from(error.without_url()).root_cause()),
            }
        })?;
        let mut bytes = Vec::new();
        while bytes.len() < MAX_ANSWER_BYTES
            && let Ok(Some(chunk)) = response.chunk().await
        {
            bytes.extend_from_slice(&chunk);
        }
        let body = String::from_utf8_lossy(&bytes);
        let document = Document::parse(&body).unwrap_or_default();
        let (api, status, json) = (self.api(), response.status(), document.root());
        if status.is_success() && api.succeeded.allow(json) {
            return Ok(body.to_string());
        }
        let said = api.error.iter().map(|pointer| pointer.find(json)).find(|said| said.exists());
        let said = said.map(|said| said.text().unwrap_or(said.raw().into())).unwrap_or_default();
        let wait = self.wait(status, response.headers(), json, &said);
        let kind = match status.as_u16() {
            _ if api.uncertain.hold(json) => FaultKind::Uncertain,
            429 => FaultKind::Later(wait),
            200..300 | 403 | 503 if wait.is_some() => FaultKind::Later(wait),
            200..300 if !json.exists() => FaultKind::Uncertain,
            500.. => FaultKind::Uncertain,
            _ => FaultKind::Refused,
        };
        let said = if status.is_redirection() { "a redirect, which is never followed".into() } else { said };
        let reason =
            format!("the platform answered {}{}{said}", status.as_u16(), if said.is_empty() { "" } else { ": " });
        Err(Fault { kind, status: Some(status.as_u16()), reason })
    }

    /// How long the platform asks us to wait, in whichever way it says so.
    fn wait(&self, status: StatusCode, headers: &HeaderMap, json: Json, said: &str) -> Option<Duration> {
        let header = |name: &str| headers.get(name)?.to_str().ok();
        let by_date = |text| {
            Some(
                httpdate::parse_http_date(text)
                    .ok()?
                    .duration_since(SystemTime::now())
                    .unwrap_or_default()
                    .as_secs_f64(),
            )
        };
        let in_header = header("retry-after").and_then(|text| text.parse().ok().or_else(|| by_date(text)));
        let in_body = self.api().retry_after.text(json).and_then(|text| text.parse::<f64>().ok());
        let implied = || {
            let limited = self.api().limited.as_ref().filter(|_| status.is_client_error())?;
            let reset = header(&limited.reset)
                .and_then(|time| time.parse::<f64>().ok())
                .filter(|_| header(&limited.header) == Some("0"));
            reset
                .map(|time| time - (clock::now() / 1000) as f64)
                .or(said.to_lowercase().contains(&limited.says).then_some(60.0))
        };
        let seconds = in_header.into_iter().chain(in_body).reduce(f64::max).or_else(implied)?;
        Duration::try_from_secs_f64(seconds.clamp(0.1, LONGEST_RETRY_AFTER)).ok()
    }

    /// Tells the handler who the bot is. While the platform cannot be asked, the request is put
    /// off rather than misjudged.
    pub async fn introduce(&self, payload: &mut Payload) -> Result<(), Refusal> {
        let Some(identity) = &self.api().identity else { return Ok(()) };
        let known = self.identity.get_or_try_init(|| async {
            match async { self.send(self.prepare(&identity.call, &[], IDENTITY_TIME).await?).await }.await {
                Ok(body) => Ok(Document::parse(&body).ok().and_then(|json| {
                    Some((identity.id.text(json.root())?.into(), identity.name.text(json.root())?.into()))
                })),
                Err(fault) if fault.kind == FaultKind::Refused => Ok(None),
                Err(fault) => Err(Refusal::Unavailable(format!("the bot's name is not known yet: {}", fault.reason))),
            }
        });
        if let Some((id, name)) = known.await? {
            payload.add_extra("sluice.bot_id", String::clone(id));
            payload.add_extra("sluice.bot_name", String::clone(name));
        }
        Ok(())
    }
}

pub struct Prepared {
    request: reqwest::RequestBuilder,
    /// To be kept out of any error.
    tokens: Vec<String>,
}
