//! Secrets and where they come from.

use crate::home;
use anyhow::{Context, Result, ensure};
use axum::http::{HeaderMap, header};
use secrecy::{ExposeSecret, SecretString};
use std::fmt;
use std::path::{Path, PathBuf};
use subtle::ConstantTimeEq;

/// Has no `Display`, and its `Debug` shows nothing.
#[derive(Clone, Debug)]
pub struct Secret(SecretString);

impl Secret {
    /// White space around the value is how editors and `echo` save it, not part of it.
    pub fn new(text: &str) -> Result<Self> {
        let text = text.trim();
        ensure!(!text.is_empty(), "it is empty");
        Ok(Self(text.into()))
    }

    pub fn generate() -> Self {
        Self(random_hex::<32>().into())
    }

    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }

    /// In constant time.
    pub fn is(&self, given: &str) -> bool {
        given.as_bytes().ct_eq(self.expose().as_bytes()).into()
    }

    /// Whether the headers say `Authorization: Bearer` with this secret.
    pub fn is_bearer_in(&self, headers: &HeaderMap) -> bool {
        let given = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        given.is_some_and(|(scheme, token)| scheme.eq_ignore_ascii_case("bearer") && self.is(token.trim()))
    }

    /// Writes the secret to a private file, unless that file exists.
    pub fn save(&self, path: &Path) -> Result<()> {
        home::create(path, format!("{}\n", self.expose()).as_bytes())
    }
}

pub fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the operating system provides random bytes");
    bytes
}

/// `N` random bytes, as twice as many digits.
pub fn random_hex<const N: usize>() -> String {
    base16ct::lower::encode_string(&random::<N>())
}

#[derive(Clone, Debug)]
pub enum Source {
    File(PathBuf),
    Env(String),
    /// A file that sluice makes at first use.
    Made(PathBuf),
}

impl Source {
    pub fn read(&self) -> Result<Secret> {
        let text = match self {
            Self::Env(name) => std::env::var(name).ok().with_context(|| format!("{self} is not set"))?,
            Self::Made(path) if !path.exists() => {
                Secret::generate().save(path)?;
                home::read_text(path)?
            }
            Self::File(path) | Self::Made(path) => home::read_text(path)?,
        };
        Secret::new(&text).ok().with_context(|| format!("{self} is empty"))
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) | Self::Made(path) => path.display().fmt(f),
            Self::Env(name) => write!(f, "the environment variable {name}"),
        }
    }
}
