//! Summarises a trace's processes in parallel, and merges their summaries.

use std::io;
use std::sync::Arc;

use launchtrace_format::source::{Part, Reader, Source};
use launchtrace_model::summary::CallIds;
use launchtrace_model::{
    Ending, FailedCall, Id, Problem, ProblemKind, Process, Request, Summary, Totals, Trace,
};
use rayon::prelude::*;

use super::log::Log;
use super::process::{Job, ProcessReader};
use super::renumber::Renumbering;
use super::sink::Sink;
use super::summarise::{Summariser, relayed};
use super::tables::{Demangled, Tables};
use super::{kernels, run};

/// Processes for each core whose summaries may wait to be merged.
const BATCH: usize = 8;

/// The longest GPU lane that is decoded only once: some 500,000 records, which take 30 MB.
const KEPT_CHUNKS: usize = 128;

/// A process of so many chunks, which hold over 100,000 launches, is worth a second core.
const LONG: u64 = 96;

/// Called for each chunk that is read, from any thread.
pub type Tick<'a> = &'a (dyn Fn() + Sync);

/// A trace's summary, with what it takes to read the trace again for its [rows](launchtrace_model::Rows).
pub struct Summarised {
    pub trace: Trace,
    pub(crate) source: Arc<Source>,
    pub(crate) request: Request,
    /// The wall clock at time 0.
    pub(crate) epoch: u64,
    /// The place of each of the trace's processes.
    pub(crate) places: Vec<ProcessPlace>,
}

/// Where a process of the summary lies in the source and among the others.
pub(crate) struct ProcessPlace {
    /// The position of its part among the source's processes.
    pub(crate) part: usize,
    /// The time of its first record.
    pub(crate) began: u64,
    /// The instances of the processes before it, after which its own are numbered.
    pub(crate) instances_before: u64,
    pub(crate) totals: Totals,
}

/// One process, with ids of its own.
struct OneProcess {
    tags: Vec<(String, String)>,
    /// The process, if it started CUDA.
    process: Option<Process>,
    began: u64,
    tables: Tables,
    summary: Summary,
    log: Log,
}

/// What the readers of all processes go by.
struct Common<'a> {
    request: &'a Request,
    epoch: u64,
    run_failed: bool,
    kept_chunks: usize,
    readers: usize,
    /// The chunks from which a process is folded on a thread of its own.
    relayed_from: u64,
    demangled: Demangled,
    tick: Tick<'a>,
}

/// Reads a trace once. The summary's size does not follow the number of launches.
pub fn summarise(source: Arc<Source>, request: Request, tick: Tick<'_>) -> io::Result<Summarised> {
    let notes = run::read_run(&Reader::new(&source.run, &|| ())?);
    let readers = (source.processes.len()).clamp(1, rayon::current_num_threads());
    let common = Common {
        request: &request,
        epoch: epoch(&source)?,
        run_failed: notes
            .run
            .as_ref()
            .is_some_and(|run| run.ending.is_failure()),
        kept_chunks: KEPT_CHUNKS / readers,
        readers,
        // A reader blocks its core while its second thread may need others, so some must stay free.
        relayed_from: match source
            .processes
            .iter()
            .filter(|part| part.chunks() >= LONG)
            .count()
        {
            long if 2 * long <= rayon::current_num_threads() => LONG,
            _ => u64::MAX,
        },
        demangled: Demangled::default(),
        tick,
    };
    let mut merger = Merger {
        tables: Tables::new(Demangled::default()),
        ..Merger::default()
    };
    (merger.trace.run, merger.trace.problems) = (notes.run, notes.log.problems);
    merger.add_tags(notes.tags);
    if let [only] = &source.processes[..] {
        merger.add(0, common.summarise(only)?);
    } else {
        let size = BATCH * rayon::current_num_threads();
        for (first, batch) in (0..).step_by(size).zip(source.processes.chunks(size)) {
            let read: Vec<_> = batch
                .par_iter()
                .map(|part| common.summarise(part))
                .collect();
            for (part, summarised) in (first..).zip(read) {
                merger.add(part, summarised?);
            }
        }
    }
    merger.trace.grouping = request.grouping.clone();
    Ok(Summarised {
        epoch: common.epoch,
        places: std::mem::take(&mut merger.places),
        trace: merger.finish(),
        source,
        request,
    })
}

/// Time 0 is when the first process began.
fn epoch(source: &Source) -> io::Result<u64> {
    for part in &source.processes {
        if let Some(wall_clock) = run::wall_clock(&Reader::new(part, &|| ())?) {
            return Ok(wall_clock);
        }
    }
    Ok(0)
}

impl Common<'_> {
    fn summarise(&self, part: &Part) -> io::Result<OneProcess> {
        let job = Job {
            part,
            id: Id::at(0),
            epoch: self.epoch,
            request: self.request,
            tick: self.tick,
            kept_chunks: self.kept_chunks,
            readers: self.readers,
        };
        let mut tables = Tables::new(Arc::clone(&self.demangled));
        let reader = ProcessReader::open(job, &mut tables)?;
        let (definitions, began) = (reader.definitions().clone(), reader.next_time());
        let was_cut_short = definitions.process.ending != Ending::Exited(0);
        let keep_tails = self.run_failed || was_cut_short || !reader.rules_out_fault();
        let (id, process, request) = (definitions.id, &definitions.process, self.request);
        // A relay works on a copy of the tables, which must have the program's name already.
        tables.names.id_of(&*process.program);
        let begin = || Summariser::new(id, process, request, keep_tails);
        let read = |tables: &mut Tables, sink: &mut dyn Sink| reader.finish(tables, sink);
        let (log, summary) = if part.chunks() >= self.relayed_from {
            relayed(&mut tables, request.warm_ups, begin, read)?
        } else {
            let mut sink = begin();
            (read(&mut tables, &mut sink), sink.into_summary(&mut tables))
        };
        Ok(OneProcess {
            tags: definitions.tags.clone(),
            process: (definitions.uses_cuda).then(|| definitions.process.clone()),
            began: began.unwrap_or(0),
            summary,
            tables,
            log,
        })
    }
}

#[derive(Default)]
struct Merger {
    trace: Trace,
    tables: Tables,
    /// Made when a second process comes.
    call_ids: Option<CallIds>,
    places: Vec<ProcessPlace>,
    instances: u64,
}

impl Merger {
    /// The first value of a key stands.
    fn add_tags(&mut self, tags: Vec<(String, String)>) {
        for (key, value) in tags {
            if self.trace.tags.iter().all(|(known, _)| *known != key) {
                self.trace.tags.push((key, value));
            }
        }
    }

    fn add(&mut self, part: usize, read: OneProcess) {
        self.add_tags(read.tags);
        let Some(mut process) = read.process else {
            return;
        };
        let (trace, mut log, mut summary) = (&mut self.trace, read.log, read.summary);
        let id = Id::at(trace.processes.len());
        if trace.processes.is_empty() {
            (self.tables, trace.summary) = (read.tables, summary);
        } else {
            let ids = Renumbering::new(id, read.tables, &mut self.tables);
            ids.process(&mut process);
            ids.log(&mut log);
            ids.summary(&mut summary);
            let call_ids = (self.call_ids).get_or_insert_with(|| trace.summary.call_ids());
            (trace.summary).merge(summary, call_ids, &self.tables.works.table);
        }
        process.runs_pytest = log.runs_pytest;
        trace.processes.push(process);
        self.places.push(ProcessPlace {
            part,
            began: read.began,
            instances_before: self.instances,
            totals: log.totals,
        });
        trace.domains.extend(log.domains.values().cloned());
        trace.window += log.window();
        trace.bystanders.merge(&log.bystanders);
        trace.skips_times |= log.skipped > 0;
        self.instances += log.instances;
        trace.totals += log.totals;
        trace
            .problems
            .extend(log.problems.into_iter().map(|problem| Problem {
                process: Some(id),
                ..problem
            }));
        let failures = log.failures.table.into_values().into_iter();
        for (failure, count) in failures.zip(log.failure_counts) {
            trace.failed_calls.push(FailedCall {
                process: id,
                failure,
                count,
            });
        }
        for (origin, delays) in log.delays {
            let call = origin.map(|origin| (&self.tables.origins.table[origin]).into());
            trace.delays.entry(call).or_default().merge(&delays);
        }
    }

    fn finish(self) -> Trace {
        let mut trace = Trace {
            names: self.tables.names.table,
            paths: self.tables.paths.table,
            sources: self.tables.sources.table,
            origins: self.tables.origins.table,
            works: self.tables.works.table,
            placements: self.tables.placements.table,
            gpus: self.tables.gpus.table,
            kernels: self.tables.kernels,
            ..self.trace
        };
        trace.summary.sort();
        trace.summary.lend_readings_to_replays(&trace.works);
        kernels::name_all(&mut trace.kernels);
        if trace.processes.is_empty() && trace.is_complete() {
            let mut log = Log::default();
            let message = "CUDA never started, so nothing was launched";
            log.problem(ProblemKind::CudaNeverStarted, false, message);
            trace.problems.append(&mut log.problems);
        }
        trace
    }
}

#[cfg(test)]
mod tests {
    use std::path::{Path, PathBuf};

    use launchtrace_model::select::Selection;
    use launchtrace_synthetic::{Settings, shapes};

    use super::*;

    /// All that is read of a process, record by record.
    fn stepwise(common: &Common<'_>, part: &Part) -> (Summary, Log, Tables) {
        let (mut tables, request) = (Tables::new(Demangled::default()), common.request);
        let job = Job {
            part,
            id: Id::at(0),
            epoch: common.epoch,
            request,
            tick: &|| (),
            kept_chunks: 0,
            readers: 1,
        };
        let mut reader = ProcessReader::open(job, &mut tables).unwrap();
        let process = &reader.definitions().process.clone();
        tables.names.id_of(&*process.program);
        let mut sink = Summariser::new(job.id, process, request, true);
        crate::IS_STEPWISE.set(true);
        while reader.next_time().is_some() {
            reader.advance(&mut tables, &mut sink, 1);
        }
        let log = reader.finish(&mut tables, &mut sink);
        crate::IS_STEPWISE.set(false);
        (sink.into_summary(&mut tables), log, tables)
    }

    fn describe((summary, log, tables): (Summary, Log, Tables)) -> String {
        let noted = (log.totals, log.skipped, log.problems, log.bystanders);
        format!("{summary:?} {noted:?} {:?}", tables.works.table)
    }

    /// Streaks, series, records that are joined in order, kept chunks and a second thread must change nothing.
    fn assert_alike(path: &Path) {
        let for_checks = Request {
            contents: true,
            waits: true,
            steady: Some(Selection::default()),
            warm_ups: 1,
            ..Request::default()
        };
        let source = crate::source(path).unwrap();
        for (request, relayed_from) in [(Request::default(), u64::MAX), (for_checks, 0)] {
            let common = Common {
                request: &request,
                epoch: epoch(&source).unwrap(),
                run_failed: true,
                kept_chunks: KEPT_CHUNKS,
                readers: 1,
                relayed_from,
                demangled: Demangled::default(),
                tick: &|| (),
            };
            for part in &source.processes {
                let read = common.summarise(part).unwrap();
                let quick = describe((read.summary, read.log, read.tables));
                assert!(
                    quick == describe(stepwise(&common, part)),
                    "{}",
                    path.display()
                );
            }
        }
    }

    #[test]
    fn every_recording_reads_as_it_does_record_by_record() {
        let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../tests/traces");
        let files = walkdir::WalkDir::new(stored).into_iter();
        let mut traces: Vec<PathBuf> = files.map(|file| file.unwrap().into_path()).collect();
        traces.retain(|path| path.extension().is_some_and(|end| end == "ltrace"));
        assert!(traces.len() > 100);
        traces.iter().for_each(|path| assert_alike(path));
    }

    #[test]
    fn synthetic_traces_read_as_they_do_record_by_record() {
        let directory = tempfile::tempdir().unwrap();
        let mixed = (1..20).map(|seed| ("mixed", 2000, seed));
        let others = shapes::SHAPES.map(|(shape, _)| (shape, 1500, 0));
        for (shape, launches, seed) in mixed.chain(others).chain([("loop", 70_000, 1)]) {
            let path = directory.path().join(format!("{shape}-{seed}.ltrace"));
            let settings = Settings {
                untimed: seed % 3 == 2,
                ..Settings::default()
            };
            shapes::write(shape, launches, seed, settings, &path);
            assert_alike(&path);
        }
    }
}
