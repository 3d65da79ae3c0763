//! Word of a commit, from one process to the others: a byte of topics in each one's named pipe.
//! It carries no data and may be lost; it only spares everyone from polling.

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::fcntl::OFlag;
use parking_lot::Mutex;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

/// Two changes within this long may leave a folder with the same time.
const COARSEST_FILE_TIME: Duration = Duration::from_secs(1);

pub struct Bells {
    dir: PathBuf,
    own: PathBuf,
    /// The other processes' pipes, and the folder's time of change when it held those.
    others: Mutex<Option<(SystemTime, Arc<[PathBuf]>)>>,
}

impl Bells {
    pub fn new(dir: PathBuf) -> Self {
        let own = dir.join(format!("{}.bell", crate::secret::random_hex::<8>()));
        Self { dir, own, others: Mutex::default() }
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

    fn others(&self) -> io::Result<Arc<[PathBuf]>> {
        let changed = self.dir.metadata()?.modified()?;
        let mut known = self.others.lock();
        if let Some((_, others)) = known.as_ref().filter(|(at, _)| *at == changed) {
            return Ok(others.clone());
        }
        let settled = changed.elapsed().is_ok_and(|age| age > COARSEST_FILE_TIME);
        let paths = fs::read_dir(&self.dir)?.flatten().map(|entry| entry.path());
        let others: Arc<[_]> =
            paths.filter(|path| *path != self.own && path.extension().is_some_and(|end| end == "bell")).collect();
        *known = settled.then(|| (changed, others.clone()));
        Ok(others)
    }

    pub fn ring(&self, topics: u8) {
        for path in self.others().unwrap_or_default().iter() {
            match File::options().write(true).custom_flags(OFlag::O_NONBLOCK.bits()).open(path) {
                Ok(mut pipe) => drop(pipe.write(&[topics])),
                Err(error) if error.raw_os_error() == Some(Errno::ENXIO as i32) => drop(fs::remove_file(path)),
                Err(_) => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_process_is_rung_however_long_the_folder_had_been_still() {
        for still in [Duration::ZERO, Duration::from_hours(1)] {
            let dir = tempfile::tempdir().unwrap();
            File::open(dir.path()).unwrap().set_modified(SystemTime::now() - still).unwrap();
            let (ringer, listener) = (Bells::new(dir.path().into()), Bells::new(dir.path().into()));
            ringer.ring(1);
            let (heard, rings) = std::sync::mpsc::channel();
            listener.listen(move |topics| heard.send(topics).unwrap()).unwrap();
            ringer.ring(2);
            assert_eq!(rings.recv_timeout(Duration::from_secs(60)), Ok(2));
        }
    }
}
