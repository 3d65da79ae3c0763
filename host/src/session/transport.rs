//! MCP on stdio. rmcp's own transport writes concurrent messages out of order, and cannot stop
//! reading at shutdown.

use super::protocol;
use crate::json::{Document, Json};
use crate::outlet::Outlet;
use rmcp::RoleServer;
use rmcp::model::{ClientJsonRpcMessage, ErrorCode, ServerJsonRpcMessage};
use serde_json::{Value, json};
use std::io::{self, BufRead, Read};
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;

const MAX_LINE: u64 = 16 << 20;
const MAX_DEPTH: usize = 32;

pub struct Stdio {
    incoming: mpsc::Receiver<ClientJsonRpcMessage>,
    outlet: Outlet,
    unanswered: watch::Sender<usize>,
}

impl Stdio {
    /// Cancels `ended` at the end of input.
    pub fn start(outlet: Outlet, unanswered: watch::Sender<usize>, ended: CancellationToken) -> Self {
        let (messages, incoming) = mpsc::channel(64);
        let transport = Self { incoming, outlet: outlet.clone(), unanswered: unanswered.clone() };
        std::thread::spawn(move || {
            let mut stdin = io::stdin().lock();
            loop {
                let mut line = Vec::new();
                let message = match (&mut stdin).take(MAX_LINE).read_until(b'\n', &mut line) {
                    Ok(0) | Err(_) => return ended.cancel(),
                    Ok(read) if read as u64 == MAX_LINE && !line.ends_with(b"\n") => {
                        let _ = stdin.skip_until(b'\n');
                        Err(error(Value::Null, ErrorCode::INVALID_REQUEST, "the line is longer than 16 MiB"))
                    }
                    Ok(_) => parse(&encoding_rs::UTF_8.decode_with_bom_removal(&line).0),
                };
                match message {
                    Ok(Some(message)) => {
                        unanswered.send_modify(|count| {
                            *count += usize::from(matches!(message, ClientJsonRpcMessage::Request(_)))
                        });
                        let _ = messages.blocking_send(message);
                    }
                    Ok(None) => {}
                    Err(answer) => send(&outlet, &answer),
                }
            }
        });
        transport
    }
}

fn send(outlet: &Outlet, message: &impl serde::Serialize) {
    let mut line = Vec::new();
    protocol::write_line(&mut line, message);
    outlet.send(&line);
}

fn error(id: Value, code: ErrorCode, message: &str) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": message } })
}

/// A message for the server, nothing, or the error to answer with.
fn parse(line: &str) -> Result<Option<ClientJsonRpcMessage>, Value> {
    if line.trim().is_empty() {
        return Ok(None);
    }
    let unreadable = |why: &dyn std::fmt::Display| {
        tracing::warn!("a line of input is not JSON: {why}");
        error(Value::Null, ErrorCode::PARSE_ERROR, &format!("the line is not JSON: {why}"))
    };
    serde_json::from_str::<serde::de::IgnoredAny>(line).map_err(|why| unreadable(&why))?;
    let json = Document::parse(line).map_err(|why| unreadable(&why))?;
    let id = to_value(json.at("/id"), 1).unwrap_or_default();
    let invalid = |why: &str| error(id.clone(), ErrorCode::INVALID_REQUEST, why);
    match json.at("/method").text().as_deref() {
        Some(protocol::PROBE) if !id.is_null() => {
            return Err(error(id, ErrorCode::METHOD_NOT_FOUND, "Method not found"));
        }
        // We ask nothing, so no answer is awaited.
        None if json.at("/result").exists() || json.at("/error").exists() => return Ok(None),
        _ => {}
    }
    let value = to_value(json.root(), MAX_DEPTH).ok_or_else(|| invalid("the message is nested more than 32 deep"))?;
    match serde_json::from_value(value) {
        Ok(message @ ClientJsonRpcMessage::Request(_)) => Ok(Some(message)),
        Ok(message @ ClientJsonRpcMessage::Notification(_)) if id.is_null() => Ok(Some(message)),
        _ => Err(invalid("this is not a valid MCP request or notification")),
    }
}

/// By our own reader, since a JavaScript client that cuts a string can leave half a surrogate pair
/// in it, which serde_json refuses.
fn to_value(json: Json, depth: usize) -> Option<Value> {
    let inner = |json| to_value(json, depth.checked_sub(1)?);
    match json.raw().as_bytes().first() {
        Some(b'{') => json.entries().map(|(key, value)| Some((key, inner(value)?))).collect(),
        Some(b'[') => json.items().map(inner).collect(),
        Some(b'"') => json.text().map(Into::into),
        _ => Some(json.raw().parse().unwrap_or_default()),
    }
}

impl rmcp::transport::Transport<RoleServer> for Stdio {
    type Error = io::Error;

    /// Enqueues at once, which keeps the order.
    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        send(&self.outlet, &message);
        self.unanswered.send_modify(|count| *count = count.saturating_sub(1));
        std::future::ready(Ok(()))
    }

    /// Never ends: the session decides when to exit, since rmcp would drain for seconds.
    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        match self.incoming.recv().await {
            None => std::future::pending().await,
            message => message,
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
