//! Finds the chunks in journals and packed files from their headers alone.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::Path;
use std::sync::Arc;

use super::{Chunk, Error, MAX_PROCESSES, Part, Place, Source, Store, read_at};
use crate::chunk::CAPACITY;
use crate::journal::{self, CHUNK_HEADER, SLOT, State};
use crate::packed::{self, BLOCK_HEADER, BlockHeader};
use crate::{Lane, TroubleKind, VERSION};

pub(super) fn directory(path: &Path) -> Result<Source, Error> {
    let mut journals = Vec::new();
    for entry in fs::read_dir(path)? {
        let path = entry?.path();
        if path
            .extension()
            .is_some_and(|extension| extension == journal::EXTENSION)
        {
            journals.push(path);
        }
    }
    if journals.len() > MAX_PROCESSES {
        return Err(Error::TooManyProcesses);
    }
    // A journal's name starts with the time at which it began.
    journals.sort();
    let mut source = Source::default();
    for path in journals {
        match file(&path) {
            Ok(one) => source.processes.extend(one.processes),
            Err(error @ Error::Newer(_)) => return Err(error),
            Err(error) => {
                let name = path.file_name().unwrap_or_default().display();
                let message = format!("the journal {name} cannot be read: {error}");
                source.run.note_trouble(TroubleKind::Damaged, &message);
            }
        }
    }
    Ok(source)
}

pub(super) fn file(path: &Path) -> Result<Source, Error> {
    // Opening a pipe would wait for a writer, and reading one by offset cannot work.
    if !fs::metadata(path)?.is_file() {
        return Err(Error::NotATrace);
    }
    let file = File::open(path)?;
    let mut magic = [0; 8];
    if !read_at(&file, 0, &mut magic)? || ![journal::MAGIC, packed::MAGIC].contains(&magic) {
        return Err(Error::NotATrace);
    }
    let versions = word(&file, 8)?.ok_or(Error::DamagedHeader)?;
    match versions as u32 {
        version if version != !(versions >> 32) as u32 => Err(Error::DamagedHeader),
        version if version > VERSION => Err(Error::Newer(version)),
        _ if magic == packed::MAGIC => packed_file(file),
        _ => Ok(Source {
            run: Part::default(),
            processes: vec![journal_file(path, &file)?],
        }),
    }
}

fn word(file: &File, offset: u64) -> io::Result<Option<u64>> {
    let mut bytes = [0; 8];
    Ok(read_at(file, offset, &mut bytes)?.then(|| u64::from_le_bytes(bytes)))
}

impl Part {
    fn of(store: Store) -> Self {
        Part {
            store,
            ..Part::default()
        }
    }

    fn add(&mut self, lane: Lane, sequence: u32, place: Place) {
        self.lanes
            .entry(lane)
            .or_default()
            .push(Chunk { sequence, place });
    }
}

fn journal_file(path: &Path, file: &File) -> Result<Part, Error> {
    // The tracer's lock lasts as long as its mapping of the file.
    let running = matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
    let state = word(file, journal::STATE_OFFSET as u64)?.ok_or(Error::DamagedHeader)?;
    let state = State::from_word(state);
    let length = file.metadata()?.len();
    let present = (length.div_ceil(SLOT as u64) - 1).min(journal::MAX_CHUNKS.into());
    let stated = state.map_or(present, |state| state.chunks.into());
    let mut damaged = state.is_none() || (stated > 0 && length < (stated + 1) * SLOT as u64);

    let mut part = Part::of(Store::Journal(path.to_owned()));
    for slot in 1..=stated.min(present) {
        let offset = slot * SLOT as u64;
        let (Some(commit @ 1..), Some(identity)) = (word(file, offset)?, word(file, offset + 8)?)
        else {
            continue;
        };
        let (lane, sequence) = (Lane(identity as u32), (identity >> 32) as u32);
        if commit as u32 as usize > CAPACITY || lane.0 >= Lane::LIMIT {
            damaged = true;
        } else {
            part.add(
                lane,
                sequence,
                Place::Journal {
                    offset: offset + CHUNK_HEADER as u64,
                    commit,
                },
            );
        }
    }
    part.lanes
        .values_mut()
        .for_each(|chunks| chunks.sort_by_key(|chunk| chunk.sequence));

    if damaged {
        part.note_trouble(TroubleKind::Damaged, "its journal is cut short or damaged");
    }
    if let Some(State {
        stopped: errno @ 1..,
        ..
    }) = state
    {
        part.note_trouble(TroubleKind::JournalStopped, &why_stopped(errno));
    }
    part.is_running = running;
    Ok(part)
}

fn why_stopped(errno: u8) -> String {
    if errno == State::PANICKED {
        return "tracing stopped early, after an internal error in launchtrace; \
                please report the line that it printed on the program's stderr"
            .into();
    }
    let cause = io::Error::from_raw_os_error(errno.into());
    format!("tracing stopped early, because the journal could not grow: {cause}")
}

fn packed_file(file: File) -> Result<Source, Error> {
    let file = &Arc::new(file);
    let mut parts = BTreeMap::new();
    let (mut offset, mut blocks) = (16, 0_u64);
    let whole = loop {
        let mut bytes = [0; BLOCK_HEADER];
        let header = read_at(file, offset, &mut bytes)?.then(|| BlockHeader::from_bytes(&bytes));
        let Some(BlockHeader {
            process,
            lane,
            sequence,
            stored,
            checksum,
        }) = header.flatten()
        else {
            break false;
        };
        offset += BLOCK_HEADER as u64;
        if process == packed::END {
            break u64::from(sequence) == blocks && offset == file.metadata()?.len();
        }
        if stored as usize > 2 * SLOT || lane.0 >= Lane::LIMIT {
            break false;
        }
        if parts.len() > MAX_PROCESSES {
            return Err(Error::TooManyProcesses);
        }
        let part = parts
            .entry(process)
            .or_insert_with(|| Part::of(Store::Packed(Arc::clone(file))));
        part.add(
            lane,
            sequence,
            Place::Packed {
                offset,
                stored,
                checksum,
            },
        );
        offset += u64::from(stored);
        blocks += 1;
    };
    let mut run = parts.remove(&packed::RUN).unwrap_or_default();
    let mut processes: Vec<Part> = parts.into_values().collect();
    if !whole {
        // Processes are packed one after another, so the last one seen may lack its end.
        let message = format!("the trace file is cut short or damaged after {blocks} blocks");
        processes
            .last_mut()
            .unwrap_or(&mut run)
            .note_trouble(TroubleKind::Damaged, &message);
    }
    Ok(Source { run, processes })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_internal_error_is_not_blamed_on_the_disk() {
        assert!(why_stopped(28).contains("could not grow: No space left"));
        let message = why_stopped(State::PANICKED);
        assert!(message.contains("internal error") && !message.contains("grow"));
    }
}
