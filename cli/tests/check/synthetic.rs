//! Made-up traces of one process. No GPU is behind them.

use std::path::Path;
use std::time::UNIX_EPOCH;

use launchtrace_format::{Blocking, Direction, Launch, Module, Record, Timing, WaitCause, Work};
use launchtrace_synthetic::{Setup, Writer, launch};
use tempfile::NamedTempFile;

pub struct Synthetic {
    file: NamedTempFile,
    out: Writer,
    kernels: Vec<String>,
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
        let mut setup = Setup::new(
            command.split(' ').map(str::as_bytes).collect(),
            Timing::None,
        );
        (setup.device.name, setup.device.major, setup.device.sms) = (b"Synthetic", major, sms);
        let file = NamedTempFile::new().unwrap();
        Synthetic {
            out: Writer::create(file.path(), setup),
            file,
            kernels: Vec::new(),
        }
    }

    /// What follows is this thread's.
    pub fn thread(mut self, number: u32) -> Self {
        self.out.thread = number;
        self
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
            pageable: false,
        };
        let work = match step {
            "sync" => {
                self.out.wait(WaitCause::Context, 1, 10);
                return self;
            }
            "memset" => Work::Memset { bytes: 4 },
            "readback" => copy(Direction::DeviceToHost),
            "batch" => copy(Direction::Unknown),
            _ => Work::Kernel(self.launch(step)),
        };
        self.out.submit(work, Default::default(), 10);
        self
    }

    fn launch(&mut self, step: &str) -> Launch {
        let mut parts = step.splitn(3, '/');
        let symbol = parts.next().unwrap();
        let mut size = |default| parts.next().map_or(default, |size| size.parse().unwrap());
        let position = self.kernels.iter().position(|known| known == symbol);
        let kernel = position.map_or_else(
            || {
                self.kernels.push(symbol.to_owned());
                self.out.kernel(symbol.as_bytes(), None)
            },
            |position| position as u32 + 1,
        );
        let block = size(256);
        launch(kernel, size(1), block)
    }

    pub fn within(mut self, name: &str, body: impl FnOnce(Self) -> Self) -> Self {
        self.out.open(0, name.as_bytes());
        self = body(self);
        self.out.close(0);
        self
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
        self.out.define(Record::Module(Module {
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
        self.out.define(Record::Exit { status });
        self
    }

    /// How the wrapper saw its command end.
    pub fn run(mut self, status: Option<u32>, signal: Option<u32>) -> Self {
        self.out.end_run(status, signal);
        self
    }

    pub fn packed(self) -> Vec<u8> {
        self.out.finish();
        std::fs::read(self.file).unwrap()
    }
}
