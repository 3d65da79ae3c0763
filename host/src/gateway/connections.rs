//! Accepting connections, within limits that junk cannot turn against small signed requests:
//! when there is no room, the idlest connection or the largest unchecked body gives way.

use super::Refusal;
use crate::config::{Config, Size};
use anyhow::Context;
use axum::body::{Body, HttpBody};
use axum::extract::Request;
use axum::response::Response;
use bytes::{Bytes, BytesMut};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http_body_util::BodyExt;
use hyper_util::rt::{TokioIo, TokioTimer};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// All bodies together, before their signatures are checked.
const UNCHECKED_BYTES: usize = 80 << 20;
/// A request's head must fit in this.
const READ_BUFFER: usize = 32 << 10;
/// Blocks of one size leave the heap unfragmented, however bodies come and go.
pub const BLOCK: usize = 64 << 10;
/// A whole body may take this many times the `read_timeout`.
const BODY_TIMEOUTS: u32 = 6;
const LINGER: Duration = Duration::from_secs(5);
/// Descriptors kept for the store, the locks and outbound calls.
const SPARE_DESCRIPTORS: u64 = 128;

/// What answers a port's requests.
pub type App = Arc<dyn Fn(Arc<Peer>, Request) -> BoxFuture<'static, Response> + Send + Sync>;

pub fn bind(address: SocketAddr) -> anyhow::Result<TcpListener> {
    let listen = || -> io::Result<TcpListener> {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(4096)
    };
    listen().with_context(|| format!("cannot listen on {address}"))
}

/// Raises the soft limit on descriptors, and returns how many connections fit under it.
fn affordable(wanted: usize) -> usize {
    let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) else { return wanted };
    let raised = (2 * wanted as u64 + SPARE_DESCRIPTORS).min(hard).max(soft);
    let limit = setrlimit(Resource::RLIMIT_NOFILE, raised, hard).map_or(soft, |()| raised);
    wanted.min(limit.saturating_sub(SPARE_DESCRIPTORS).max(16) as usize)
}

#[derive(Default)]
pub struct Connections {
    open: Mutex<HashMap<u64, Arc<Peer>>>,
    unchecked: AtomicUsize,
    /// Orders activity without reading a clock.
    turns: AtomicU64,
    pub tasks: TaskTracker,
}

/// One connection. HTTP/1 gives it one request at a time.
#[derive(Default)]
pub struct Peer {
    last_turn: AtomicU64,
    /// It has passed the gate before.
    proven: AtomicBool,
    /// It is waiting for the answer to a request that has.
    waiting: AtomicBool,
    /// The bytes of the body that it is reading.
    reading: AtomicUsize,
    shed: CancellationToken,
    closed: CancellationToken,
}

impl Peer {
    /// Keeps the connection from giving way until its next request, or until `rest`.
    pub fn authenticated(&self) {
        self.proven.store(true, Relaxed);
        self.waiting.store(true, Relaxed);
    }

    pub fn rest(&self) {
        self.waiting.store(false, Relaxed);
    }
}

/// A body's share of [`UNCHECKED_BYTES`].
pub struct Unchecked<'a> {
    connections: &'a Connections,
    peer: &'a Peer,
    finished: usize,
}

impl Drop for Unchecked<'_> {
    fn drop(&mut self) {
        self.connections.unchecked.fetch_sub(self.finished + self.peer.reading.swap(0, Relaxed), Relaxed);
    }
}

impl Connections {
    /// Until `stop`; open connections then finish the request that they are on.
    pub async fn accept(
        self: Arc<Self>,
        listener: Arc<TcpListener>,
        app: App,
        config: impl Fn() -> Arc<Config>,
        stop: CancellationToken,
    ) {
        let (mut wanted, mut most) = (0, 0);
        while let Some(accepted) = stop.run_until_cancelled(listener.accept()).await {
            let Ok((stream, _)) = accepted else {
                tokio::time::sleep(Duration::from_millis(20)).await;
                continue;
            };
            let Config { max_connections, read_timeout, .. } = *config();
            if max_connections != wanted {
                (wanted, most) = (max_connections, affordable(max_connections));
            }
            let Some((id, peer)) = self.admit(most) else { continue };
            let (connections, app, stop) = (self.clone(), app.clone(), stop.child_token());
            self.tasks.spawn(async move {
                peer.closed.run_until_cancelled(connections.serve(stream, &peer, app, read_timeout, stop)).await;
                connections.open.lock().remove(&id);
            });
            // A new connection gets to read its request before later ones can push it out.
            tokio::task::yield_now().await;
        }
    }

    fn admit(&self, most: usize) -> Option<(u64, Arc<Peer>)> {
        let mut open = self.open.lock();
        if open.len() >= most {
            let idle = open.iter().filter(|(_, peer)| !peer.waiting.load(Relaxed));
            let (&id, _) = idle.min_by_key(|(_, peer)| (peer.proven.load(Relaxed), peer.last_turn.load(Relaxed)))?;
            open.remove(&id)?.closed.cancel();
        }
        let id = self.turns.fetch_add(1, Relaxed);
        let peer = Arc::new(Peer { last_turn: id.into(), ..Peer::default() });
        open.insert(id, peer.clone());
        Some((id, peer))
    }

    async fn serve(
        &self,
        mut stream: TcpStream,
        peer: &Arc<Peer>,
        app: App,
        read_timeout: Duration,
        stop: CancellationToken,
    ) {
        let _ = stream.set_nodelay(true);
        let service = hyper::service::service_fn(|request: Request<_>| {
            peer.rest();
            peer.last_turn.store(self.turns.fetch_add(1, Relaxed), Relaxed);
            app(peer.clone(), request.map(Body::new)).map(Ok::<_, Infallible>)
        });
        let mut http = hyper::server::conn::http1::Builder::new();
        // Answers are small, and one plain write costs the kernel less than a vectored one.
        http.timer(TokioTimer::new()).header_read_timeout(read_timeout).max_buf_size(READ_BUFFER).writev(false);
        {
            let mut connection = pin!(http.serve_connection(TokioIo::new(&mut stream), service));
            if stop.run_until_cancelled(connection.as_mut()).await.is_none() {
                connection.as_mut().graceful_shutdown();
                let _ = connection.await;
            }
        }
        // Closing on a sender that is still writing would reset the connection, and lose our answer.
        peer.rest();
        let _ = stream.shutdown().await;
        let _ = stop.run_until_cancelled(timeout(LINGER, tokio::io::copy(&mut stream, &mut tokio::io::sink()))).await;
    }

    /// Counts the bytes as they come, whatever the headers say.
    pub async fn read_body<'a>(
        &'a self,
        peer: &'a Peer,
        mut body: Body,
        limit: Size,
        pause: Duration,
    ) -> Result<(Vec<Bytes>, Unchecked<'a>), Refusal> {
        let mut share = Unchecked { connections: self, peer, finished: 0 };
        let deadline = Instant::now() + pause * BODY_TIMEOUTS;
        let mut blocks = Vec::new();
        let mut block = BytesMut::new();
        let mut length = 0;
        while !body.is_end_stream() {
            let frame = timeout_at(deadline.min(Instant::now() + pause), peer.shed.run_until_cancelled(body.frame()));
            let Some(frame) = frame.await.map_err(|_| Refusal::TimedOut)?.ok_or(Refusal::Shed)? else { break };
            let data = frame.map_err(|_| Refusal::Broken)?.into_data().unwrap_or_default();
            if length == 0 && body.is_end_stream() && data.len() <= limit.0 {
                return Ok((vec![data], share));
            }
            length += data.len();
            if length > limit.0 {
                return Err(Refusal::TooLarge(limit));
            }
            self.reserve(peer, data.len(), limit.0);
            if block.len() + data.len() > block.capacity() {
                let rest = body
                    .size_hint()
                    .exact()
                    .map_or(BLOCK, |rest| (rest as usize).saturating_add(data.len()).min(BLOCK));
                blocks.extend(
                    Some(std::mem::replace(&mut block, BytesMut::with_capacity(rest)).freeze())
                        .filter(|full| !full.is_empty()),
                );
            }
            block.extend_from_slice(&data);
        }
        blocks.push(block.freeze());
        share.finished = peer.reading.swap(0, Relaxed);
        Ok((blocks, share))
    }

    fn reserve(&self, peer: &Peer, bytes: usize, body_limit: usize) {
        peer.reading.fetch_add(bytes, Relaxed);
        if self.unchecked.fetch_add(bytes, Relaxed) + bytes > UNCHECKED_BYTES.max(body_limit + (1 << 20))
            && let Some(largest) = self.open.lock().values().max_by_key(|peer| peer.reading.load(Relaxed))
            && largest.reading.load(Relaxed) > BLOCK
        {
            self.unchecked.fetch_sub(largest.reading.swap(0, Relaxed), Relaxed);
            largest.shed.cancel();
        }
    }
}
