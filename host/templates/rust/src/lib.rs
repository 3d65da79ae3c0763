//! Tells Claude about failed deploys.

use serde::Deserialize;
use sluice_guest::{Decision, Event, Handler, Outcome, Request, Result, Target};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    /// A service whose deploys are not delivered.
    mute: Option<String>,
}

struct Deploys;

impl Handler for Deploys {
    type Settings = Settings;

    fn transform(request: Request, _: &Settings) -> Result<Outcome> {
        let deploy = request.json()?;
        let service = deploy.at("/service").str();
        if service.is_empty() {
            return Err("the body names no service".into());
        }
        if !deploy.at("/status").is("failed") {
            return Ok(Outcome::ignored("the deploy did not fail"));
        }
        let message = deploy.at("/message").str();
        let event = Event::new(format!("Deploy of {service} failed: {message}"))
            .meta("service", &*service)
            .topic(&*service)
            .reply_to(Target::new("http").param("conversation", &*service));
        Ok(event.into())
    }

    fn authorize(event: &Event, settings: &Settings) -> Result<Decision> {
        if event.topic == settings.mute {
            return Ok(Decision::Deny("the service is muted".into()));
        }
        Ok(Decision::Allow)
    }
}

sluice_guest::export!(Deploys);

#[cfg(test)]
mod tests {
    use super::*;
    use sluice_guest::testing::run;

    #[test]
    fn a_muted_service_is_not_delivered() {
        let delivered = |settings| {
            let request = Request::post(include_str!("../samples/failed.json"));
            run::<Deploys>(request, settings).unwrap().delivered().len()
        };
        assert_eq!(delivered(r#"{"mute": "web"}"#), 1);
        assert_eq!(delivered(r#"{"mute": "api"}"#), 0);
    }
}
