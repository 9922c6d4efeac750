//! Writes the records that a tracer would have, straight into a packed trace. It panics on failure.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::BufWriter;
use std::path::Path;

use launchtrace_format::chunk::{CAPACITY, Codec, Stamp};
use launchtrace_format::*;

/// Threads beyond this many take over the lanes of earlier ones.
const LANES: u32 = 64;
const LONGEST_RECORD: usize = 4096;
const WRITABLE: &str = "the trace can be written";

/// What a process says of itself and its GPU as it starts.
pub struct Setup<'a> {
    pub process: Process<'a>,
    pub started: CudaStarted<'a>,
    pub device: Device<'a>,
}

impl<'a> Setup<'a> {
    /// A process that runs this command on a GPU with the limits of an H100.
    pub fn new(command: Vec<&'a [u8]>, timing: Timing) -> Self {
        Setup {
            process: Process {
                pid: 100,
                command,
                timing,
                ..Process::default()
            },
            started: CudaStarted::default(),
            device: Device {
                ordinal: 0,
                name: b"Synthetic GPU",
                major: 9,
                minor: 0,
                sms: 132,
                threads_per_sm: 2048,
                blocks_per_sm: 32,
                registers_per_sm: 65_536,
                shared_per_sm: 233_472,
                shared_reserved_per_block: 1024,
            },
        }
    }
}

/// A launch of one dimension.
pub fn launch(kernel: u32, grid: u32, block: u32) -> Launch {
    Launch {
        kernel,
        grid: [grid, 1, 1],
        block: [block, 1, 1],
        ..Launch::default()
    }
}

#[derive(Default)]
struct LaneWriter {
    sequence: u32,
    codec: Codec,
    chunk: Vec<u8>,
    thread: Option<u32>,
}

pub struct Writer {
    /// The host's clock, and what each record of a thread adds to it first.
    pub now: u64,
    pub tick: u64,
    /// Where the next driver calls are made from, and into.
    pub thread: u32,
    pub stream: u32,
    /// The id of the last driver call.
    pub correlation: u32,
    out: packed::Writer<BufWriter<File>>,
    process: u32,
    lanes: BTreeMap<(u32, Lane), LaneWriter>,
    streams: u32,
    kernels: u32,
}

impl Writer {
    pub fn create(path: &Path, setup: Setup<'_>) -> Self {
        let file = BufWriter::new(File::create(path).expect(WRITABLE));
        let mut writer = Writer {
            now: 0,
            tick: 1000,
            thread: 0,
            stream: 0,
            correlation: 0,
            out: packed::Writer::new(file).expect(WRITABLE),
            process: 0,
            lanes: BTreeMap::new(),
            streams: 0,
            kernels: 0,
        };
        writer.start(setup);
        writer
    }

    /// Ends this process's records. What follows is another's, which began at the same time.
    pub fn next_process(&mut self, setup: Setup<'_>) {
        self.flush();
        self.process += 1;
        (self.now, self.thread, self.streams, self.kernels) = Default::default();
        self.start(setup);
    }

    fn start(&mut self, setup: Setup<'_>) {
        self.define(Record::Process(setup.process));
        self.define(Record::CudaStarted(setup.started));
        self.define(Record::RecordsUsage);
        self.define(Record::Device(setup.device));
        self.new_stream(StreamKind::Legacy);
    }

    fn push(&mut self, part: u32, lane: Lane, stamp: Stamp, record: Record<'_>) {
        let writer = self.lanes.entry((part, lane)).or_default();
        writer.codec.encode(stamp, &record, &mut writer.chunk);
        if writer.chunk.len() + LONGEST_RECORD > CAPACITY {
            self.out
                .chunk(part, lane, writer.sequence, &writer.chunk)
                .expect(WRITABLE);
            (writer.sequence, writer.codec) = (writer.sequence + 1, Codec::default());
            writer.chunk.clear();
        }
    }

    fn stamp(&self, correlation: u32) -> Stamp {
        Stamp {
            time: self.now,
            correlation,
        }
    }

    pub fn define(&mut self, record: Record<'_>) {
        self.push(self.process, Lane::DEFINITIONS, self.stamp(0), record);
    }

    /// Writes a record of the current thread's.
    pub fn record(&mut self, record: Record<'_>) {
        self.now += self.tick;
        let lane = Lane(Lane::FIRST_HOST.0 + self.thread % LANES);
        let owner = &mut self.lanes.entry((self.process, lane)).or_default().thread;
        if owner.replace(self.thread) != Some(self.thread) {
            let tid = 100 + self.thread;
            self.push(self.process, lane, self.stamp(0), Record::Thread { tid });
        }
        let mut stamp = self.stamp(0);
        if matches!(record, Record::Submit { .. } | Record::GraphLaunched { .. }) {
            self.correlation = self.correlation.wrapping_add(1).max(1);
            stamp.correlation = self.correlation;
        }
        self.push(self.process, lane, stamp, record);
    }

    /// Makes a stream, into which later work goes.
    pub fn new_stream(&mut self, kind: StreamKind) {
        self.streams += 1;
        self.stream = self.streams;
        let (id, number) = (self.stream, self.stream_number());
        self.define(Record::Stream(Stream {
            id,
            number,
            kind,
            context: 1,
            ..Stream::default()
        }));
    }

    /// CUPTI numbers the legacy stream 7.
    fn stream_number(&self) -> u32 {
        self.stream + 6
    }

    /// Defines a kernel, and gives its id.
    pub fn kernel(&mut self, symbol: &[u8], attributes: Option<Attributes>) -> u32 {
        self.kernels += 1;
        self.define(Record::Kernel {
            id: self.kernels,
            symbol,
            attributes,
        });
        self.kernels
    }

    /// Defines a kernel that the GPU always runs in one shape, and gives that launch.
    pub fn timed_kernel(&mut self, symbol: &[u8], grid: u32, block: u32, registers: u32) -> Launch {
        let attributes = Attributes {
            registers,
            max_threads: 1024,
            ..Attributes::default()
        };
        let id = self.kernel(symbol, Some(attributes));
        let launch @ Launch { grid, block, .. } = launch(id, grid, block);
        let shape = GpuShape {
            id,
            symbol,
            grid,
            block,
            registers,
            ..GpuShape::default()
        };
        self.push(
            self.process,
            Lane::GPU,
            Stamp::default(),
            Record::GpuShape(shape),
        );
        launch
    }

    pub fn submit(&mut self, work: Work, node: NodeId, duration: u64) {
        self.record(Record::Submit {
            work,
            stream: self.stream,
            stack: 0,
            node,
            duration,
        });
    }

    /// The GPU's record of a kernel of the last driver call, for [`Self::deliver`].
    pub fn gpu_run(&self, kernel: u32, node: NodeId, start: u64, duration: u64) -> (Stamp, GpuRun) {
        let run = GpuRun {
            shape: kernel,
            stream_number: self.stream_number(),
            node,
            duration: Some(duration),
            ..GpuRun::default()
        };
        (
            Stamp {
                time: start,
                correlation: self.correlation,
            },
            run,
        )
    }

    pub fn deliver(&mut self, (stamp, run): (Stamp, GpuRun)) {
        self.push(self.process, Lane::GPU, stamp, Record::GpuRun(run));
    }

    /// Launches a [timed kernel](Self::timed_kernel), which starts 500 ns after its launch returns.
    pub fn run(&mut self, launch: Launch, host_time: u64, gpu_time: u64) {
        self.submit(Work::Kernel(launch), NodeId::default(), host_time);
        self.deliver(self.gpu_run(launch.kernel, NodeId::default(), self.now + 500, gpu_time));
    }

    pub fn wait(&mut self, cause: WaitCause, target: u64, duration: u64) {
        self.record(Record::Wait {
            cause,
            target,
            stack: 0,
            duration,
        });
    }

    pub fn open(&mut self, domain: u32, text: &[u8]) {
        self.record(Record::RangeOpened {
            id: 0,
            domain,
            name: 0,
            text,
        });
    }

    pub fn close(&mut self, domain: u32) {
        self.record(Record::RangeClosed { id: 0, domain });
    }

    /// Notes how the wrapper saw its command end.
    pub fn end_run(&mut self, status: Option<u32>, signal: Option<u32>) {
        let run = Run {
            status,
            signal,
            ..Run::default()
        };
        self.push(packed::RUN, Lane::NOTES, Stamp::default(), Record::Run(run));
    }

    fn flush(&mut self) {
        for ((part, lane), writer) in std::mem::take(&mut self.lanes) {
            self.out
                .chunk(part, lane, writer.sequence, &writer.chunk)
                .expect(WRITABLE);
        }
    }

    pub fn finish(mut self) {
        self.flush();
        self.out.finish().expect(WRITABLE);
    }
}
