//! What happens to a request once it has passed the gate, or was fetched by polling.

use super::route::{Route, Routes};
use super::{Gateway, Payload, Refusal, verdict};
use crate::provider::{Answer, Target};
use crate::store::{Action, NewMessage, Pairing, Seen, State, Stored};
use serde_json::Value;

pub struct Outcome {
    pub event: Option<i64>,
    /// The provider's own answer, in place of `ok`.
    pub answer: Option<Value>,
}

/// `Ok` means that the outcome is on disk.
pub async fn receive(
    gateway: &Gateway,
    routes: &Routes,
    route: &Route,
    mut payload: Payload,
) -> Result<Outcome, Refusal> {
    let name = &route.config.name;
    let answer = payload.facts.answer.map(|index| &route.config.provider.answer[index]);

    if let Some(handshake) = payload.facts.handshake.take() {
        gateway.tally.count(name, "handshake");
        return Ok(Outcome { event: None, answer: Some(handshake) });
    }

    // Before the route's queue and quota, so that a flood cannot keep a verdict out.
    if let Some(note) = take_verdict(gateway, routes, route, &mut payload).await? {
        return Ok(Outcome { event: None, answer: fill(answer, false, &note) });
    }

    if let Some(platform) = route.platform.as_ref().filter(|_| payload.facts.needs_identity) {
        platform.introduce(&mut payload).await?;
    }
    let pairing = payload.facts.pairing.take().zip(payload.facts.sender.clone());

    // Access rules, the sandbox and the store, on the route's own threads.
    let (id, state, repliable) = match route.workers.run(payload).await? {
        Stored::Event { id, state, repliable } => (id, state, repliable),
        Stored::OverQuota => return Err(Refusal::OverQuota),
        Stored::Duplicate => {
            gateway.tally.duplicate(name);
            return Ok(Outcome { event: None, answer: fill(answer, false, "Already received.") });
        }
    };
    gateway.tally.count(name, state.name());

    let offer = match pairing.filter(|_| state == State::Denied) {
        Some((target, sender)) => offer_pairing(gateway, route, sender, target, answer).await?,
        None => None,
    };
    let note = offer.as_deref().unwrap_or(if state == State::Queued { "Delivered." } else { "Not delivered." });
    Ok(Outcome { event: Some(id), answer: fill(answer, repliable, note) })
}

fn fill(answer: Option<&Answer>, awaiting: bool, note: &str) -> Option<Value> {
    let answer = answer?;
    answer.awaiting.as_ref().filter(|_| awaiting).unwrap_or(&answer.otherwise).fill(&|_| Some(note.into())).ok()
}

/// A note for the sender if the request ends here; `None` if it is ordinary text, which the
/// payload is from then on.
pub async fn take_verdict(
    gateway: &Gateway,
    routes: &Routes,
    route: &Route,
    payload: &mut Payload,
) -> Result<Option<String>, Refusal> {
    let Some(verdict) = payload.facts.verdict.take().filter(|_| !payload.facts.is_echo) else { return Ok(None) };
    let (config, name, facts) = (routes.config.clone(), route.config.name.clone(), &payload.facts);
    let confirm = verdict.confirm.as_ref().and_then(|kind| facts.bound(kind)).cloned();
    let sender = facts.sender.clone();
    let key = payload.seen(&route.config, gateway.store.keys()).and_then(Seen::replay_key);
    let decided = gateway.store.write(move |tx| {
        if let Some(key) = key
            && tx.has_seen(key)?
        {
            return Ok(Some("Already received.".into()));
        }
        let note = match verdict::decide(tx, config.approvals.as_ref(), &name, sender, &verdict)? {
            Ok(()) => format!("Sent: {} {}.", verdict.behavior.name(), verdict.request_id),
            Err(reason) if verdict.pressed => format!("Not counted: {reason}."),
            Err(_) => return Ok(None),
        };
        key.map(|key| tx.take_replay_key(key)).transpose()?;
        if confirm.is_some() {
            tx.enqueue(&NewMessage::new(&name, confirm, Action::Note, note.clone()))?;
        }
        Ok(Some(note))
    });
    let note = decided.await.map_err(|error| Refusal::store(&error))?;
    Ok(note.inspect(|_| gateway.tally.count(&route.config.name, "verdict")))
}

/// Gives a stranger a code, in the HTTP answer where that can carry text, and else in a message.
async fn offer_pairing(
    gateway: &Gateway,
    route: &Route,
    sender: String,
    target: Target,
    answer: Option<&Answer>,
) -> Result<Option<String>, Refusal> {
    let in_answer = answer.is_some_and(|answer| !answer.otherwise.holes().is_empty());
    let config = route.config.clone();
    let offered = gateway.store.write(move |tx| {
        if config.allow.contains(&sender) || tx.senders(&config.name)?.contains(&sender) {
            return Ok(None);
        }
        let pairing = Pairing { route: config.name.to_string(), sender, target };
        let Some(code) = tx.pairing_code(&pairing)? else { return Ok(None) };
        let note = format!("To pair, run this within an hour on the machine where sluice runs:\n\nsluice pair {code}");
        if !in_answer {
            tx.enqueue(&NewMessage::new(&config.name, Some(pairing.target), Action::Note, note.clone()))?;
        }
        Ok(Some(note))
    });
    offered.await.map_err(|error| Refusal::store(&error))
}
