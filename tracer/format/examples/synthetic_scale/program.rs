//! A made-up program, which writes what a tracer would have recorded of it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter};

use launchtrace_format::chunk::{CAPACITY, Codec, Stamp};
use launchtrace_format::*;

pub type Output = packed::Writer<BufWriter<File>>;

const KERNELS: u32 = 48;
/// Ids of registered names.
const CCCL: u32 = 1;
const ALGORITHMS: [&str; 4] = [
    "cub::DeviceScan",
    "cub::DeviceSelect",
    "cub::DeviceMergeSort",
    "cub::DeviceRadixSort",
];
/// Threads beyond this many take over the lanes of earlier ones.
const LANES: u32 = 64;

#[derive(Clone, Copy, Default)]
pub struct Settings {
    /// One kernel has another block size, and another is launched twice in a row.
    pub changed: bool,
    pub untimed: bool,
}

#[derive(Default)]
struct LaneWriter {
    sequence: u32,
    codec: Codec,
    chunk: Vec<u8>,
    thread: Option<u32>,
}

pub struct Program<'o> {
    pub rng: fastrand::Rng,
    /// Where the next driver calls are made from, and into.
    pub thread: u32,
    pub stream: u32,
    /// The share of GPU records that come much later than the others, in 256ths.
    pub stragglers: u8,
    pub launches: u64,
    out: &'o mut Output,
    process: u32,
    settings: Settings,
    lanes: BTreeMap<Lane, LaneWriter>,
    held_back: Vec<(Stamp, GpuRun)>,
    /// The kernels of each graph, and the graph that is being captured.
    graphs: Vec<Vec<u32>>,
    capturing: bool,
    streams: u32,
    correlation: u32,
    now: u64,
    gpu_free_at: BTreeMap<u32, u64>,
}

impl<'o> Program<'o> {
    pub fn start(out: &'o mut Output, process: u32, settings: Settings) -> io::Result<Self> {
        let mut program = Program {
            rng: fastrand::Rng::with_seed(u64::from(process) << 1 | u64::from(settings.changed)),
            thread: 0,
            stream: 1,
            stragglers: 0,
            launches: 0,
            out,
            process,
            settings,
            lanes: BTreeMap::new(),
            held_back: Vec::new(),
            graphs: Vec::new(),
            capturing: false,
            streams: 0,
            // The ids wrap early in every run.
            correlation: u32::MAX - 1000,
            now: 1,
            gpu_free_at: BTreeMap::new(),
        };
        program.define_machine()?;
        program.new_stream(StreamKind::Legacy)?;
        for (id, name) in (CCCL..).zip(["CCCL"].iter().chain(&ALGORITHMS)) {
            let text = name.as_bytes();
            program.define(Record::Name { id, text })?;
        }
        (1..=KERNELS).try_for_each(|id| program.define_kernel(id))?;
        Ok(program)
    }

    fn push(&mut self, lane: Lane, stamp: Stamp, record: Record<'_>) -> io::Result<()> {
        const LONGEST_RECORD: usize = 256;
        let writer = self.lanes.entry(lane).or_default();
        writer.codec.encode(stamp, &record, &mut writer.chunk);
        if writer.chunk.len() + LONGEST_RECORD > CAPACITY {
            (self.out).chunk(self.process, lane, writer.sequence, &writer.chunk)?;
            (writer.sequence, writer.codec) = (writer.sequence + 1, Codec::default());
            writer.chunk.clear();
        }
        Ok(())
    }

    fn stamp(&self, correlation: u32) -> Stamp {
        let time = self.now;
        Stamp { time, correlation }
    }

    fn define(&mut self, record: Record<'_>) -> io::Result<()> {
        self.push(Lane::DEFINITIONS, self.stamp(0), record)
    }

    fn define_machine(&mut self) -> io::Result<()> {
        self.define(Record::Process(Process {
            pid: 1 + self.process,
            rank: Some(self.process),
            command: vec![b"synthetic"],
            timing: match self.settings.untimed {
                true => Timing::None,
                false => Timing::Kernels,
            },
            ..Process::default()
        }))?;
        self.define(Record::CudaStarted(CudaStarted {
            gpu_clock: self.now,
            ..CudaStarted::default()
        }))?;
        self.define(Record::Device(Device {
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
        }))
    }

    /// Later work goes into it.
    pub fn new_stream(&mut self, kind: StreamKind) -> io::Result<()> {
        self.streams += 1;
        self.stream = self.streams;
        self.define(Record::Stream(Stream {
            id: self.stream,
            number: self.stream,
            kind,
            ..Stream::default()
        }))
    }

    fn define_kernel(&mut self, id: u32) -> io::Result<()> {
        let symbol = format!("_ZN9synthetic9kernel_{id:02}IiEEvPT_");
        let (symbol, registers) = (symbol.as_bytes(), 16 + id);
        let attributes = Some(Attributes {
            registers,
            max_threads: 1024,
            ..Attributes::default()
        });
        self.define(Record::Kernel {
            id,
            symbol,
            attributes,
        })?;
        let Launch { grid, block, .. } = self.configuration(id);
        let shape = GpuShape {
            id,
            symbol,
            grid,
            block,
            registers,
            ..GpuShape::default()
        };
        self.push(Lane::GPU, Stamp::default(), Record::GpuShape(shape))
    }

    fn configuration(&self, kernel: u32) -> Launch {
        let threads = if self.settings.changed && kernel == 1 {
            128
        } else {
            256
        };
        Launch {
            kernel,
            grid: [33 * kernel, 1, 1],
            block: [threads, 1, 1],
            ..Launch::default()
        }
    }

    /// Within a tenth of `typical`, but now and then several times as long.
    fn about(&mut self, typical: u64) -> u64 {
        let stall = if self.rng.u8(..100) == 0 {
            self.rng.u64(..4 * typical)
        } else {
            0
        };
        self.rng.u64(typical * 9 / 10..=typical * 11 / 10) + stall
    }

    /// Writes a record of the current thread's.
    pub fn record(&mut self, record: Record<'_>) -> io::Result<()> {
        self.now += self.about(300);
        let lane = Lane(Lane::FIRST_HOST.0 + self.thread % LANES);
        let owner = &mut self.lanes.entry(lane).or_default().thread;
        if owner.replace(self.thread) != Some(self.thread) {
            let tid = self.thread + 1;
            self.push(lane, self.stamp(0), Record::Thread { tid })?;
        }
        let is_call = matches!(record, Record::Submit { .. } | Record::GraphLaunched { .. });
        self.push(
            lane,
            self.stamp(if is_call { self.correlation } else { 0 }),
            record,
        )
    }

    /// Begins a driver call, and gives its duration.
    fn enter(&mut self) -> u64 {
        let duration = self.about(3500);
        self.now += duration;
        self.correlation = self.correlation.wrapping_add(1).max(1);
        duration
    }

    /// `number` is any number; it picks one of the kernels.
    pub fn launch(&mut self, number: u32) -> io::Result<()> {
        let kernel = 1 + number % KERNELS;
        for _ in 0..if self.settings.changed && kernel == 2 {
            2
        } else {
            1
        } {
            let mut node = NodeId::default();
            if self.capturing {
                let graph = self.graphs.len() as u32;
                let kernels = self.graphs.last_mut().expect("a capture has its graph");
                node = node_id(graph, kernels.len() as u32, false);
                kernels.push(kernel);
            }
            self.submit(Work::Kernel(self.configuration(kernel)), node)?;
            if !self.capturing {
                self.run(kernel, node)?;
            }
        }
        Ok(())
    }

    pub fn submit(&mut self, work: Work, node: NodeId) -> io::Result<()> {
        let (duration, stream, stack) = (self.enter(), self.stream, 0);
        self.record(Record::Submit {
            work,
            stream,
            stack,
            node,
            duration,
        })
    }

    /// The GPU runs a kernel of the last driver call.
    fn run(&mut self, kernel: u32, node: NodeId) -> io::Result<()> {
        self.launches += 1;
        if self.settings.untimed {
            return Ok(());
        }
        // A GPU's clock ticks every 32 ns.
        let (gap, duration) = (
            self.about(600),
            self.about(1000 + 50 * u64::from(kernel)) / 32 * 32,
        );
        let free_at = self.gpu_free_at.entry(self.stream).or_default();
        let (time, correlation) = (self.now.max(*free_at) + gap, self.correlation);
        *free_at = time + duration;
        let run = GpuRun {
            shape: kernel,
            stream_number: self.stream,
            node,
            duration: Some(duration),
            ..GpuRun::default()
        };
        let stamp = Stamp { time, correlation };
        if self.rng.u8(..) < self.stragglers {
            self.held_back.push((stamp, run));
            return Ok(());
        }
        self.push(Lane::GPU, stamp, Record::GpuRun(run))
    }

    /// Captures what `body` launches as a chain, and gives the graph's number.
    pub fn capture(&mut self, body: impl FnOnce(&mut Self) -> io::Result<()>) -> io::Result<u32> {
        self.graphs.push(Vec::new());
        let graph = self.graphs.len() as u32;
        self.record(Record::CaptureBegan)?;
        self.capturing = true;
        body(self)?;
        self.capturing = false;
        self.record(Record::CaptureEnded { result: 0 })?;
        for (index, kernel) in (0..).zip(self.graphs[graph as usize - 1].clone()) {
            self.record(Record::GraphNode {
                node: node_id(graph, index, false),
                parent: 0,
                body: 0,
                work: Work::Kernel(self.configuration(kernel)),
            })?;
        }
        self.record(Record::GraphReady {
            exec: graph.into(),
            graph: node_id(graph, 0, true).graph,
            change: GraphChange::Instantiated,
        })?;
        Ok(graph)
    }

    pub fn replay(&mut self, graph: u32) -> io::Result<()> {
        let (exec, stream, stack, duration) = (graph.into(), self.stream, 0, self.enter());
        self.record(Record::GraphLaunched {
            exec,
            stream,
            stack,
            duration,
        })?;
        let kernels = &self.graphs[graph as usize - 1];
        if self.settings.untimed {
            self.launches += kernels.len() as u64;
            return Ok(());
        }
        let mut nodes = (0..).zip(kernels.clone());
        nodes.try_for_each(|(index, kernel)| self.run(kernel, node_id(graph, index, true)))
    }

    pub fn open(&mut self, text: &str) -> io::Result<()> {
        let (id, domain, name, text) = (0, 0, 0, text.as_bytes());
        self.record(Record::RangeOpened {
            id,
            domain,
            name,
            text,
        })
    }

    pub fn close(&mut self) -> io::Result<()> {
        self.record(Record::RangeClosed { id: 0, domain: 0 })
    }

    /// A library call of `kernels` launches. `kind` is any number; it picks the name and kernels.
    pub fn call(&mut self, kind: u32, kernels: u32) -> io::Result<()> {
        self.record(Record::RangeOpened {
            id: 0,
            domain: CCCL,
            name: CCCL + 1 + kind % ALGORITHMS.len() as u32,
            text: b"",
        })?;
        (kind..kind + kernels).try_for_each(|number| self.launch(number))?;
        self.record(Record::RangeClosed {
            id: 0,
            domain: CCCL,
        })
    }

    pub fn wait(&mut self, cause: WaitCause, target: u64) -> io::Result<()> {
        let free_at = self.gpu_free_at.get(&self.stream).copied().unwrap_or(0);
        let duration = free_at.saturating_sub(self.now) + self.about(2000);
        self.now += duration;
        self.record(Record::Wait {
            cause,
            target,
            stack: 0,
            duration,
        })
    }

    pub fn wait_for_stream(&mut self) -> io::Result<()> {
        self.wait(WaitCause::Stream, self.stream.into())
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.wait(WaitCause::Context, 0)?;
        for (stamp, run) in std::mem::take(&mut self.held_back) {
            self.push(Lane::GPU, stamp, Record::GpuRun(run))?;
        }
        self.define(Record::Exit { status: 0 })?;
        let mut lanes = self.lanes.iter();
        lanes.try_for_each(|(&lane, it)| self.out.chunk(self.process, lane, it.sequence, &it.chunk))
    }
}

/// A captured graph and its executable have a number each.
fn node_id(graph: u32, index: u32, is_executable: bool) -> NodeId {
    let graph = 2 * graph + u32::from(is_executable);
    NodeId { graph, index }
}
