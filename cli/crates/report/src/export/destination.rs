//! Where an export goes. A file appears whole or not at all, and only in place of an earlier export.

use std::fs::{self, File};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::Path;

use anyhow::{Result, ensure};
use launchtrace_files::atomic::Draft;
use launchtrace_files::kinds::{self, Kind};

const BUFFER: usize = 1 << 18;

pub enum Destination {
    Stdout,
    /// A pipe or a device, which must not be replaced.
    Stream(File),
    File(Draft),
}

impl Destination {
    /// Opens `path`, or stdout for `-`, without yet changing what is there.
    pub fn open(path: &Path, kind: Kind) -> Result<Self> {
        if path == Path::new("-") {
            return Ok(Destination::Stdout);
        }
        let Ok(existing) = fs::metadata(path) else {
            return Ok(Destination::File(Draft::begin(path)?));
        };
        ensure!(!existing.is_dir(), "it is a directory");
        if !existing.is_file() {
            return Ok(Destination::Stream(File::options().write(true).open(path)?));
        }
        kinds::guard(path, kind)?;
        Ok(Destination::File(Draft::begin(path)?))
    }

    pub fn is_terminal(&self) -> bool {
        match self {
            Destination::Stdout => io::stdout().is_terminal(),
            Destination::Stream(file) => file.is_terminal(),
            Destination::File(_) => false,
        }
    }

    pub fn write(self, contents: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
        let fill = |out: &mut dyn Write| {
            let mut out = BufWriter::with_capacity(BUFFER, out);
            contents(&mut out).and_then(|()| out.flush())
        };
        match self {
            Destination::Stdout => fill(&mut io::stdout().lock()),
            Destination::Stream(mut file) => fill(&mut file),
            Destination::File(mut draft) => fill(draft.file()).and_then(|()| draft.finish()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_write_leaves_the_old_file_and_nothing_else() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("out.csv");
        fs::write(&path, "trace,call,path,call_id,").unwrap();
        let written = Destination::open(&path, Kind::Csv).unwrap().write(|out| {
            out.write_all(&vec![b'x'; 2 * BUFFER])?;
            Err(io::ErrorKind::StorageFull.into())
        });
        assert_eq!(written.unwrap_err().kind(), io::ErrorKind::StorageFull);
        assert_eq!(
            fs::read_to_string(&path).unwrap(),
            "trace,call,path,call_id,"
        );
        assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 1);
    }
}
