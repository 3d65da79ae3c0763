use super::{PATIENCE, Process};
use serde_json::{Value, json};
use std::collections::{BTreeMap, VecDeque};
use std::io::{BufRead, BufReader, Write};
use std::process::Command;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

/// A stand-in for Claude Code.
pub struct Client {
    pub process: Process,
    lines: Receiver<String>,
    /// What came while an answer was awaited.
    held: VecDeque<Value>,
    next_id: u64,
    /// The result of `initialize`.
    pub server: Value,
}

/// Parsing one proves that every value of meta is a string.
#[derive(Clone, Debug, serde::Deserialize)]
pub struct Push {
    pub content: String,
    pub meta: BTreeMap<String, String>,
}

impl std::ops::Index<&str> for Push {
    type Output = str;

    #[track_caller]
    fn index(&self, key: &str) -> &str {
        self.meta.get(key).unwrap_or_else(|| panic!("no {key} in {self:?}"))
    }
}

impl Client {
    /// Before the handshake.
    pub fn spawn(command: &mut Command) -> Self {
        let mut process = Process::spawn(command);
        let stdout = BufReader::new(process.child.stdout.take().unwrap());
        let (sender, lines) = channel();
        std::thread::spawn(move || stdout.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Self { process, lines, held: VecDeque::new(), next_id: 0, server: Value::Null }
    }

    pub fn initialize_params() -> Value {
        json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": { "name": "stand-in", "version": "1" } })
    }

    /// Returns once the session has joined the store, or has said why it cannot.
    pub fn start(command: &mut Command) -> Self {
        let mut client = Self::spawn(command);
        client.server = client.request("initialize", Self::initialize_params())["result"].take();
        client.notify("notifications/initialized", json!({}));
        let _ = client.call("ack", json!({ "event_ids": [] }));
        client
    }

    pub fn write(&mut self, line: impl AsRef<[u8]>) {
        self.process.child.stdin.as_mut().unwrap().write_all(&[line.as_ref(), b"\n"].concat()).unwrap();
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.write(json!({ "jsonrpc": "2.0", "method": method, "params": params }).to_string());
    }

    fn receive(&mut self, patience: Duration, wanted: impl Fn(&Value) -> bool) -> Option<Value> {
        if let Some(at) = self.held.iter().position(&wanted) {
            return self.held.remove(at);
        }
        loop {
            let line = self.lines.recv_timeout(patience).ok()?;
            let message: Value =
                serde_json::from_str(&line).unwrap_or_else(|_| panic!("stdout carries only protocol, not {line:?}"));
            if wanted(&message) {
                return Some(message);
            }
            self.held.push_back(message);
        }
    }

    /// The next result or error, whatever its id.
    #[track_caller]
    pub fn response(&mut self) -> Value {
        self.receive(PATIENCE, |message| message.get("method").is_none()).expect("a response")
    }

    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.next_id += 1;
        self.write(json!({ "jsonrpc": "2.0", "id": self.next_id, "method": method, "params": params }).to_string());
        let response = self.response();
        assert_eq!(response["id"], self.next_id, "{response}");
        response
    }

    /// The result's text; `Err` if it is marked as an error.
    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Result<String, String> {
        let response = self.request("tools/call", json!({ "name": tool, "arguments": arguments }));
        let text = response["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{response}")).to_owned();
        if response["result"]["isError"] == true { Err(text) } else { Ok(text) }
    }

    #[track_caller]
    pub fn reply(&mut self, push: &Push, text: &str) -> Result<String, String> {
        self.call("reply", json!({ "chat_id": &push["chat_id"], "text": text }))
    }

    #[track_caller]
    pub fn ack(&mut self, push: &Push) -> String {
        self.call("ack", json!({ "event_ids": [&push["event_id"]] })).unwrap()
    }

    #[track_caller]
    pub fn inbox(&mut self) -> String {
        self.call("inbox", json!({})).unwrap()
    }

    pub fn try_push(&mut self, patience: Duration) -> Option<Push> {
        let mut message = self.receive(patience, |message| message["method"] == "notifications/claude/channel")?;
        Some(serde_json::from_value(message["params"].take()).unwrap())
    }

    /// The next push, which may be a notice.
    #[track_caller]
    pub fn push(&mut self) -> Push {
        self.try_push(PATIENCE).expect("a push")
    }

    /// The next push that is not a notice.
    #[track_caller]
    pub fn event(&mut self) -> Push {
        loop {
            let push = self.push();
            if !push.meta.contains_key("sluice_notice") {
                return push;
            }
        }
    }

    pub fn ask_permission(&mut self, id: &str, preview: &str) {
        let params =
            json!({ "request_id": id, "tool_name": "Bash", "description": "Run a command", "input_preview": preview });
        self.notify("notifications/claude/channel/permission_request", params);
    }

    pub fn try_verdict(&mut self, patience: Duration) -> Option<String> {
        let message =
            self.receive(patience, |message| message["method"] == "notifications/claude/channel/permission")?;
        Some(format!("{} {}", message["params"]["behavior"].as_str()?, message["params"]["request_id"].as_str()?))
    }

    /// Such as `allow abcde`.
    #[track_caller]
    pub fn verdict(&mut self) -> String {
        self.try_verdict(PATIENCE).expect("a verdict")
    }
}
