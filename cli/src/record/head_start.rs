//! Reads and packs the journals while the kernel tears down the program's CUDA context, which takes as long
//! as reading half a million launches. The results are used only if the finished run has the very same source.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::thread::{Builder, JoinHandle};
use std::{io, panic};

use launchtrace_files::atomic::Draft;
use launchtrace_format::source::Source;
use launchtrace_model::{Request, Trace};

use super::output;
use crate::terminal::progress::WORTH_SHOWING;

struct Begun {
    source: Arc<Source>,
    trace: JoinHandle<io::Result<Trace>>,
    draft: Option<Draft>,
}

/// The packed trace, and the summary that may still be in the making.
#[derive(Default)]
pub struct Lead {
    pub draft: Option<Draft>,
    pub summary: Summary,
}

#[derive(Default)]
pub struct Summary(Option<JoinHandle<io::Result<Trace>>>);

impl Summary {
    pub fn wait(self) -> Option<Trace> {
        joined(self.0?).ok()
    }
}

#[derive(Default)]
pub struct HeadStart(Option<JoinHandle<Option<Begun>>>);

impl HeadStart {
    /// Begins once `exiting` says that the program is about to succeed. `note_success` adds what the run
    /// will then add to its source.
    pub fn new(
        exiting: Receiver<()>,
        [journals, file]: [PathBuf; 2],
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
            Some(Begun {
                trace: Builder::new().spawn(read).ok()?,
                draft: output::draft(&source, &file, &|| ()).ok(),
                source,
            })
        };
        HeadStart(Builder::new().spawn(begin).ok())
    }

    /// What has been made of `source`, if that is what was read. The sender of `exiting` must be gone.
    pub fn lead_on(self, source: &Source) -> Lead {
        let begun = (self.0.and_then(joined)).filter(|begun| *begun.source == *source);
        begun.map_or_else(Lead::default, |begun| Lead {
            draft: begun.draft,
            summary: Summary(Some(begun.trace)),
        })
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
        let directory = tempfile::tempdir().unwrap();
        let file = directory.path().join("packed.ltrace");
        let paths = [TRACE.into(), file.clone()];
        let head_start = HeadStart::new(exiting, paths, |_| (), Request::default());
        if is_told {
            sender.send(()).unwrap();
        }
        drop(sender);
        let Lead { draft, summary } = head_start.lead_on(source);
        assert!(!file.exists());
        let trace = summary.wait();
        assert_eq!(draft.is_some(), trace.is_some());
        trace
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
