//! Writes permission prompts when they are due, and ends those that no one can answer any more.

use crate::clock::{self, Millis};
use crate::config::{Approvals, Config};
use crate::store::{Approval, ApprovalState, Db, Store, Topic};
use crate::text;
use anyhow::Result;
use std::sync::Arc;
use std::time::Duration;

enum Step<'a> {
    Send(&'a Approvals),
    Expire,
    WaitUntil(Millis),
}

fn step<'a>(db: &Db, config: &'a Config, approval: &Approval) -> Step<'a> {
    let Some(rules) = config.approvals.as_ref().filter(|_| db.is_live(approval.session)) else { return Step::Expire };
    let [due, end] = [rules.delay, rules.expires].map(|span| approval.asked_at + clock::millis(span));
    match (clock::now(), &approval.route) {
        (now, _) if now >= end => Step::Expire,
        (now, None) if now >= due => Step::Send(rules),
        (_, None) => Step::WaitUntil(due),
        (_, Some(_)) => Step::WaitUntil(end),
    }
}

pub async fn run(store: Store, config: Arc<Config>) {
    let mut watch = store.watch(Topic::Control);
    loop {
        let pause = advance(&store, &config).await.unwrap_or_else(|error| {
            tracing::error!("permission prompts are held up: {error:#}");
            Duration::from_secs(5)
        });
        watch.changed_or(pause).await;
    }
}

/// Returns how long nothing is due.
async fn advance(store: &Store, config: &Arc<Config>) -> Result<Duration> {
    let soonest = store.read(|db| {
        // A session's end gives no word, so its prompts are looked at every second.
        let wait = |approval| {
            if let Step::WaitUntil(time) = step(db, config, approval) {
                clock::until(time).min(Duration::from_secs(1))
            } else {
                Duration::ZERO
            }
        };
        Ok(db.pending_approvals()?.iter().map(wait).min())
    })?;
    if soonest.is_some_and(|wait| wait.is_zero()) {
        let config = config.clone();
        let write = store.write(move |tx| {
            tx.pending_approvals()?.iter().try_for_each(|approval| match step(tx, &config, approval) {
                Step::Send(rules) => tx.send_prompt(approval.id, &rules.route, rules.target.clone(), compose(approval)),
                Step::Expire => tx.settle(approval, ApprovalState::Expired, None),
                Step::WaitUntil(_) => Ok(()),
            })
        });
        write.await?;
    }
    Ok(soonest.unwrap_or(Duration::from_secs(10)))
}

/// The id comes last, so that no one can answer a preview of which they got only a part.
fn compose(Approval { project, ask, .. }: &Approval) -> String {
    let (tool, id) = (text::line(&ask.tool_name, 200), &ask.request_id);
    format!(
        "Claude asks to use {tool}\nProject: {}\n{}\n\n{}\n\nTo allow {tool}, answer \"yes {id}\". To deny it, \"no {id}\".",
        text::line(project, 500),
        text::line(&ask.description, usize::MAX),
        text::visible(&ask.input_preview),
    )
}
