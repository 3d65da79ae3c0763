//! Word of a commit, from one process to the others: a byte of topics in each one's named pipe.
//! It carries no data and may be lost; it only spares everyone from polling.

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::fcntl::OFlag;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

pub struct Bells {
    dir: PathBuf,
    own: PathBuf,
}

impl Bells {
    pub fn new(dir: PathBuf) -> Self {
        Self { own: dir.join(format!("{}.bell", hex::encode(crate::secret::random::<8>()))), dir }
    }

    pub fn listen(&self, heard: impl Fn(u8) + Send + 'static) -> Result<()> {
        // Named last, so that no one finds it without a reader and takes it for a dead process's.
        let unnamed = self.own.with_extension("new");
        nix::unistd::mkfifo(&unnamed, nix::sys::stat::Mode::S_IRWXU)
            .with_context(|| format!("cannot create {}", unnamed.display()))?;
        // Held open for writing too, so that it never reads as ended.
        let mut pipe = File::options().read(true).write(true).open(&unnamed)?;
        fs::rename(&unnamed, &self.own)?;
        std::thread::Builder::new().name("bell".into()).spawn(move || {
            let mut rings = [0; 512];
            while let Ok(count @ 1..) = pipe.read(&mut rings) {
                heard(rings[..count].iter().fold(0, |topics, ring| topics | ring));
            }
        })?;
        Ok(())
    }

    pub fn ring(&self, topics: u8) {
        let paths = fs::read_dir(&self.dir).into_iter().flatten().flatten().map(|entry| entry.path());
        for path in paths.filter(|path| *path != self.own && path.extension().is_some_and(|end| end == "bell")) {
            match File::options().write(true).custom_flags(OFlag::O_NONBLOCK.bits()).open(&path) {
                Ok(mut pipe) => drop(pipe.write(&[topics])),
                Err(error) if error.raw_os_error() == Some(Errno::ENXIO as i32) => drop(fs::remove_file(path)),
                Err(_) => {}
            }
        }
    }
}
