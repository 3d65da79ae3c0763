//! The trait that authors implement, and its adapter to the WIT exports.

use std::marker::PhantomData;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::bindings::exports::sluice::channel::handler::Guest;
use crate::{Decision, Event, Outcome, Request, Target};

/// Any error or string. The operator reads its text, and the request is kept for replay.
pub type Error = Box<dyn std::error::Error>;
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What a route's payloads mean. Each request runs in a fresh instance, so there is no `self`.
pub trait Handler {
    /// The route's `settings` table. Mark it `#[serde(default, deny_unknown_fields)]`, so that
    /// an absent table works and a misspelt key is an error that lists the right ones.
    type Settings: DeserializeOwned;

    /// Whether `authorize` and `reply_target` run in the same call as `transform`. That spares two
    /// copies of each event, but they then see the sender that `transform` named, not the host's reading.
    const ONE_CALL: bool = false;

    /// Turns an authenticated request into events for Claude, or says why there are none.
    fn transform(request: Request, settings: &Self::Settings) -> Result<Outcome>;

    /// Narrows what the route's own access rules let through. By default, not at all.
    fn authorize(_event: &Event, _settings: &Self::Settings) -> Result<Decision> {
        Ok(Decision::Allow)
    }

    /// Where replies go. By default, to what [`Event::reply_to`] named, or else nowhere.
    fn reply_target(event: &Event, _settings: &Self::Settings) -> Result<Option<Target>> {
        Ok(event.target())
    }
}

/// The settings of a handler that has none.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoSettings {}

pub struct Exported<H>(PhantomData<H>);

impl<H: Handler> Exported<H> {
    pub const NEW: Self = Self(PhantomData);

    fn call<T>(settings: &str, f: impl FnOnce(&H::Settings) -> Result<T>) -> Result<T, String> {
        let mut reader = serde_json::Deserializer::from_str(settings);
        let settings = serde_path_to_error::deserialize(&mut reader).map_err(settings_error)?;
        f(&settings).map_err(|error| error.to_string())
    }
}

impl<H: Handler> Guest for Exported<H> {
    fn transform_event(request: Request, settings: String) -> Result<Outcome, String> {
        #[cfg(target_os = "wasi")]
        std::panic::set_hook(Box::new(|panic| eprintln!("{panic}")));
        Self::call(&settings, |settings| {
            let mut outcome = H::transform(request, settings)?;
            if let (true, Outcome::Events(events)) = (H::ONE_CALL, &mut outcome) {
                for event in events {
                    let decision = H::authorize(event, settings)?;
                    let target =
                        if matches!(decision, Decision::Deny(_)) { None } else { H::reply_target(event, settings)? };
                    event.settle(decision, target);
                }
            }
            Ok(outcome)
        })
    }

    fn authorize(event: Event, settings: String) -> Result<Decision, String> {
        Self::call(&settings, |settings| H::authorize(&event, settings))
    }

    fn reply_target(event: Event, settings: String) -> Result<Option<Target>, String> {
        Self::call(&settings, |settings| H::reply_target(&event, settings))
    }
}

fn settings_error(error: serde_path_to_error::Error<serde_json::Error>) -> String {
    let cause = error.inner().to_string();
    // The operator wrote TOML, so a position in the JSON would only mislead.
    let cause = cause.rsplit_once(" at line ").map_or(&*cause, |cut| cut.0);
    match error.path().iter().len() {
        0 => format!("settings: {cause}"),
        _ => format!("settings.{}: {cause}", error.path()),
    }
}
