//! A handler's bytes, and the checks that need no compiler.

use crate::config::HandlerSource;
use anyhow::{Context, Result, bail, ensure};
use sha2::{Digest, Sha256};
use std::borrow::Cow;
use std::io::Read;
use wasmparser::{Chunk, Parser, Payload};

static BUNDLED: include_dir::Dir = include_dir::include_dir!("$CARGO_MANIFEST_DIR/handlers");

const INTERFACE: &str = "sluice:channel/handler@";
const VERSION: &str = "0.1.";
const MAX_BYTES: u64 = 256 << 20;

pub fn bundled_names() -> Vec<&'static str> {
    BUNDLED.files().filter_map(|file| file.path().file_stem()?.to_str()).collect()
}

/// A component that matches its pin and exports the handler interface.
pub struct Wasm {
    name: String,
    pub bytes: Cow<'static, [u8]>,
    /// SHA-256, in hex.
    pub digest: String,
    pub wit_version: String,
}

impl Wasm {
    pub fn read(source: &HandlerSource) -> Result<Self> {
        let (bytes, pin) = match source {
            HandlerSource::Bundled(name) => {
                (BUNDLED.get_file(format!("{name}.wasm")).context("no such bundled handler")?.contents().into(), None)
            }
            HandlerSource::File { path, pin } => {
                let mut bytes = Vec::new();
                let read = std::fs::File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
                ensure!(
                    read.with_context(|| format!("cannot read {source}"))? as u64 <= MAX_BYTES,
                    "{source} is larger than 256 MiB"
                );
                (Cow::Owned(bytes), pin.as_ref())
            }
        };
        let digest = base16ct::lower::encode_string(&Sha256::digest(&bytes));
        if let Some(pin) = pin.filter(|pin| **pin != digest) {
            bail!("{source} is not the pinned file: its sha256 is {digest}, not {pin}");
        }
        ensure!(
            !Parser::is_core_wasm(&bytes),
            "{source} is a core module, not a component: build it against wit/handler.wit as a component"
        );
        ensure!(Parser::is_component(&bytes), "{source} is not a WebAssembly component");
        let version = exported_version(&bytes).with_context(|| format!("{source} is damaged"))?;
        let wit_version = version.with_context(|| {
            format!("{source} does not export {INTERFACE}{VERSION}0: build it against wit/handler.wit")
        })?;
        ensure!(
            wit_version.starts_with(VERSION),
            "{source} was built for WIT version {wit_version}, and this sluice runs {VERSION}x: rebuild it, or use a matching sluice"
        );
        Ok(Self { name: source.to_string(), bytes, digest, wit_version })
    }

    /// The name under which it exports the handler.
    pub(super) fn interface(&self) -> String {
        format!("{INTERFACE}{}", self.wit_version)
    }
}

impl std::fmt::Display for Wasm {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.name.fmt(f)
    }
}

/// Reads the outermost sections only.
fn exported_version(mut bytes: &[u8]) -> Result<Option<String>> {
    let mut parser = Parser::new(0);
    let mut version = None;
    while let Chunk::Parsed { consumed, payload } = parser.parse(bytes, true)? {
        bytes = &bytes[consumed..];
        match payload {
            Payload::ModuleSection { unchecked_range, .. } | Payload::ComponentSection { unchecked_range, .. } => {
                bytes = bytes.get(unchecked_range.len()..).context("it ends too early")?;
            }
            Payload::ComponentExportSection(exports) => {
                for export in exports {
                    version = export?.name.name.strip_prefix(INTERFACE).map(str::to_owned).or(version);
                }
            }
            Payload::End(_) => break,
            _ => {}
        }
    }
    Ok(version)
}
