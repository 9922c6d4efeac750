//! Made-up traces of one process. No GPU is behind them.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::UNIX_EPOCH;

use launchtrace_format::chunk::{Builder, Stamp};
use launchtrace_format::{
    Blocking, CudaStarted, Device, Direction, Lane, Launch, Module, Process, Record, Run, Stream,
    Timing, WaitCause, Work, packed,
};

pub struct Synthetic {
    lanes: BTreeMap<Lane, Builder>,
    thread: Lane,
    kernels: Vec<String>,
    now: u64,
    ending: Option<Run<'static>>,
}

impl Synthetic {
    pub fn new() -> Self {
        Self::on(9, 132)
    }

    pub fn on(major: u32, sms: u32) -> Self {
        Self::of(major, sms, "app")
    }

    /// A run of this command, whose words are between spaces.
    pub fn running(command: &str) -> Self {
        Self::of(9, 132, command)
    }

    fn of(major: u32, sms: u32, command: &str) -> Self {
        let mut trace = Synthetic {
            lanes: BTreeMap::new(),
            thread: Lane::FIRST_HOST,
            kernels: Vec::new(),
            now: 0,
            ending: None,
        };
        let process = Process {
            pid: 100,
            command: command.split(' ').map(str::as_bytes).collect(),
            timing: Timing::None,
            ..Default::default()
        };
        trace.define(Record::Process(process));
        trace.define(Record::CudaStarted(CudaStarted::default()));
        trace.define(Record::Device(Device {
            name: b"Synthetic",
            major,
            sms,
            ..Default::default()
        }));
        trace.define(Record::Stream(Stream {
            id: 1,
            context: 1,
            ..Default::default()
        }));
        trace.thread(0)
    }

    fn push(&mut self, lane: Lane, record: Record<'_>) {
        self.now += 1000;
        let stamp = Stamp {
            time: self.now,
            correlation: 0,
        };
        assert!(self.lanes.entry(lane).or_default().push(stamp, &record));
    }

    fn define(&mut self, record: Record<'_>) {
        self.push(Lane::DEFINITIONS, record);
    }

    fn note(mut self, record: Record<'_>) -> Self {
        self.push(self.thread, record);
        self
    }

    /// What follows is this thread's.
    pub fn thread(mut self, number: u32) -> Self {
        self.thread = Lane(Lane::FIRST_HOST.0 + number);
        if self.lanes.contains_key(&self.thread) {
            return self;
        }
        self.note(Record::Thread { tid: 100 + number })
    }

    /// Unmarked steps, between spaces: `memset`, `readback`, `batch`, `sync`, or `SYMBOL[/BLOCK[/GRID]]`.
    pub fn steps(self, steps: &str) -> Self {
        steps.split(' ').fold(self, Self::step)
    }

    fn step(mut self, step: &str) -> Self {
        let copy = |direction| Work::Copy {
            direction,
            bytes: 4,
            blocking: Blocking::No,
        };
        let work = match step {
            "sync" => {
                return self.note(Record::Wait {
                    cause: WaitCause::Context,
                    target: 1,
                    stack: 0,
                    duration: 10,
                });
            }
            "memset" => Work::Memset { bytes: 4 },
            "readback" => copy(Direction::DeviceToHost),
            "batch" => copy(Direction::Unknown),
            _ => Work::Kernel(self.launch(step)),
        };
        self.note(Record::Submit {
            work,
            stream: 1,
            stack: 0,
            node: Default::default(),
            duration: 10,
        })
    }

    fn launch(&mut self, step: &str) -> Launch {
        let mut parts = step.splitn(3, '/');
        let symbol = parts.next().unwrap();
        let mut size = |default| [parts.next().map_or(default, |it| it.parse().unwrap()), 1, 1];
        let known = self.kernels.iter().position(|it| it == symbol);
        let kernel = 1 + known.unwrap_or(self.kernels.len()) as u32;
        if known.is_none() {
            self.kernels.push(symbol.to_owned());
            self.define(Record::Kernel {
                id: kernel,
                symbol: symbol.as_bytes(),
                attributes: None,
            });
        }
        Launch {
            kernel,
            block: size(256),
            grid: size(1),
            ..Default::default()
        }
    }

    pub fn within(self, name: &str, body: impl FnOnce(Self) -> Self) -> Self {
        let opened = self.note(Record::RangeOpened {
            id: 0,
            domain: 0,
            name: 0,
            text: name.as_bytes(),
        });
        body(opened).note(Record::RangeClosed { id: 0, domain: 0 })
    }

    pub fn call(self, name: &str, steps: &str) -> Self {
        self.within(name, |trace| trace.steps(steps))
    }

    /// The process has loaded this file, as it is now.
    pub fn loads(mut self, path: &Path) -> Self {
        let file = path.metadata().unwrap();
        let modified = file
            .modified()
            .unwrap()
            .duration_since(UNIX_EPOCH)
            .unwrap()
            .as_nanos() as u64;
        let path = path.to_str().unwrap().as_bytes();
        self.define(Record::Module(Module {
            id: 1,
            path,
            build_id: b"",
            size: file.len(),
            modified,
        }));
        self
    }

    /// The process calls `exit`. Without this, it leaves as by `_exit`.
    pub fn exits(mut self, status: u32) -> Self {
        self.define(Record::Exit { status });
        self
    }

    /// How the wrapper saw its command end.
    pub fn run(mut self, status: Option<u32>, signal: Option<u32>) -> Self {
        self.ending = Some(Run {
            status,
            signal,
            ..Default::default()
        });
        self
    }

    pub fn packed(self) -> Vec<u8> {
        let mut bytes = Vec::new();
        let mut out = packed::Writer::new(&mut bytes).unwrap();
        let mut parts = Vec::new();
        if let Some(run) = self.ending {
            let mut notes = Builder::default();
            notes.push(Stamp::default(), &Record::Run(run));
            parts.push((packed::RUN, Lane::NOTES, notes));
        }
        parts.extend(
            self.lanes
                .into_iter()
                .map(|(lane, records)| (0, lane, records)),
        );
        for (part, lane, records) in parts {
            for (sequence, chunk) in (0..).zip(records.finish()) {
                out.chunk(part, lane, sequence, &chunk).unwrap();
            }
        }
        out.finish().unwrap();
        bytes
    }
}
