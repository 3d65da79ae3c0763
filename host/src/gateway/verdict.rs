//! Reading and deciding answers to permission prompts. No handler has a part in it.

use crate::clock;
use crate::config::Approvals;
use crate::json::Json;
use crate::provider::Provider;
use crate::store::{ApprovalState, Attempt, Behavior, Tx};
use anyhow::Result;

const BUTTON_PREFIX: &str = "sluice:";

/// Something in the form of an answer. Whether it counts is up to [`decide`].
#[derive(Clone)]
pub struct Verdict {
    pub request_id: String,
    pub behavior: Behavior,
    pub pressed: bool,
    /// Edited or forwarded.
    pub stale: bool,
    /// The target kind that tells the sender what became of it.
    pub confirm: Option<String>,
}

pub fn button_value(behavior: Behavior, request_id: &str) -> String {
    format!("{BUTTON_PREFIX}{}:{request_id}", behavior.name())
}

/// Five letters, as Claude Code makes them: never `l`.
pub fn is_request_id(text: &str) -> bool {
    text.len() == 5 && text.bytes().all(|byte| byte.is_ascii_lowercase() && byte != b'l')
}

impl Verdict {
    /// Where a provider has no API and names no place, the whole body is the typed text.
    pub fn read(provider: &Provider, json: Json, body: Option<&str>) -> Option<Self> {
        let whole = body.filter(|_| provider.api.is_none() && provider.verdict.is_empty()).and_then(Self::typed);
        whole.or_else(|| {
            provider.verdict.iter().find_map(|place| {
                let pressed = place.button.text(json).and_then(|value| Self::pressed(&value));
                let verdict = pressed.or_else(|| Self::typed(&place.text.text(json)?))?;
                Some(Self { stale: place.stale.hold(json), confirm: place.confirm.clone(), ..verdict })
            })
        })
    }

    fn typed(text: &str) -> Option<Self> {
        let text = Some(text.trim()).filter(|text| text.len() < 64)?.to_ascii_lowercase();
        let (word, id) = text.split_once(char::is_whitespace)?;
        let behavior = match word {
            "y" | "yes" => Behavior::Allow,
            "n" | "no" => Behavior::Deny,
            _ => return None,
        };
        let id = id.trim_start();
        is_request_id(id).then(|| Self { request_id: id.into(), behavior, pressed: false, stale: false, confirm: None })
    }

    /// Any value with our prefix is a press, so that not even a garbled one reaches a handler.
    fn pressed(value: &str) -> Option<Self> {
        let rest = value.strip_prefix(BUTTON_PREFIX)?;
        let (behavior, id) = match rest.split_once(':') {
            Some(("allow", id)) if is_request_id(id) => (Behavior::Allow, id),
            Some(("deny", id)) if is_request_id(id) => (Behavior::Deny, id),
            _ => (Behavior::Deny, "?"),
        };
        Some(Self { request_id: id.into(), behavior, pressed: true, stale: false, confirm: None })
    }
}

/// Settles the prompt if the verdict counts, and otherwise says why it does not.
pub fn decide(
    tx: &Tx,
    approvals: Option<&Approvals>,
    route: &str,
    sender: Option<String>,
    verdict: &Verdict,
) -> Result<Result<(), &'static str>> {
    let approval = tx.approval(&verdict.request_id)?;
    let reason = match (approvals.filter(|approvals| *approvals.route == *route), &approval) {
        (None, _) => "this is not the approvals route",
        (Some(rules), _)
            if !rules.approvers.is_empty() && !sender.as_ref().is_some_and(|id| rules.approvers.contains(id)) =>
        {
            "the sender is not an approver"
        }
        (_, None) => "no prompt has this id",
        _ if verdict.stale => "the message was edited or forwarded",
        (Some(rules), Some(approval)) => match approval.state {
            ApprovalState::Allow | ApprovalState::Deny => "the prompt was already answered",
            ApprovalState::Pending
                if !clock::until(approval.asked_at + clock::millis(rules.expires)).is_zero()
                    && tx.is_live(approval.session) =>
            {
                let state =
                    if verdict.behavior == Behavior::Allow { ApprovalState::Allow } else { ApprovalState::Deny };
                let by = sender.unwrap_or_else(|| format!("a holder of route {route}'s secret"));
                return tx.settle(approval, state, Some(&by)).map(Ok);
            }
            _ => "the prompt has expired",
        },
    };
    // "no sorry" is talk, not an attempt.
    if verdict.pressed || approval.is_some() {
        tx.refuse(
            &Attempt {
                request_id: verdict.request_id.clone(),
                route: route.into(),
                sender,
                behavior: verdict.behavior,
            },
            reason,
        )?;
    }
    Ok(Err(reason))
}
