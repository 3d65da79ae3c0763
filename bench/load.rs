//! A load generator that costs as little as it can, since it shares the machine.

use crate::bodies::NONCE;
use crate::support::SECRET;
use bytes::Buf;
use hmac::{Hmac, KeyInit, Mac};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

static NONCES: AtomicU64 = AtomicU64::new(0);

/// Makes distinct signed requests. The nonce stands near the end, so most of the hashing is done once.
pub struct Requests {
    head: String,
    start: String,
    end: String,
    mac: Hmac<sha2::Sha256>,
}

impl Requests {
    /// `signed` is the signature's header up to its hex digits.
    pub fn new(path: &str, signed: &str, body: &str) -> Arc<Self> {
        let (start, end) = body.rsplit_once(NONCE).unwrap();
        let head = format!(
            "POST {path} HTTP/1.1\r\nhost: 127.0.0.1\r\nuser-agent: GitHub-Hookshot/bench\r\naccept: */*\r\ncontent-type: application/json\r\n\
             x-github-event: issue_comment\r\nx-github-hook-id: 1\r\ncontent-length: {}\r\n{signed}",
            body.len()
        );
        let mac = Hmac::new_from_slice(SECRET.as_bytes()).unwrap().chain_update(start);
        Arc::new(Self { head, start: start.into(), end: end.into(), mac })
    }

    /// The answer's status.
    pub async fn send(&self, stream: &mut TcpStream, buffer: &mut Vec<u8>) -> u16 {
        let end = format!("{:012}{}", NONCES.fetch_add(1, Relaxed), self.end);
        let signature = hex::encode(self.mac.clone().chain_update(&end).finalize().into_bytes()) + "\r\n\r\n";
        let mut request =
            Buf::chain(self.head.as_bytes(), signature.as_bytes()).chain(self.start.as_bytes()).chain(end.as_bytes());
        stream.write_all_buf(&mut request).await.unwrap();
        buffer.clear();
        loop {
            assert_ne!(stream.read_buf(buffer).await.unwrap(), 0, "the server closed the connection");
            let mut headers = [httparse::EMPTY_HEADER; 16];
            let mut answer = httparse::Response::new(&mut headers);
            let httparse::Status::Complete(head) = answer.parse(buffer).unwrap() else { continue };
            let length = answer.headers.iter().find(|header| header.name.eq_ignore_ascii_case("content-length"));
            if buffer.len() - head >= str::from_utf8(length.unwrap().value).unwrap().parse().unwrap() {
                return answer.code.unwrap();
            }
        }
    }
}

pub fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap()
}

pub async fn connect(port: u16) -> TcpStream {
    let stream = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
    stream.set_nodelay(true).unwrap();
    stream
}

/// Each answer's status, and the microseconds that it took.
pub fn flood(port: u16, requests: &Arc<Requests>, connections: usize, span: Duration) -> Vec<(u16, f64)> {
    runtime().block_on(async {
        let end = Instant::now() + span;
        let mut senders = tokio::task::JoinSet::new();
        for _ in 0..connections {
            let requests = requests.clone();
            senders.spawn(async move {
                let (mut stream, mut buffer, mut answers) = (connect(port).await, Vec::with_capacity(1024), Vec::new());
                while let started = Instant::now()
                    && started < end
                {
                    answers.push((requests.send(&mut stream, &mut buffer).await, crate::micros(started)));
                }
                answers
            });
        }
        senders.join_all().await.concat()
    })
}
