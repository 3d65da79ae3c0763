//! A platform's API on loopback. It keeps every request, and misbehaves when told to.

use super::platforms::Platform;
use crate::support::{binary, eventually, free_port};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::IntoResponse;
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

#[derive(Clone, Debug, Default)]
pub struct Response {
    pub status: u16,
    /// A string is sent as plain text.
    pub body: Value,
    headers: Vec<(&'static str, String)>,
}

impl Response {
    pub fn new(status: u16, body: Value) -> Self {
        Self { status, body, headers: Vec::new() }
    }

    pub fn header(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }
}

#[derive(Clone, Debug)]
pub struct Call {
    /// The method and the path, as in `POST /chat.update`.
    pub line: String,
    pub path: String,
    /// Empty if the platform has none that fits.
    pub operation: &'static str,
    pub params: Vec<String>,
    pub body: Value,
    pub at: Instant,
    /// The id of the message that it made, if the platform took it.
    pub id: Option<String>,
    headers: HeaderMap,
    response: Response,
}

impl Call {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    pub fn text(&self) -> &str {
        ["body", "text", "content"].iter().find_map(|field| self.body[field].as_str()).unwrap_or_default()
    }

    /// Whether it is one of those that sluice makes of its own accord.
    fn is_background(&self) -> bool {
        ["/getUpdates", "/getMe", "/sendChatAction", "/typing"].iter().any(|end| self.path.ends_with(end))
    }
}

pub enum Trouble {
    Answer(Response),
    /// Takes the request, and answers only after `Mock::release`.
    Hold,
    /// Behaves, so that the trouble after it meets a later request.
    None,
}

#[derive(Default)]
pub struct State {
    pub calls: Vec<Call>,
    /// Those that no `offset` has confirmed yet.
    pub updates: Vec<Value>,
    /// Answers for the next background calls whose path ends like this.
    pub background: VecDeque<(&'static str, Response)>,
    /// What sluice answered to the platform's own requests, where that has a published type.
    pub answers: Vec<Value>,
    troubles: VecDeque<Trouble>,
    holding: bool,
    taken: usize,
}

pub struct Mock {
    pub platform: Platform,
    port: u16,
    state: Arc<Mutex<State>>,
    runtime: tokio::runtime::Runtime,
}

impl Mock {
    /// Its port refuses connections until `open`.
    pub fn closed(platform: Platform) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        Self { platform, port: free_port(), state: Arc::default(), runtime }
    }

    pub fn open(&self) {
        let (platform, state) = (self.platform, self.state.clone());
        let app = axum::Router::new()
            .fallback(move |method, uri, headers, body| serve(platform, state.clone(), (method, uri, headers, body)))
            .layer(axum::extract::DefaultBodyLimit::disable());
        let listener = self.runtime.block_on(tokio::net::TcpListener::bind(("127.0.0.1", self.port))).unwrap();
        self.runtime.spawn(async { axum::serve(listener, app).await });
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}{}", self.port, self.platform.prefix())
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// For the next request that is not in the background.
    pub fn plan(&self, trouble: Trouble) {
        self.state().troubles.push_back(trouble);
    }

    pub fn answer(&self, response: Response) {
        self.plan(Trouble::Answer(response));
    }

    pub fn release(&self) {
        self.state().holding = false;
    }

    /// The requests that have come since the last look, apart from those in the background.
    pub fn rest(&self) -> Vec<Call> {
        std::iter::from_fn(|| self.take()).collect()
    }

    fn take(&self) -> Option<Call> {
        let mut state = self.state();
        let call = state.calls.iter().filter(|call| !call.is_background()).nth(state.taken)?.clone();
        state.taken += 1;
        Some(call)
    }

    /// Waits for the next request, whatever its answer.
    #[track_caller]
    pub fn attempt(&self) -> Call {
        eventually("a request to the platform", || self.take())
    }

    /// Waits for the next request, which the platform must have taken.
    #[track_caller]
    pub fn accepted(&self) -> Call {
        let call = self.attempt();
        assert!(call.id.is_some(), "{:?} refused {}: {:?}", self.platform, call.line, call.response);
        call
    }

    /// Waits until there are `count` requests whose path ends so, and returns all such.
    #[track_caller]
    pub fn wait_for(&self, end: &str, count: usize) -> Vec<Call> {
        eventually(end, || {
            let calls: Vec<_> = self.state().calls.iter().filter(|call| call.path.ends_with(end)).cloned().collect();
            (calls.len() >= count).then_some(calls)
        })
    }
}

async fn serve(
    platform: Platform,
    state: Arc<Mutex<State>>,
    (method, uri, headers, body): (Method, Uri, HeaderMap, bytes::Bytes),
) -> axum::response::Response {
    let path = uri.to_string().strip_prefix(platform.prefix()).unwrap_or_default().to_owned();
    let line = format!("{method} {path}");
    let found = platform.operations().iter().find_map(|(name, _)| Some((*name, params(name, &line)?)));
    let (operation, params) = found.unwrap_or_default();
    let is_json = headers.get("content-type").is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"));
    let body = if is_json { serde_json::from_slice(&body).unwrap_or_default() } else { Value::Null };
    let (at, response) = (Instant::now(), Response::default());
    let mut call = Call { line, path, operation, params, body, at, id: None, headers, response };

    let held = decide(platform, &mut state.lock(), &mut call);
    while held && state.lock().holding {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    let Response { status, body, headers } = call.response;
    let mut response = match body {
        Value::Null => ().into_response(),
        Value::String(text) => text.into_response(),
        json => axum::Json(json).into_response(),
    };
    *response.status_mut() = StatusCode::from_u16(status).unwrap();
    for (name, value) in headers {
        response.headers_mut().insert(name, value.parse().unwrap());
    }
    response
}

/// Gives the call its response and keeps it. True if the response is to be held back.
fn decide(platform: Platform, state: &mut State, call: &mut Call) -> bool {
    let objection = platform.objection(call).map(Trouble::Answer);
    let trouble = objection.or_else(|| match call.is_background() {
        true => state.background.pop_front_if(|(end, _)| call.path.ends_with(*end)).map(|(_, it)| Trouble::Answer(it)),
        false => state.troubles.pop_front(),
    });
    let held = matches!(trouble, Some(Trouble::Hold));
    state.holding |= held;
    call.response = if let Some(Trouble::Answer(response)) = trouble {
        response
    } else if call.path.ends_with("/getUpdates") {
        state.updates.retain(|update| update["update_id"].as_i64() >= call.body["offset"].as_i64());
        Response::new(200, json!({ "ok": true, "result": state.updates.iter().take(100).collect::<Vec<_>>() }))
    } else {
        let number = 500_000 + state.calls.len() as u64;
        call.id = Some(platform.message_id(number));
        platform.success(call, number)
    };
    state.calls.push(call.clone());
    held
}

fn params(operation: &str, line: &str) -> Option<Vec<String>> {
    let (wanted, given): (Vec<_>, Vec<_>) = (operation.split('/').collect(), line.split('/').collect());
    let pairs = || wanted.iter().zip(&given);
    let fits = wanted.len() == given.len()
        && pairs().all(|(wanted, given)| wanted == given || wanted.starts_with('{') && !given.is_empty());
    fits.then(|| pairs().filter(|(wanted, _)| wanted.starts_with('{')).map(|(_, given)| given.to_string()).collect())
}

/// Leaves the traffic where tests/schemas reads it, in one file for each test and platform.
impl Drop for Mock {
    fn drop(&mut self) {
        let (state, platform) = (self.state(), format!("{:?}", self.platform));
        let calls = state.calls.iter().filter(|call| !call.operation.is_empty()).map(|call| {
            let Call { operation, path, params, body, response, .. } = call;
            let taken = call.id.is_some() || path.ends_with("/getUpdates");
            json!({
                "platform": platform, "operation": operation, "path": path, "params": params,
                "request": if taken { body } else { &Value::Null }, "status": response.status, "answer": response.body,
            })
        });
        let answers = state.answers.iter().map(|answer| {
            json!({ "platform": platform, "operation": "interaction", "params": [], "request": answer, "status": 200 })
        });
        let folder = binary().with_file_name("traffic");
        let test = std::thread::current().name().unwrap_or_default().replace("::", ".");
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(
            folder.join(format!("{test}.{platform}.json")),
            Value::from_iter(calls.chain(answers)).to_string(),
        )
        .unwrap();
    }
}
