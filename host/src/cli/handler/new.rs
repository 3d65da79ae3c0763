//! `sluice handler new`: a project that holds all it needs of sluice.

use crate::cli::output::say;
use anyhow::{Context, Result, ensure};
use include_dir::{Dir, DirEntry, include_dir};
use std::fs;
use std::path::Path;

static TEMPLATES: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates");
static WIT: Dir = include_dir!("$CARGO_MANIFEST_DIR/embedded/wit");
static SDK_SOURCE: Dir = include_dir!("$CARGO_MANIFEST_DIR/embedded/sdk-src");
const SDK_MANIFEST: &str = include_str!("../../../embedded/sdk-manifest.toml");

pub fn run(dir: &Path, language: &str) -> Result<()> {
    let name = dir.file_name().and_then(|name| name.to_str()).unwrap_or_default().to_lowercase().replace('_', "-");
    let valid = name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.bytes().all(|byte| byte == b'-' || byte.is_ascii_alphanumeric());
    ensure!(valid, "a handler's name begins with a letter, and has only letters, digits, `-` and `_`");
    ensure!(
        dir.read_dir().map_or(!dir.exists(), |mut entries| entries.next().is_none()),
        "{} already exists",
        dir.display()
    );

    for folder in ["common", language].into_iter().filter_map(|folder| TEMPLATES.get_dir(folder)) {
        copy(folder, dir, &name)?;
    }
    copy(&WIT, &dir.join("wit"), &name)?;
    if language == "rust" {
        let sdk = dir.join("sluice-guest");
        copy(&SDK_SOURCE, &sdk.join("src"), &name)?;
        copy(&WIT, &sdk.join("wit"), &name)?;
        fs::write(sdk.join("Cargo.toml"), SDK_MANIFEST)?;
    }
    say!("Made {}. In it:\n  make        builds {name}.wasm\n  make test   runs the samples through it", dir.display())
}

fn copy(from: &Dir, to: &Path, name: &str) -> Result<()> {
    fs::create_dir_all(to).with_context(|| format!("cannot create {}", to.display()))?;
    for entry in from.entries() {
        // `cargo package` leaves out a folder that holds a Cargo.toml, and obeys a .gitignore.
        let file_name = match entry.path().file_name().and_then(|name| name.to_str()).unwrap_or_default() {
            "gitignore" => ".gitignore",
            other => other.trim_end_matches(".tmpl"),
        };
        match entry {
            DirEntry::Dir(dir) => copy(dir, &to.join(file_name), name)?,
            DirEntry::File(file) => {
                let text = file.contents_utf8().context("templates are text")?;
                fs::write(
                    to.join(file_name),
                    text.replace("@@name@@", name).replace("@@name_snake@@", &name.replace('-', "_")),
                )?;
            }
        }
    }
    Ok(())
}
