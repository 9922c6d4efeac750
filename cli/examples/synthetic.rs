//! Writes made-up traces for the tests in `tests/export`: `synthetic DIRECTORY [LAUNCHES]`.
//!
//! No GPU is behind any of their figures.

use std::fs::File;
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

use launchtrace_format::chunk::{Builder, Stamp};
use launchtrace_format::{
    Attributes, CudaStarted, Device, GpuRun, GpuShape, Lane, Launch, Process, Record, Run, Stream,
    Timing, TroubleKind, Work, packed,
};

const HOSTILE: [&[u8]; 8] = [
    b"</script><img src=x onerror=\"document.title='hacked'\">",
    b"<!--<script>",
    b"=CONCAT(\"a\",\"b\")",
    b"two\nlines,\r\"quoted\"",
    b"\x1b[2Jescape\x07",
    b"invalid \xff\xfe bytes",
    "reversed \u{202e}txet".as_bytes(),
    b"__proto__",
];

/// One process with one thread and one stream.
#[derive(Default)]
struct Recording {
    definitions: Builder,
    gpu: Builder,
    host: Builder,
    now: u64,
    kernels: u32,
    launches: u32,
    /// The signal that ended the run, if one did.
    signal: Option<u32>,
}

impl Recording {
    fn new(program: &[u8], gpu: &[u8]) -> Self {
        let mut recording = Recording::default();
        let process = Process {
            pid: 100,
            executable: program,
            command: vec![program],
            host: b"node7",
            rank: Some(3),
            tags: vec![program, b"backend=lrb"],
            timing: Timing::Kernels,
            ..Default::default()
        };
        recording.define(Record::Process(process));
        recording.define(Record::CudaStarted(CudaStarted::default()));
        recording.define(Record::Device(Device {
            name: gpu,
            major: 9,
            sms: 132,
            threads_per_sm: 2048,
            blocks_per_sm: 32,
            registers_per_sm: 65_536,
            shared_per_sm: 233_472,
            ..Default::default()
        }));
        recording.define(Record::Stream(Stream {
            id: 1,
            number: 7,
            context: 1,
            ..Default::default()
        }));
        recording.note(0, Record::Thread { tid: 100 });
        recording
    }

    fn define(&mut self, record: Record<'_>) {
        self.definitions.push(
            Stamp {
                time: self.now,
                correlation: 0,
            },
            &record,
        );
    }

    fn note(&mut self, correlation: u32, record: Record<'_>) {
        self.now += 2000;
        self.host.push(
            Stamp {
                time: self.now,
                correlation,
            },
            &record,
        );
    }

    fn kernel(&mut self, symbol: &[u8]) -> u32 {
        self.kernels += 1;
        let (id, attributes) = (
            self.kernels,
            Attributes {
                registers: 32,
                max_threads: 1024,
                ..Default::default()
            },
        );
        self.define(Record::Kernel {
            id,
            symbol,
            attributes: Some(attributes),
        });
        let shape = GpuShape {
            id,
            symbol,
            grid: [64, 1, 1],
            block: [256, 1, 1],
            registers: 32,
            ..Default::default()
        };
        self.gpu.push(Stamp::default(), &Record::GpuShape(shape));
        id
    }

    /// It starts 500 ns after its launch returns.
    fn launch(&mut self, kernel: u32, duration: u64) {
        self.launches += 1;
        let work = Work::Kernel(Launch {
            kernel,
            grid: [64, 1, 1],
            block: [256, 1, 1],
            ..Default::default()
        });
        self.note(
            self.launches,
            Record::Submit {
                work,
                stream: 1,
                stack: 0,
                node: Default::default(),
                duration: 1000,
            },
        );
        let run = GpuRun {
            shape: kernel,
            stream_number: 7,
            duration: Some(duration),
            ..Default::default()
        };
        self.gpu.push(
            Stamp {
                time: self.now + 500,
                correlation: self.launches,
            },
            &Record::GpuRun(run),
        );
    }

    fn open(&mut self, domain: u32, text: &[u8]) {
        self.note(
            0,
            Record::RangeOpened {
                id: 0,
                domain,
                name: 0,
                text,
            },
        );
    }

    fn close(&mut self, domain: u32) {
        self.note(0, Record::RangeClosed { id: 0, domain });
    }

    fn call(&mut self, name: &[u8], launches: impl IntoIterator<Item = (u32, u64)>) {
        self.open(0, name);
        launches
            .into_iter()
            .for_each(|(kernel, duration)| self.launch(kernel, duration));
        self.close(0);
    }

    fn save(mut self, path: &Path) -> io::Result<()> {
        let mut out = packed::Writer::new(BufWriter::new(File::create(path)?))?;
        if self.signal.is_some() {
            let (mut notes, signal) = (Builder::default(), self.signal);
            notes.push(
                Stamp::default(),
                &Record::Run(Run {
                    signal,
                    ..Default::default()
                }),
            );
            for chunk in notes.finish() {
                out.chunk(packed::RUN, Lane::NOTES, 0, &chunk)?;
            }
        } else {
            self.define(Record::Exit { status: 0 });
        }
        for (lane, records) in [
            (Lane::DEFINITIONS, self.definitions),
            (Lane::GPU, self.gpu),
            (Lane::FIRST_HOST, self.host),
        ] {
            (0..)
                .zip(records.finish())
                .try_for_each(|(sequence, chunk)| out.chunk(0, lane, sequence, &chunk))?;
        }
        out.finish().map(drop)
    }
}

/// Every name that a program controls is markup, a formula, control codes or not UTF-8.
fn hostile() -> Recording {
    let mut recording = Recording::new(HOSTILE[2], HOSTILE[0]);
    recording.define(Record::Trouble {
        kind: TroubleKind::Environment,
        message: HOSTILE[0],
    });
    for name in HOSTILE {
        let kernel = recording.kernel(name);
        recording.open(0, name);
        recording.call(name, [(kernel, 1000)]);
        recording.close(0);
    }
    recording
}

/// Kernels of one stream that overlap, and ranges of two domains that cross.
fn crossing() -> Recording {
    let mut recording = Recording::new(b"crossing", b"Synthetic GPU");
    let kernel = recording.kernel(b"overlapping");
    recording.define(Record::Name {
        id: 1,
        text: b"other",
    });
    recording.open(0, b"first");
    recording.open(1, b"second");
    [5000, 5000, 500, 0]
        .into_iter()
        .for_each(|duration| recording.launch(kernel, duration));
    recording.close(0);
    recording.close(1);
    recording
}

/// SIGKILL ends it inside a range, after calls that took far longer.
fn killed() -> Recording {
    let mut recording = Recording::new(b"killed", b"Synthetic GPU");
    let [slow, last] = [b"slow", b"last"].map(|name| recording.kernel(name));
    recording.call(b"whole", [(slow, 1500); 4]);
    recording.open(0, b"cut short");
    recording.launch(last, 100);
    recording.signal = Some(9);
    recording
}

/// One call whose kernel takes 20 µs at first, and then `later` nanoseconds.
fn phased(later: u64) -> Recording {
    let mut recording = Recording::new(b"phased", b"Synthetic GPU");
    let kernel = recording.kernel(b"sort");
    for duration in [20_000, later] {
        (0..30).for_each(|_| recording.call(b"benchmark", [(kernel, duration)]));
    }
    recording
}

/// Calls of four kernels over and over, and only at the very end a name that CSV must quote.
fn many(launches: u64) -> Recording {
    let mut recording = Recording::new(b"many", b"Synthetic GPU");
    let kernels =
        ["count", "scan", "scatter", "sort"].map(|name| recording.kernel(name.as_bytes()));
    for round in 0..launches / 4 - 1 {
        recording.call(
            b"repeated",
            kernels.map(|kernel| (kernel, 800 + round * 7919 % 1000)),
        );
    }
    recording.call(b"last, \"quoted\"", kernels.map(|kernel| (kernel, 800)));
    recording
}

/// Nothing folds: every call has a name of its own, and one has steps that never repeat.
fn unfolded(calls: u64) -> Recording {
    let mut recording = Recording::new(b"unfolded", b"Synthetic GPU");
    let kernels: Vec<u32> = (0..1000)
        .map(|number| recording.kernel(format!("kernel_{number}").as_bytes()))
        .collect();
    for number in 0..calls {
        recording.call(
            format!("iteration {number}").as_bytes(),
            [(kernels[0], 100 + number % 1000)],
        );
    }
    recording.call(b"long", kernels.into_iter().map(|kernel| (kernel, 1000)));
    recording
}

fn main() -> anyhow::Result<()> {
    let mut arguments = std::env::args().skip(1);
    let directory = PathBuf::from(
        arguments
            .next()
            .ok_or(anyhow::anyhow!("usage: synthetic DIRECTORY [LAUNCHES]"))?,
    );
    let launches = arguments
        .next()
        .map_or(Ok(40_000), |count| count.parse::<u64>())?
        .max(4);
    hostile().save(&directory.join("hostile.ltrace"))?;
    crossing().save(&directory.join("crossing.ltrace"))?;
    killed().save(&directory.join("killed.ltrace"))?;
    phased(60_000).save(&directory.join("phased.ltrace"))?;
    phased(90_000).save(&directory.join("phased-slower.ltrace"))?;
    many(launches).save(&directory.join("many.ltrace"))?;
    unfolded(launches / 8).save(&directory.join("unfolded.ltrace"))?;
    Ok(())
}
