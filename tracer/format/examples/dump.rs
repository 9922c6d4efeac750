//! Prints every record of a trace, lane by lane:
//! `cargo run -p launchtrace-format --features files --example dump -- TRACE`

use std::error::Error;
use std::io::{Write, stdout};

use launchtrace_format::source::{Reader, Source};

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args_os().nth(1).ok_or("usage: dump TRACE")?;
    let source = Source::open(path.as_ref())?;
    let mut out = stdout().lock();
    for (number, part) in [&source.run]
        .into_iter()
        .chain(&source.processes)
        .enumerate()
    {
        let reader = Reader::new(part, &|| ())?;
        for lane in part.lanes() {
            let mut records = reader.lane(lane);
            while records.next_time().is_some() {
                if let Some((stamp, record)) = records.take() {
                    writeln!(
                        out,
                        "{number} {} {} {} {record:?}",
                        lane.0, stamp.time, stamp.correlation
                    )?;
                }
            }
        }
    }
    Ok(())
}
