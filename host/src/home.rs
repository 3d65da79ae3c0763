//! Where sluice keeps its files, and how it reads and writes them.

use anyhow::{Context, Result, ensure};
use etcetera::BaseStrategy;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

#[derive(Clone, Debug)]
pub struct Home {
    /// Holds `sluice.toml`; relative paths in it start here.
    pub config: PathBuf,
    pub state: PathBuf,
}

impl Home {
    pub fn locate() -> Result<Self> {
        if let Some(dir) = Self::chosen()? {
            return Ok(Self { config: dir.clone(), state: dir });
        }
        let base = etcetera::choose_base_strategy().context("no home folder was found: set SLUICE_HOME")?;
        let state = base.state_dir().unwrap_or_else(|| base.data_dir());
        Ok(Self { config: base.config_dir().join("sluice"), state: state.join("sluice") })
    }

    /// The folder that `SLUICE_HOME` names, if it is set.
    pub fn chosen() -> io::Result<Option<PathBuf>> {
        std::env::var_os("SLUICE_HOME").filter(|dir| !dir.is_empty()).map(std::path::absolute).transpose()
    }

    pub fn config_file(&self) -> PathBuf {
        self.config.join("sluice.toml")
    }

    /// Compiled handlers.
    pub fn cache(&self) -> PathBuf {
        self.state.join("cache")
    }
}

pub fn private_dir(dir: &Path) -> Result<()> {
    let made = DirBuilder::new().recursive(true).mode(0o700).create(dir);
    made.with_context(|| format!("cannot create {}", dir.display()))
}

/// Opens a file that only exists to be locked.
pub fn lock_file(path: &Path) -> Result<File> {
    let opened = File::options().create(true).append(true).mode(0o600).open(path);
    opened.with_context(|| format!("cannot open {}", path.display()))
}

/// Reads text as editors save it: a byte order mark is obeyed and dropped.
pub fn read_text(path: &Path) -> Result<String> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!malformed, "{} is not UTF-8 text: save it as UTF-8", path.display());
    Ok(text.into_owned())
}

fn staged(path: &Path, bytes: &[u8]) -> Result<tempfile::NamedTempFile> {
    let dir = path.parent().context("a file needs a folder")?;
    private_dir(dir)?;
    let mut file = tempfile::NamedTempFile::new_in(dir)?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    Ok(file)
}

/// Replaces a file in one step. A link is followed, a mode is kept, and a new file is private.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || -> Result<()> {
        let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let file = staged(&path, bytes)?;
        if let Ok(old) = fs::metadata(&path) {
            file.as_file().set_permissions(old.permissions())?;
        }
        file.persist(path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Writes a private file unless it exists; of several processes that race, one wins whole.
pub fn create(path: &Path, bytes: &[u8]) -> Result<()> {
    let context = || format!("cannot write {}", path.display());
    match staged(path, bytes).with_context(context)?.persist_noclobber(path) {
        Err(failure) if failure.error.kind() != io::ErrorKind::AlreadyExists => Err(failure).with_context(context),
        _ => Ok(()),
    }
}
