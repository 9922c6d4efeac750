//! Reads the journals while the kernel tears down the program's CUDA context, which takes as long as
//! reading half a million launches. The summary is used only if the finished run has the very same source.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::thread::{Builder, JoinHandle};
use std::{io, panic};

use launchtrace_format::source::Source;
use launchtrace_model::{Request, Trace};

use crate::terminal::progress::WORTH_SHOWING;

struct Reading {
    source: Arc<Source>,
    trace: JoinHandle<io::Result<Trace>>,
}

#[derive(Default)]
pub struct HeadStart(Option<JoinHandle<Option<Reading>>>);

impl HeadStart {
    /// Begins once `exiting` says that the program is about to succeed. `note_success` adds what the run
    /// will then add to its source.
    pub fn new(
        exiting: Receiver<()>,
        journals: PathBuf,
        note_success: impl FnOnce(&mut Source) + Send + 'static,
        request: Request,
    ) -> Self {
        let begin = move || {
            exiting.recv().ok()?;
            let mut source = Source::open_as_ended(&journals).ok()?;
            // A long reading would gain little, and cost much if it were in vain.
            (source.chunks() < WORTH_SHOWING).then_some(())?;
            note_success(&mut source);
            let source = Arc::new(source);
            let own = Arc::clone(&source);
            let read = move || Ok(launchtrace_read::summarise(own, request, &|| ())?.trace);
            let trace = Builder::new().spawn(read).ok()?;
            Some(Reading { source, trace })
        };
        HeadStart(Builder::new().spawn(begin).ok())
    }

    /// The summary of `source`, if that is what was read. The sender of `exiting` must be gone.
    pub fn summary_of(self, source: &Source) -> Option<Trace> {
        let reading = joined(self.0?).filter(|reading| *reading.source == *source)?;
        joined(reading.trace).ok()
    }
}

fn joined<T>(thread: JoinHandle<T>) -> T {
    thread
        .join()
        .unwrap_or_else(|cause| panic::resume_unwind(cause))
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use launchtrace_format::TroubleKind;

    use super::*;

    const TRACE: &str = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../tests/traces/gate/baseline.ltrace"
    );

    fn summary(is_told: bool, source: &Source) -> Option<Trace> {
        let (sender, exiting) = mpsc::channel();
        let head_start = HeadStart::new(exiting, TRACE.into(), |_| (), Request::default());
        if is_told {
            sender.send(()).unwrap();
        }
        drop(sender);
        head_start.summary_of(source)
    }

    #[test]
    fn only_a_reading_of_the_same_source_is_used() {
        let mut source = Source::open(TRACE.as_ref()).unwrap();
        source.processes[0].note([]);
        assert!(summary(true, &source).is_some_and(|trace| trace.totals.kernels > 0));
        assert!(summary(false, &source).is_none());
        source.processes[0].note_trouble(TroubleKind::StillRunning, "it went on");
        assert!(summary(true, &source).is_none());
    }
}
