//! Runs a handler natively, with the calls that the host would make.

use std::fmt;

use crate::bindings::exports::sluice::channel::handler::Guest;
use crate::{Decision, Event, Exported, Handler, Outcome, Request, Target};

/// All that a handler said about one request. Its `Display` suits a snapshot.
#[derive(Debug)]
pub enum Report {
    Ignored(String),
    Events(Vec<Judged>),
}

#[derive(Debug)]
pub struct Judged {
    pub event: Event,
    pub decision: Decision,
    pub target: Option<Target>,
}

/// Calls `transform`, then `authorize` for each event, then `reply_target` for each that is not
/// denied. `settings` is JSON text: `{}` for none.
pub fn run<H: Handler>(request: Request, settings: &str) -> Result<Report, String> {
    let events = match Exported::<H>::transform_event(request, settings.into())? {
        Outcome::Ignored(reason) => return Ok(Report::Ignored(reason)),
        Outcome::Events(events) => events,
    };
    let mut judged = Vec::new();
    for event in events {
        let decision = Exported::<H>::authorize(event.clone(), settings.into())?;
        let target = match decision {
            Decision::Deny(_) => None,
            _ if H::ONE_CALL => event.target(),
            _ => Exported::<H>::reply_target(event.clone(), settings.into())?,
        };
        judged.push(Judged { event, decision, target });
    }
    Ok(Report::Events(judged))
}

impl Report {
    /// The events that the handler did not deny.
    pub fn delivered(&self) -> Vec<&Judged> {
        let Self::Events(events) = self else {
            return Vec::new();
        };
        let passes = |judged: &&Judged| !matches!(judged.decision, Decision::Deny(_));
        events.iter().filter(passes).collect()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Ignored(reason) => writeln!(f, "ignored: {reason}"),
            Self::Events(events) => events.iter().try_for_each(|judged| judged.fmt(f)),
        }
    }
}

impl fmt::Display for Judged {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let event = &self.event;
        match &self.decision {
            Decision::Deny(reason) => return writeln!(f, "denied: {reason}"),
            Decision::IfListed => writeln!(f, "if listed")?,
            Decision::Allow => {}
        }
        write!(f, "<channel")?;
        for (name, value) in &event.meta {
            write!(f, " {name}={value:?}")?;
        }
        writeln!(f, ">\n{}\n</channel>", event.content)?;

        let sender = event.sender.as_ref().map(|sender| match &sender.name {
            Some(name) => format!("{} ({name})", sender.id),
            None => sender.id.clone(),
        });
        let target = self.target.as_ref().map(|target| {
            let params = target.params.iter();
            params.fold(target.kind.clone(), |text, (name, value)| format!("{text} {name}={value}"))
        });
        for (label, value) in [
            ("sender", &sender),
            ("message", &event.message_id),
            ("dedupe", &event.dedupe_key),
            ("topic", &event.topic),
            ("reply", &target),
        ] {
            if let Some(value) = value {
                writeln!(f, "{label}: {value}")?;
            }
        }
        Ok(())
    }
}
