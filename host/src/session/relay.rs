//! Passes on what the gateway has learnt for this session: verdicts, and the fate of queued messages.

use super::notices::Notice;
use super::{Session, protocol, replies};
use crate::store::{Progress, Scope, Topic};
use anyhow::Result;
use std::sync::Arc;

pub async fn run(session: Arc<Session>) {
    let (mut control, mut outbox) = (session.store.watch(Topic::Control), session.store.watch(Topic::Outbox));
    loop {
        if let Err(error) = verdicts(&session).await.and(late_failures(&session).await) {
            tracing::error!("{error:#}");
        }
        tokio::select! {
            () = control.changed() => {}
            () = outbox.changed() => {}
        }
    }
}

async fn verdicts(session: &Session) -> Result<()> {
    let id = session.id;
    if !session.store.read(|db| db.verdicts_for(id))?.is_empty() {
        let mut out = Vec::new();
        for (request_id, behavior) in session.store.write(move |tx| tx.take_verdicts(id)).await? {
            protocol::verdict(&mut out, &request_id, behavior);
        }
        session.outlet.send(&out);
    }
    Ok(())
}

async fn late_failures(session: &Session) -> Result<()> {
    let awaited = session.awaited.lock().clone();
    for id in awaited {
        let message = session.store.read(|db| db.message(id))?;
        match message {
            Some(message) if !message.state.is_final() => continue,
            Some(message) if message.state != Progress::Sent => {
                let chat_id = session.store.keys().chat_id(message.chat.unwrap_or_default());
                let notice = |_| Notice::undelivered(&message.route, &chat_id, &replies::describe(session, &message));
                session.notify(Scope::empty(session.id), notice).await?;
            }
            _ => {}
        }
        session.awaited.lock().retain(|&other| other != id);
    }
    Ok(())
}
