//! Reads what concerns the run as a whole.

use launchtrace_format::source::Reader;
use launchtrace_format::{Lane, Record};
use launchtrace_model::{Ending, Run};

use crate::log::Log;
use crate::tables::text;

pub fn tags(tags: &[&[u8]]) -> Vec<(String, String)> {
    let pair = |tag: String| {
        let (key, value) = tag.split_once('=').unwrap_or((&tag, ""));
        (key.to_owned(), value.to_owned())
    };
    tags.iter().map(|tag| pair(text(tag))).collect()
}

/// What the wrapper noted of the run as a whole.
#[derive(Default)]
pub struct RunNotes {
    pub run: Option<Run>,
    pub tags: Vec<(String, String)>,
    pub log: Log,
}

pub fn read_run(reader: &Reader<'_>) -> RunNotes {
    let mut notes = RunNotes::default();
    reader.lane(Lane::NOTES).for_each(|_, record| match record {
        Record::Run(run) => {
            notes.tags.extend(tags(&run.tags));
            let ending = match (run.signal, run.status) {
                (Some(signal), _) => Ending::Signalled(signal as u8),
                (_, Some(status)) => Ending::Exited(status as u8),
                _ => Ending::Unknown,
            };
            notes.run = Some(Run {
                command: run.command.into_iter().map(text).collect(),
                ending,
            });
        }
        Record::Trouble { kind, message } => notes.log.trouble(kind, text(message)),
        Record::Unknown(kind) => notes.log.unknown_record(kind),
        _ => {}
    });
    notes.log.note_lost_chunks(reader.lost());
    notes
}

/// The wall clock when the process began, if its journal says.
pub fn wall_clock(reader: &Reader<'_>) -> Option<u64> {
    let mut cursor = reader.lane(Lane::DEFINITIONS);
    while cursor.has_next() {
        if let Some((_, Record::Process(process))) = cursor.take() {
            return Some(process.wall_clock);
        }
    }
    None
}
