//! Sends one route's outbox, in order. Progress is on disk before each request, so that whoever
//! comes next knows what may have been posted.

use super::pieces::{Style, pieces};
use super::platform::{Fault, FaultKind, Platform};
use crate::clock::{self, Millis};
use crate::gateway::route::Route;
use crate::gateway::verdict::button_value;
use crate::provider::{Call, Target, TargetKind};
use crate::store::{Action, Behavior, Db, Message, Progress, Store, Topic};
use anyhow::{Context, Result, ensure};
use std::sync::Arc;
use std::time::Duration;
use tokio_util::sync::CancellationToken;

const GIVE_UP_AFTER: Millis = 86_400_000;
const LONGEST_BACKOFF: Duration = Duration::from_secs(60);
/// For calls that can safely be made twice.
const REPEATS: u32 = 3;
/// Room in a prompt's last piece for the line that closes it.
const CLOSING_LINE: usize = 40;

/// A message as the requests that send it.
struct Plan<'a> {
    values: Vec<(String, String)>,
    steps: Vec<(&'a Call, String)>,
}

/// A request under way is finished before `stop` is obeyed.
pub(in crate::gateway) async fn send_all(store: Store, route: Arc<Route>, stop: CancellationToken) {
    let Some(platform) = &route.platform else { return };
    let mut sender = Sender { store: &store, route: &route, platform, stop: &stop, quiet_until: 0, in_doubt: None };
    let mut watch = store.watch(Topic::Outbox);
    while !stop.is_cancelled() {
        let pause = sender.advance().await.unwrap_or_else(|error| {
            tracing::error!(route = &*route.config.name, "the outbox is held up: {error:#}");
            Duration::from_secs(2)
        });
        if !pause.is_zero() {
            stop.run_until_cancelled(watch.changed_or(pause)).await;
        }
    }
}

struct Sender<'a> {
    store: &'a Store,
    route: &'a Route,
    platform: &'a Platform,
    stop: &'a CancellationToken,
    /// A `Retry-After` holds for the route, even where its message is dropped.
    quiet_until: Millis,
    /// The message that is being repeated after a try that may have taken effect.
    in_doubt: Option<i64>,
}

impl<'a> Sender<'a> {
    /// Returns how long there is nothing to do.
    async fn advance(&mut self) -> Result<Duration> {
        let Some(mut message) = self.store.read(|db| db.next_message(&self.route.config.name))? else {
            return Ok(Duration::from_secs(5));
        };
        if self.quiet_until > message.due_at.max(clock::now()) {
            // In the store, the session can tell Claude of it, and the next gateway obeys it too.
            let (id, until) = (message.id, self.quiet_until);
            self.store.write(move |tx| tx.put_off(id, until, "the platform has asked for a pause")).await?;
            return Ok(Duration::ZERO);
        }
        let wait = clock::until(message.due_at);
        if !wait.is_zero() {
            return Ok(wait);
        }
        let fault = if message.state == Progress::Sending {
            Some(Fault {
                kind: FaultKind::Uncertain,
                status: None,
                reason: "the gateway stopped before the platform answered".into(),
            })
        } else {
            match self.store.read(|db| Ok(self.plan(db, &message)))? {
                Ok(plan) => self.follow(&mut message, &plan).await?,
                Err(error) => Some(Fault::refused(error)),
            }
        };
        if let Some(fault) = fault {
            self.record(&mut message, fault);
        }
        // Giving up here would turn a known outcome into an unknown one.
        while let Err(error) = self.save(&message).await {
            ensure!(!self.stop.is_cancelled(), error);
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
        Ok(Duration::ZERO)
    }

    async fn save(&self, message: &Message) -> Result<()> {
        let message = Message { text: String::new(), ..message.clone() };
        self.store.write(move |tx| tx.save_progress(&message)).await
    }

    async fn follow(&self, message: &mut Message, plan: &Plan<'_>) -> Result<Option<Fault>> {
        for (call, text) in plan.steps.iter().skip(message.posted.len()) {
            let values: Vec<_> =
                plan.values.iter().map(|(name, value)| (&**name, &**value)).chain([("text", &**text)]).collect();
            let request = match self.platform.prepare(call, &values, self.route.config.limits.api_time.0).await {
                Ok(request) => request,
                Err(fault) => return Ok(Some(fault)),
            };
            message.state = Progress::Sending;
            if self.stop.is_cancelled() || self.save(message).await.is_err() {
                message.state = Progress::Queued;
                return Ok(None);
            }
            let body = match self.platform.send(request).await {
                Ok(body) => body,
                Err(fault) if plan.steps.len() == 1 => return Ok(Some(fault)),
                Err(fault) => {
                    let sent = message.posted.len();
                    let reason = format!(
                        "{} (on piece {} of {}; {sent} sent before it, none after)",
                        fault.reason,
                        sent + 1,
                        plan.steps.len()
                    );
                    return Ok(Some(Fault { reason, ..fault }));
                }
            };
            let id = crate::json::Document::parse(&body)
                .ok()
                .and_then(|json| Some(call.id.as_ref()?.text(json.root())?.into_owned()));
            message.posted.push(id.unwrap_or_default());
            message.attempts = 0;
        }
        (message.state, message.reason) = (Progress::Sent, None);
        Ok(None)
    }

    fn record(&mut self, message: &mut Message, fault: Fault) {
        message.attempts += 1;
        let backoff = Duration::from_millis(500 << message.attempts.min(10)).min(LONGEST_BACKOFF);
        let repeatable =
            matches!(message.action, Action::Edit | Action::React | Action::Close) && message.attempts < REPEATS;
        if let FaultKind::Later(Some(asked)) = fault.kind {
            self.quiet_until = clock::now() + clock::millis(asked) + 1;
        }
        message.due_at = if let FaultKind::Later(Some(_)) = fault.kind {
            self.quiet_until
        } else {
            clock::now() + clock::millis(backoff)
        };
        message.state = match fault.kind {
            _ if message.action == Action::Typing => Progress::Failed,
            FaultKind::Later(_) if message.due_at < message.created_at + GIVE_UP_AFTER => Progress::Queued,
            FaultKind::Uncertain if repeatable => Progress::Queued,
            FaultKind::Uncertain => Progress::Unknown,
            // A repeat may be refused because the first try worked.
            _ if self.in_doubt == Some(message.id) => Progress::Unknown,
            _ => Progress::Failed,
        };
        if fault.kind == FaultKind::Uncertain {
            self.in_doubt = Some(message.id);
        }
        tracing::warn!(
            route = &*self.route.config.name,
            "{} {} is {}: {}",
            message.action.name(),
            message.id,
            message.state.name(),
            fault.reason
        );
        message.reason = Some(fault.reason);
    }

    fn plan(&self, db: &Db, message: &Message) -> Result<Plan<'a>> {
        let api = self.platform.api();
        let Target { kind, params } = message.target.as_ref().context("it has no target")?;
        let kind = self.kind(db, message, kind)?;
        let mut values = params.clone();
        values.extend(message.message_id.clone().map(|id| ("message_id".into(), id)));
        let needs = |call: &'a Option<Call>| {
            call.as_ref().with_context(|| format!("this chat has no way to {}", message.action.name()))
        };
        let prompt_rules = api.prompt_text.as_ref().unwrap_or(&api.text);
        let prompt_pieces = |text| pieces(text, prompt_rules, Style::Verbatim { spare: CLOSING_LINE });

        let steps = match message.action {
            Action::Reply | Action::Note => {
                let mut steps: Vec<_> = pieces(&message.text, &api.text, Style::Markdown)
                    .into_iter()
                    .map(|piece| (&kind.post, piece))
                    .collect();
                if let (Some(first), Some(step), Some(chat)) = (&kind.first, steps.first_mut(), message.chat)
                    && db.replies(chat)?.iter().all(|reply| reply.posted.is_empty() && reply.state != Progress::Unknown)
                {
                    step.0 = first;
                }
                steps
            }
            Action::Edit => {
                let pieces: Result<[_; 1], _> = pieces(&message.text, &api.text, Style::Markdown).try_into();
                let [piece] = pieces
                    .ok()
                    .with_context(|| format!("an edit must fit in one message of {} characters", api.text.limit))?;
                vec![(needs(&kind.edit)?, piece)]
            }
            Action::React => {
                let emoji = message.text.trim().trim_matches(':');
                values.push((
                    "emoji".into(),
                    api.emoji.get(&emoji.replace('\u{fe0f}', "")).map_or(emoji, String::as_str).into(),
                ));
                vec![(needs(&kind.react)?, String::new())]
            }
            Action::Typing => vec![(needs(&kind.typing)?, String::new())],
            Action::Prompt => {
                let id = db.request_id(message.approval.unwrap_or_default())?.context("its approval is gone")?;
                values.extend(
                    [Behavior::Allow, Behavior::Deny]
                        .map(|behavior| (behavior.name().into(), button_value(behavior, &id))),
                );
                let mut pieces = prompt_pieces(&message.text);
                let last = pieces.pop().zip(Some(needs(&kind.prompt)?)).map(|(piece, call)| (call, piece));
                pieces
                    .into_iter()
                    .map(|piece| (kind.preview.as_ref().unwrap_or(&kind.post), piece))
                    .chain(last)
                    .collect()
            }
            Action::Close => {
                // A prompt that never got its buttons has none to lose.
                let prompt =
                    db.prompt(message.approval.unwrap_or_default())?.filter(|prompt| prompt.state == Progress::Sent);
                let Some(prompt) = prompt else { return Ok(Plan { values, steps: Vec::new() }) };
                values.extend(prompt.posted.last().map(|id| ("message_id".into(), id.clone())));
                let last = prompt_pieces(&prompt.text).pop().unwrap_or_default();
                vec![(needs(&kind.close)?, format!("{last}\n\n{}", message.text))]
            }
        };
        Ok(Plan { values, steps })
    }

    /// The target's kind, or the one that follows it once it has expired.
    fn kind(&self, db: &Db, message: &Message, name: &str) -> Result<&'a TargetKind> {
        let kinds = &self.route.config.provider.targets;
        let kind = kinds.get(name).with_context(|| format!("the route's provider has no target `{name}`"))?;
        let began = message
            .chat
            .map(|chat| db.chat(chat))
            .transpose()?
            .flatten()
            .map_or(message.created_at, |chat| chat.created_at);
        let expired = kind.expires.as_ref().filter(|expiry| clock::now() >= began + clock::millis(expiry.after.0));
        Ok(expired.map_or(kind, |expiry| &kinds[&expiry.then]))
    }
}
