//! The tools `reply`, `react` and `edit_message`: into the outbox, and the truth about what came of it.

use super::Session;
use super::tools::{Answer, quote};
use crate::clock;
use crate::store::{Action, Chat, Db, Lock, Message, NewMessage, Progress, State, Topic};
use crate::text;
use anyhow::{Context, Result, bail, ensure};
use std::time::{Duration, Instant};

const MAX_TEXT_BYTES: usize = 1 << 20;
const MAX_EMOJI_BYTES: usize = 64;
/// Longer than one call to a platform takes by default, so that a time-out is told in the result.
const PATIENCE: Duration = Duration::from_secs(20);
/// A retry that is further off than this is not waited for.
const SHORT_WAIT: Duration = Duration::from_secs(3);

pub async fn send(
    session: &Session,
    action: Action,
    chat_id: &str,
    message_id: Option<String>,
    text: String,
) -> Result<Answer> {
    let limit = if action == Action::React { MAX_EMOJI_BYTES } else { MAX_TEXT_BYTES };
    ensure!(!text.trim().is_empty(), "failed: there is nothing to send");
    ensure!(text.len() <= limit, "failed: the text is longer than {limit} bytes");

    let (chat, answered, heard) = session.store.read(|db| {
        let chat = find_chat(session, db, chat_id)?;
        let chat = chat
            .with_context(|| format!("unknown chat_id `{}`: use the chat_id attribute of an event", quote(chat_id)))?;
        message_id.iter().try_for_each(|id| check_message(db, &chat, action, id))?;
        // What Claude has not been shown is not answered by this.
        let (mut answered, mut heard) = (Vec::new(), false);
        db.visit_chat(chat.id, &State::UNACKNOWLEDGED, |event| {
            let pushed = session.knows_only_by_push(&event);
            heard |= pushed;
            if action == Action::Reply && (pushed || event.room.is_none() || session.shown.lock().contains(&event.id)) {
                answered.push(event.id);
            }
            true
        })?;
        Ok((chat, answered, heard))
    })?;

    let local = chat.target.is_none();
    let message =
        NewMessage { chat: Some(chat.id), message_id, ..NewMessage::new(&chat.route, chat.target, action, text) };
    let enqueued = session.store.write(move |tx| tx.enqueue(&message));
    if local {
        // Nothing can fail after the commit, so both changes can share one.
        let (enqueued, _) = tokio::join!(enqueued, session.acknowledge(answered, heard));
        return enqueued.map(|_| Answer::new("sent".into())).context("failed");
    }
    let message = outcome(session, enqueued.await.context("failed")?).await?;
    let answered = if message.state == Progress::Failed { Vec::new() } else { answered };
    if let Err(error) = session.acknowledge(answered, heard).await {
        tracing::error!("{error:#}");
    }
    if !message.state.is_final() {
        session.awaited.lock().push(message.id);
    }
    match message.state {
        Progress::Failed | Progress::Unknown => bail!(describe(session, &message)),
        _ => Ok(Answer::new(describe(session, &message))),
    }
}

/// Claude can write only where an event that this session takes came from.
fn find_chat(session: &Session, db: &Db, chat_id: &str) -> Result<Option<Chat>> {
    let Some(id) = db.keys().parse_chat_id(chat_id) else { return Ok(None) };
    let mut ours = false;
    db.visit_chat(id, &State::DELIVERED, |event| {
        ours = session.filter.takes(&event);
        !ours
    })?;
    Ok(db.chat(id)?.filter(|_| ours))
}

fn check_message(db: &Db, chat: &Chat, action: Action, id: &str) -> Result<()> {
    ensure!(chat.target.is_some(), "failed: this chat has no way to {}", action.name());
    let mut known =
        !id.is_empty() && db.replies(chat.id)?.iter().any(|reply| reply.posted.iter().any(|posted| posted == id));
    ensure!(known || action == Action::React, "failed: only a message that reply posted in this chat can be edited");
    db.visit_chat(chat.id, &State::DELIVERED, |event| {
        known |= event.meta.get("message_id") == Some(id);
        !known
    })?;
    ensure!(known, "failed: this chat has no message `{}`", quote(id));
    Ok(())
}

/// Waits for as long as an outcome is near.
async fn outcome(session: &Session, id: i64) -> Result<Message> {
    let started = Instant::now();
    let mut watch = session.store.watch(Topic::Outbox);
    loop {
        let (message, first_in_line) = session.store.read(|db| {
            let message = db.message(id)?.context("the message is gone")?;
            let first_in_line = db.next_message(&message.route)?;
            Ok((message, first_in_line))
        })?;
        let put_off = first_in_line
            .is_some_and(|first| first.state == Progress::Queued && clock::until(first.due_at) > SHORT_WAIT);
        let no_gateway = started.elapsed() > Duration::from_secs(1) && !session.store.presence().is_held(Lock::Gateway);
        if message.state.is_final() || put_off || no_gateway || started.elapsed() > PATIENCE {
            return Ok(message);
        }
        watch.changed_or(Duration::from_millis(500)).await;
    }
}

pub fn describe(session: &Session, message: &Message) -> String {
    let reason = message.reason.as_deref();
    let ids: Vec<_> = message.posted.iter().filter(|id| !id.is_empty()).map(String::as_str).collect();
    let ids =
        if ids.is_empty() { String::new() } else { format!(" (message_id: {})", text::line(&ids.join(", "), 2000)) };
    match message.state {
        Progress::Sent if message.posted.len() > 1 => format!("sent in {} pieces{ids}", message.posted.len()),
        Progress::Sent => format!("sent{ids}"),
        Progress::Failed => format!("failed: {}{ids}", reason.unwrap_or_default()),
        Progress::Unknown => {
            format!("unknown: {}{ids}. It may have been posted, so it is not sent again.", reason.unwrap_or_default())
        }
        Progress::Queued | Progress::Sending => {
            let running = session.store.presence().is_held(Lock::Gateway);
            let reason = reason.unwrap_or(if running { "it waits for its turn" } else { "no gateway is running" });
            format!("queued: {reason}. It will be sent, and you will be told if that fails.")
        }
    }
}
