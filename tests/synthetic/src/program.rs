//! A made-up program with library calls, graphs, and times that vary as real ones do.

use std::collections::BTreeMap;

use launchtrace_format::chunk::Stamp;
use launchtrace_format::{GpuRun, GraphChange, Launch, NodeId, Record, WaitCause, Work};

use crate::Writer;

const KERNELS: u32 = 48;
/// The id of the first registered name.
const CCCL: u32 = 1;
const ALGORITHMS: [&str; 4] = [
    "cub::DeviceScan",
    "cub::DeviceSelect",
    "cub::DeviceMergeSort",
    "cub::DeviceRadixSort",
];

#[derive(Clone, Copy, Default)]
pub struct Settings {
    /// One kernel has another block size, and another is launched twice in a row.
    pub changed: bool,
    pub untimed: bool,
}

pub struct Program<'w> {
    pub out: &'w mut Writer,
    pub rng: fastrand::Rng,
    /// The share of GPU records that come much later than the others, in 256ths.
    pub stragglers: u8,
    pub launches: u64,
    settings: Settings,
    kernels: Vec<Launch>,
    held_back: Vec<(Stamp, GpuRun)>,
    /// The launches of each graph, of which the last may be under capture.
    graphs: Vec<Vec<Launch>>,
    is_capturing: bool,
    gpu_free_at: BTreeMap<u32, u64>,
}

impl<'w> Program<'w> {
    pub fn start(out: &'w mut Writer, seed: u64, settings: Settings) -> Self {
        // The ids wrap early in every run.
        (out.correlation, out.tick) = (u32::MAX - 1000, 300);
        for (id, name) in (CCCL..).zip(["CCCL"].iter().chain(&ALGORITHMS)) {
            out.define(Record::Name {
                id,
                text: name.as_bytes(),
            });
        }
        let kernel = |id: u32| {
            let symbol = format!("_ZN9synthetic9kernel_{id:02}IiEEvPT_");
            let block = if settings.changed && id == 1 {
                128
            } else {
                256
            };
            out.timed_kernel(symbol.as_bytes(), 33 * id, block, 16 + id)
        };
        Program {
            kernels: (1..=KERNELS).map(kernel).collect(),
            out,
            rng: fastrand::Rng::with_seed(seed << 1 | u64::from(settings.changed)),
            stragglers: 0,
            launches: 0,
            settings,
            held_back: Vec::new(),
            graphs: Vec::new(),
            is_capturing: false,
            gpu_free_at: BTreeMap::new(),
        }
    }

    /// A time within a tenth of `typical`, but now and then several times as long.
    fn about(&mut self, typical: u64) -> u64 {
        let stall = if self.rng.u8(..100) == 0 {
            self.rng.u64(..4 * typical)
        } else {
            0
        };
        self.rng.u64(typical * 9 / 10..=typical * 11 / 10) + stall
    }

    /// Spends the time of a driver call, and gives it.
    fn enter(&mut self) -> u64 {
        let duration = self.about(3500);
        self.out.now += duration;
        duration
    }

    /// Launches the kernel that `number`, which is any number, picks.
    pub fn launch(&mut self, number: u32) {
        let launch = self.kernels[(number % KERNELS) as usize];
        for _ in 0..=u8::from(self.settings.changed && launch.kernel == 2) {
            let graph = self.graphs.len() as u32;
            match self.graphs.last_mut().filter(|_| self.is_capturing) {
                Some(nodes) => {
                    let node = node_id(graph, nodes.len() as u32, false);
                    nodes.push(launch);
                    self.submit(Work::Kernel(launch), node);
                }
                None => {
                    self.submit(Work::Kernel(launch), NodeId::default());
                    self.run(launch.kernel, NodeId::default());
                }
            }
        }
    }

    pub fn submit(&mut self, work: Work, node: NodeId) {
        let duration = self.enter();
        self.out.submit(work, node, duration);
    }

    /// The GPU runs a kernel of the last driver call.
    fn run(&mut self, kernel: u32, node: NodeId) {
        self.launches += 1;
        if self.settings.untimed {
            return;
        }
        let gap = self.about(600);
        // A GPU's clock ticks every 32 ns.
        let duration = self.about(1000 + 50 * u64::from(kernel)) / 32 * 32;
        let free_at = self.gpu_free_at.entry(self.out.stream).or_default();
        let start = self.out.now.max(*free_at) + gap;
        *free_at = start + duration;
        let run = self.out.gpu_run(kernel, node, start, duration);
        match self.rng.u8(..) < self.stragglers {
            true => self.held_back.push(run),
            false => self.out.deliver(run),
        }
    }

    /// Captures what `body` launches as a chain, and gives the graph's number.
    pub fn capture(&mut self, body: impl FnOnce(&mut Self)) -> u32 {
        self.graphs.push(Vec::new());
        let graph = self.graphs.len() as u32;
        self.out.record(Record::CaptureBegan {
            stack: 0,
            duration: 0,
        });
        self.is_capturing = true;
        body(self);
        self.is_capturing = false;
        self.out.record(Record::CaptureEnded {
            result: 0,
            stack: 0,
            duration: 0,
        });
        for (index, &launch) in (0..).zip(&self.graphs[graph as usize - 1]) {
            self.out.record(Record::GraphNode {
                node: node_id(graph, index, false),
                parent: 0,
                body: 0,
                work: Work::Kernel(launch),
            });
        }
        self.out.record(Record::GraphReady {
            exec: graph.into(),
            graph: node_id(graph, 0, true).graph,
            change: GraphChange::Instantiated,
            stack: 0,
            duration: 0,
        });
        graph
    }

    pub fn replay(&mut self, graph: u32) {
        let duration = self.enter();
        self.out.record(Record::GraphLaunched {
            exec: graph.into(),
            stream: self.out.stream,
            stack: 0,
            duration,
        });
        for index in 0..self.graphs[graph as usize - 1].len() {
            let kernel = self.graphs[graph as usize - 1][index].kernel;
            self.run(kernel, node_id(graph, index as u32, true));
        }
    }

    /// A library call of `kernels` launches. `kind` is any number; it picks the name and kernels.
    pub fn call(&mut self, kind: u32, kernels: u32) {
        self.out.record(Record::RangeOpened {
            id: 0,
            domain: CCCL,
            name: CCCL + 1 + kind % ALGORITHMS.len() as u32,
            text: b"",
        });
        (kind..kind + kernels).for_each(|number| self.launch(number));
        self.out.close(CCCL);
    }

    pub fn wait(&mut self, cause: WaitCause, target: u64) {
        let free_at = self.gpu_free_at.get(&self.out.stream).copied().unwrap_or(0);
        let duration = free_at.saturating_sub(self.out.now) + self.about(2000);
        self.out.now += duration;
        self.out.wait(cause, target, duration);
    }

    pub fn wait_for_stream(&mut self) {
        self.wait(WaitCause::Stream, self.out.stream.into());
    }

    pub fn finish(mut self) {
        self.wait(WaitCause::Context, 0);
        self.held_back
            .into_iter()
            .for_each(|run| self.out.deliver(run));
        self.out.define(Record::Exit { status: 0 });
    }
}

/// A captured graph and its executable have a number each.
fn node_id(graph: u32, index: u32, is_executable: bool) -> NodeId {
    let graph = 2 * graph + u32::from(is_executable);
    NodeId { graph, index }
}
