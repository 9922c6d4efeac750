//! Reads one process, a given number of records at a time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io;
use std::rc::Rc;

use launchtrace_format::Lane;
use launchtrace_format::source::{Cursor, Part, Reader};
use launchtrace_model::{Id, Process, Request, Timing};

use super::builder::{Builder, OpenInstances};
use super::calls::Grouper;
use super::definitions::Definitions;
use super::gpu::{self, Index, Join};
use super::host::{Host, LaneThread};
use super::log::Log;
use super::sink::{Discard, Sink};
use super::tables::Tables;

/// The records after which a sink may pass on what it has gathered.
const BETWEEN_PAUSES: usize = 512;

/// Which process to read, and how.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub part: &'a Part,
    pub id: Id<Process>,
    /// The wall clock at the trace's time 0.
    pub epoch: u64,
    pub request: &'a Request,
    pub tick: &'a dyn Fn(),
    /// A GPU lane of at most so many chunks is held from its first decoding until it is needed.
    pub kept_chunks: usize,
    /// The readers that are open together, and so share the memory for decoding ahead.
    pub readers: usize,
}

pub struct ProcessReader<'a> {
    reader: Reader<'a>,
    index: Rc<Index>,
    host: Host<'a>,
    lanes: Vec<HostLane<'a>>,
    /// The lanes that have records left, the one with the earliest on top.
    heads: BinaryHeap<Reverse<Head>>,
    /// The time of the last record that was read.
    now: u64,
    log: Log,
    slots: OpenInstances,
}

struct HostLane<'a> {
    cursor: Cursor<'a>,
    thread: LaneThread,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Head {
    /// The time of the lane's next record, on the host's own clock.
    time: u64,
    lane: usize,
}

impl<'a> ProcessReader<'a> {
    pub fn open(job: Job<'a>, tables: &mut Tables) -> io::Result<Self> {
        let (reader, mut log) = (Reader::new(job.part, job.tick)?, Log::default());
        let definitions = Rc::new(Definitions::read(
            tables, &mut log, &reader, job.id, job.epoch,
        ));
        let index = Rc::new(Index::scan(
            &reader,
            &definitions,
            &mut log,
            job.kept_chunks,
        ));
        let mut opened = Self::start(job, reader, &definitions, &index);
        opened.log = log;
        if !index.uncorrelated.is_empty() {
            let reader = Reader::new(job.part, &|| ())?;
            let mut survey = Self::start(job, reader, &definitions, &index);
            survey.host.graphs.sharing.is_surveying = true;
            survey.advance(tables, &mut Discard, usize::MAX);
            opened.host.graphs.sharing = survey.host.graphs.sharing;
            opened.host.graphs.sharing.is_surveying = false;
        }
        Ok(opened)
    }

    fn start(
        job: Job<'a>,
        reader: Reader<'a>,
        definitions: &Rc<Definitions>,
        index: &Rc<Index>,
    ) -> Self {
        let grouper = Grouper::new(definitions, job.request);
        let join = Join::new(&reader, definitions, index, job.readers);
        let mut host = Host::new(Rc::clone(definitions), grouper, join);
        let is_wanted = |&lane: &Lane| lane >= Lane::FIRST_HOST && definitions.uses_cuda;
        let mut lanes: Vec<HostLane> = (job.part.lanes().filter(is_wanted))
            .map(|lane| HostLane {
                cursor: reader.lane(lane),
                thread: host.begin_thread(0),
            })
            .collect();
        let heads = lanes.iter_mut().enumerate().filter_map(|(lane, unread)| {
            let time = unread.cursor.next_time()?;
            Some(Reverse(Head { time, lane }))
        });
        ProcessReader {
            heads: heads.collect(),
            reader,
            index: Rc::clone(index),
            host,
            lanes,
            now: 0,
            log: Log::default(),
            slots: OpenInstances::default(),
        }
    }

    pub fn definitions(&self) -> &Rc<Definitions> {
        &self.host.definitions
    }

    /// Whether the GPU's records rule out a fault, after which some of them have no time.
    pub fn rules_out_fault(&self) -> bool {
        let process = &self.definitions().process;
        process.timing != Timing::None && !process.is_sampled && !self.index.has_untimed_records
    }

    /// The time of the next record, if any is left.
    pub fn next_time(&self) -> Option<u64> {
        let Reverse(head) = self.heads.peek()?;
        Some(self.host.definitions.host_time(head.time))
    }

    /// Reads up to so many records, in order of time. A streak counts as part of the record before it,
    /// and none follows the last.
    pub fn advance(&mut self, tables: &mut Tables, sink: &mut dyn Sink, mut records: usize) {
        let mut builder = Builder {
            tables,
            log: &mut self.log,
            sink,
            slots: &mut self.slots,
        };
        while records > 0
            && let Some(Reverse(Head { lane, .. })) = self.heads.pop()
        {
            // Of two records with the same time, that of the lower lane comes first.
            let turn_ends = (self.heads.peek()).map_or(u64::MAX, |Reverse(next)| {
                next.time.saturating_sub((next.lane < lane).into())
            });
            let HostLane { cursor, thread } = &mut self.lanes[lane];
            while let Some(time) = cursor.next_time() {
                if time > turn_ends || records == 0 {
                    self.heads.push(Reverse(Head { time, lane }));
                    break;
                }
                records -= 1;
                let until = (records > 0).then_some(turn_ends);
                let end = self.host.read(&mut builder, thread, cursor, until);
                self.now = end.unwrap_or_else(|| self.host.definitions.host_time(time));
            }
        }
    }

    /// Reads the rest, and ends whatever is still open.
    pub fn finish(mut self, tables: &mut Tables, sink: &mut dyn Sink) -> Log {
        while !self.heads.is_empty() {
            self.advance(tables, sink, BETWEEN_PAUSES);
            sink.pause(tables);
        }
        let (mut host, log) = (self.host, &mut self.log);
        let mut builder = Builder {
            tables,
            log,
            sink,
            slots: &mut self.slots,
        };
        (host.grouper).finish(&mut builder, self.now);
        gpu::review_kernels(tables, log, &host.definitions);
        host.graphs.finish(log, &host.definitions, &self.index);
        host.join.finish(log);
        log.note_lost_chunks(self.reader.lost());
        self.log
    }
}
