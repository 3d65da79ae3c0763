//! Each way in which a request is refused, and its answer.

use super::gate::Rejection;
use crate::config::Size;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};

/// Its text is for the operator. The sender gets only [`Refusal::answer`].
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("no route takes this path")]
    UnknownRoute,
    #[error("only POST is taken")]
    Method,
    #[error("the body is larger than {0}: raise the route's limits.body")]
    TooLarge(Size),
    #[error("the body is compressed")]
    Compressed,
    #[error("the body stopped coming")]
    TimedOut,
    #[error("the body was cut short, or its chunks are malformed")]
    Broken,
    #[error(transparent)]
    Signature(#[from] Rejection),
    #[error("the bearer token is missing or wrong: `sluice token ROUTE` prints it")]
    Token,
    #[error("--no-auth takes no request from a browser or through a proxy")]
    NotLocal,
    #[error("too many unchecked bodies are being read, and this was the largest")]
    Shed,
    #[error("the route has more requests than its handler can take")]
    Overloaded,
    #[error("the route is over its disk quota: acknowledge its events, or raise limits.disk")]
    OverQuota,
    #[error("{0}")]
    Unavailable(String),
}

impl Refusal {
    pub fn store(error: &anyhow::Error) -> Self {
        Self::Unavailable(format!("{error:#}"))
    }

    pub fn answer(&self) -> (StatusCode, &'static str) {
        match self {
            Self::UnknownRoute => (StatusCode::NOT_FOUND, "not found"),
            Self::Method => (StatusCode::METHOD_NOT_ALLOWED, "method not allowed"),
            Self::TooLarge(_) => (StatusCode::PAYLOAD_TOO_LARGE, "body too large"),
            Self::Compressed => (StatusCode::UNSUPPORTED_MEDIA_TYPE, "compressed bodies are not taken"),
            Self::TimedOut => (StatusCode::REQUEST_TIMEOUT, "request timed out"),
            Self::Broken => (StatusCode::BAD_REQUEST, "broken body"),
            Self::Signature(_) | Self::Token => (StatusCode::UNAUTHORIZED, "unauthorized"),
            Self::NotLocal => (StatusCode::FORBIDDEN, "local requests only"),
            Self::Shed | Self::Overloaded => (StatusCode::SERVICE_UNAVAILABLE, "overloaded"),
            Self::OverQuota => (StatusCode::SERVICE_UNAVAILABLE, "over quota"),
            Self::Unavailable(_) => (StatusCode::SERVICE_UNAVAILABLE, "unavailable"),
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let mut response = self.answer().into_response();
        let (name, value) = match response.status() {
            StatusCode::SERVICE_UNAVAILABLE => (header::RETRY_AFTER, "5"),
            StatusCode::METHOD_NOT_ALLOWED => (header::ALLOW, "POST"),
            _ => return response,
        };
        response.headers_mut().insert(name, HeaderValue::from_static(value));
        response
    }
}
