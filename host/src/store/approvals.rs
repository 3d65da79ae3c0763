//! Permission prompts, their verdicts, and the attempts that were refused. None is ever pruned.

use super::{Action, Db, NewMessage, Topic, Tx, named_enum};
use crate::clock::{self, Millis};
use crate::provider::Target;
use anyhow::Result;
use rusqlite::{Row, params};
use serde::Deserialize;

/// So that strangers cannot fill the disk with refused attempts.
const REFUSALS_AN_HOUR: i64 = 200;

named_enum!(Behavior {
    Allow = "allow",
    Deny = "deny",
});

named_enum!(ApprovalState {
    Pending = "pending",
    Allow = "allow",
    Deny = "deny",
    Expired = "expired",
    /// Another session was waiting on the same id, so an answer could not be told apart.
    Clashed = "clashed",
});

/// Claude Code's permission request.
#[derive(Clone, Deserialize)]
pub struct Ask {
    pub request_id: String,
    pub tool_name: String,
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    pub input_preview: String,
}

pub struct Approval {
    pub id: i64,
    pub session: i64,
    pub asked_at: Millis,
    pub project: String,
    pub ask: Ask,
    pub state: ApprovalState,
    /// Set once the prompt is in the outbox.
    pub route: Option<String>,
    pub decided_at: Option<Millis>,
    pub decided_by: Option<String>,
}

/// An answer to a prompt, from anyone.
pub struct Attempt {
    pub request_id: String,
    pub route: String,
    pub sender: Option<String>,
    pub behavior: Behavior,
}

pub struct Refusal {
    pub at: Millis,
    pub attempt: Attempt,
    pub reason: String,
}

macro_rules! select_approvals {
    ($rest:literal) => {
        concat!(
            "SELECT id, session, asked_at, project, request_id, tool, description, preview, state, route,
             decided_at, decided_by FROM approvals ",
            $rest
        )
    };
}

impl Approval {
    fn read(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            id: row.get(0)?,
            session: row.get(1)?,
            asked_at: row.get(2)?,
            project: row.get(3)?,
            ask: Ask {
                request_id: row.get(4)?,
                tool_name: row.get(5)?,
                description: row.get(6)?,
                input_preview: row.get(7)?,
            },
            state: row.get(8)?,
            route: row.get(9)?,
            decided_at: row.get(10)?,
            decided_by: row.get(11)?,
        })
    }
}

impl Db<'_> {
    pub fn pending_approvals(&self) -> Result<Vec<Approval>> {
        self.all(select_approvals!("WHERE state = 'pending' ORDER BY id"), [], Approval::read)
    }

    /// The pending prompt with this id, or else the last that had it.
    pub fn approval(&self, request_id: &str) -> Result<Option<Approval>> {
        self.one(
            select_approvals!("WHERE request_id = ? ORDER BY state = 'pending' DESC, id DESC"),
            [request_id],
            Approval::read,
        )
    }

    pub fn request_id(&self, approval: i64) -> Result<Option<String>> {
        self.value("SELECT request_id FROM approvals WHERE id = ?", [approval])
    }

    pub fn recent_approvals(&self, count: i64) -> Result<Vec<Approval>> {
        self.all(select_approvals!("ORDER BY id DESC LIMIT ?"), [count], Approval::read)
    }

    pub fn recent_refusals(&self, count: i64) -> Result<Vec<Refusal>> {
        self.all(
            "SELECT at, request_id, route, sender, behavior, reason FROM refused_verdicts ORDER BY id DESC LIMIT ?",
            [count],
            |row| {
                let attempt =
                    Attempt { request_id: row.get(1)?, route: row.get(2)?, sender: row.get(3)?, behavior: row.get(4)? };
                Ok(Refusal { at: row.get(0)?, attempt, reason: row.get(5)? })
            },
        )
    }

    pub fn verdicts_for(&self, session: i64) -> Result<Vec<(String, Behavior)>> {
        let sql =
            "SELECT request_id, state FROM approvals WHERE session = ? AND state IN ('allow', 'deny') AND relayed = 0";
        self.all(sql, [session], |row| row.try_into())
    }
}

impl Tx<'_> {
    pub fn ask(&self, session: i64, project: &str, ask: &Ask) -> Result<()> {
        self.touch(Topic::Control);
        let mut state = ApprovalState::Pending;
        if let Some(earlier) = self.approval(&ask.request_id)?.filter(|earlier| earlier.state == ApprovalState::Pending)
        {
            if earlier.session != session && self.is_live(earlier.session) {
                state = ApprovalState::Clashed;
            } else {
                self.settle(&earlier, ApprovalState::Expired, None)?;
            }
        }
        let sql = "INSERT INTO approvals (request_id, session, asked_at, project, tool, description, preview, state) VALUES (?, ?, ?, ?, ?, ?, ?, ?)";
        self.run(
            sql,
            params![
                ask.request_id,
                session,
                clock::now(),
                project,
                ask.tool_name,
                ask.description,
                ask.input_preview,
                state
            ],
        )
        .map(drop)
    }

    pub fn send_prompt(&self, approval: i64, route: &str, target: Option<Target>, text: String) -> Result<()> {
        self.run("UPDATE approvals SET route = ? WHERE id = ?", params![route, approval])?;
        self.enqueue(&NewMessage { approval: Some(approval), ..NewMessage::new(route, target, Action::Prompt, text) })
            .map(drop)
    }

    /// Ends a pending prompt, and has its buttons taken off.
    pub fn settle(&self, approval: &Approval, state: ApprovalState, by: Option<&str>) -> Result<()> {
        self.touch(Topic::Control);
        let sql = "UPDATE approvals SET state = ?, decided_at = ?, decided_by = ? WHERE id = ?";
        self.run(sql, params![state, clock::now(), by, approval.id])?;
        let sql = "UPDATE outbox SET state = 'failed', reason = 'the prompt ended first' WHERE approval = ? AND state = 'queued'";
        self.run(sql, [approval.id])?;
        if let (Some(route), Some(prompt)) = (&approval.route, self.prompt(approval.id)?) {
            let id = &approval.ask.request_id;
            // The terminal may have answered first, and no one tells us: so "sent", not "approved".
            let text = match state {
                ApprovalState::Allow | ApprovalState::Deny => format!("Sent: {} {id}.", state.name()),
                _ => format!("Expired: {id}."),
            };
            self.enqueue(&NewMessage {
                approval: Some(approval.id),
                ..NewMessage::new(route, prompt.target, Action::Close, text)
            })?;
        }
        Ok(())
    }

    pub fn refuse(&self, attempt: &Attempt, reason: &str) -> Result<()> {
        let Attempt { request_id, route, sender, behavior } = attempt;
        let sql = "INSERT INTO refused_verdicts (at, request_id, route, sender, behavior, reason) SELECT ?1, ?2, ?3, ?4, ?5, ?6
                   WHERE (SELECT count(*) FROM refused_verdicts WHERE route = ?3 AND at > ?1 - 3600000) < ?7";
        self.run(sql, params![clock::now(), request_id, route, sender, behavior, reason, REFUSALS_AN_HOUR]).map(drop)
    }

    /// Each verdict is handed out once.
    pub fn take_verdicts(&self, session: i64) -> Result<Vec<(String, Behavior)>> {
        let verdicts = self.verdicts_for(session)?;
        self.run(
            "UPDATE approvals SET relayed = 1 WHERE session = ? AND state IN ('allow', 'deny') AND relayed = 0",
            [session],
        )?;
        Ok(verdicts)
    }
}
