//! Tells whether a file on disk is a module that a traced process had loaded.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use launchtrace_model::Module;
use object::elf::{FileHeader64, NT_GNU_BUILD_ID};
use object::read::elf::{FileHeader, ProgramHeader};
use object::{LittleEndian as Le, ReadCache};

/// Whether two modules are one file. A build id survives copying and stripping, so
/// size and time decide only without one.
pub fn is_same(then: &Module, now: &Module) -> bool {
    if then.build_id.is_empty() {
        (then.size, then.modified) == (now.size, now.modified)
    } else {
        then.build_id == now.build_id
    }
}

/// The file at `path` as the tracer would record it.
pub fn describe(path: &Path) -> Option<Module> {
    // Opening a pipe would wait for a writer.
    let metadata = path.metadata().ok().filter(|found| found.is_file())?;
    let file = File::open(path).ok()?;
    let seconds = (metadata.mtime() as u64).wrapping_mul(1_000_000_000);
    Some(Module {
        path: path.canonicalize().ok()?,
        build_id: build_id(&file).unwrap_or_default(),
        size: metadata.len(),
        modified: seconds.wrapping_add(metadata.mtime_nsec() as u64),
    })
}

fn build_id(file: &File) -> Option<Vec<u8>> {
    let data = &ReadCache::new(file);
    let header = FileHeader64::<Le>::parse(data).ok()?;
    let segments = header.program_headers(Le, data).ok()?.iter();
    segments
        .filter_map(|segment| segment.notes(Le, data).ok()?)
        .flat_map(|notes| notes.map_while(Result::ok))
        .find(|note| note.name() == b"GNU" && note.n_type(Le) == NT_GNU_BUILD_ID)
        .map(|note| note.desc().to_vec())
}
