//! Writes a made-up trace of any size, for `tests/bench/scale.py`.
//!
//! With `changed`, it is the same program after an edit: one kernel has another block size, and
//! another is launched twice in a row.

use std::fs::File;
use std::io::{self, BufWriter};
use std::process::ExitCode;

use launchtrace_format::chunk::{CAPACITY, Codec, Stamp};
use launchtrace_format::*;

const USAGE: &str =
    "usage: synthetic_scale calls|distinct|single|loop|irregular LAUNCHES FILE [changed]";
const KERNELS: u32 = 48;
const DISTINCT_CALLS: u32 = 100_000;
const STREAM: u32 = 1;
/// Ids of registered names.
const CCCL: u32 = 1;
const ALGORITHMS: [&str; 4] = [
    "cub::DeviceScan",
    "cub::DeviceSelect",
    "cub::DeviceMergeSort",
    "cub::DeviceRadixSort",
];

/// Writes a lane a chunk at a time.
struct LaneWriter {
    lane: Lane,
    sequence: u32,
    codec: Codec,
    chunk: Vec<u8>,
}

type Output = packed::Writer<BufWriter<File>>;

impl LaneWriter {
    fn new(lane: Lane) -> Self {
        LaneWriter {
            lane,
            sequence: 0,
            codec: Codec::default(),
            chunk: Vec::new(),
        }
    }

    fn push(&mut self, out: &mut Output, stamp: Stamp, record: Record<'_>) -> io::Result<()> {
        const LONGEST_RECORD: usize = 256;
        if self.chunk.len() + LONGEST_RECORD > CAPACITY {
            self.flush(out)?;
        }
        self.codec.encode(stamp, &record, &mut self.chunk);
        Ok(())
    }

    fn flush(&mut self, out: &mut Output) -> io::Result<()> {
        out.chunk(0, self.lane, self.sequence, &self.chunk)?;
        *self = LaneWriter {
            sequence: self.sequence + 1,
            ..LaneWriter::new(self.lane)
        };
        Ok(())
    }
}

/// One thread that launches into one stream.
struct Program {
    out: Output,
    definitions: LaneWriter,
    host: LaneWriter,
    gpu: LaneWriter,
    jitter: fastrand::Rng,
    changed: bool,
    launches: u32,
    now: u64,
    gpu_free_at: u64,
}

impl Program {
    fn start(file: &str, changed: bool) -> io::Result<Self> {
        let mut program = Program {
            out: packed::Writer::new(BufWriter::new(File::create(file)?))?,
            definitions: LaneWriter::new(Lane::DEFINITIONS),
            host: LaneWriter::new(Lane::FIRST_HOST),
            gpu: LaneWriter::new(Lane::GPU),
            jitter: fastrand::Rng::with_seed(changed.into()),
            changed,
            launches: 0,
            now: 1,
            gpu_free_at: 0,
        };
        program.define_machine()?;
        for (id, name) in (CCCL..).zip(["CCCL"].iter().chain(&ALGORITHMS)) {
            program.define(Record::Name {
                id,
                text: name.as_bytes(),
            })?;
        }
        (1..=KERNELS).try_for_each(|id| program.define_kernel(id))?;
        program.record(0, Record::Thread { tid: 1 })?;
        Ok(program)
    }

    fn define(&mut self, record: Record<'_>) -> io::Result<()> {
        self.definitions.push(
            &mut self.out,
            Stamp {
                time: self.now,
                correlation: 0,
            },
            record,
        )
    }

    fn define_machine(&mut self) -> io::Result<()> {
        let (command, timing) = (vec![&b"synthetic"[..]], Timing::Kernels);
        self.define(Record::Process(Process {
            pid: 1,
            command,
            timing,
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
        }))?;
        self.define(Record::Stream(Stream {
            id: STREAM,
            number: STREAM,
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
        self.gpu
            .push(&mut self.out, Stamp::default(), Record::GpuShape(shape))
    }

    fn configuration(&self, kernel: u32) -> Launch {
        let threads = if self.changed && kernel == 1 {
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
        let stall = if self.jitter.u8(..100) == 0 {
            self.jitter.u64(..4 * typical)
        } else {
            0
        };
        self.jitter.u64(typical * 9 / 10..=typical * 11 / 10) + stall
    }

    fn record(&mut self, correlation: u32, record: Record<'_>) -> io::Result<()> {
        self.now += self.about(300);
        self.host.push(
            &mut self.out,
            Stamp {
                time: self.now,
                correlation,
            },
            record,
        )
    }

    /// `number` is any number; it picks one of the kernels.
    fn launch(&mut self, number: u32) -> io::Result<()> {
        let kernel = 1 + number % KERNELS;
        let times = if self.changed && kernel == 2 { 2 } else { 1 };
        (0..times).try_for_each(|_| self.submit(kernel))
    }

    fn submit(&mut self, kernel: u32) -> io::Result<()> {
        self.launches += 1;
        let (correlation, duration) = (self.launches, self.about(3500));
        self.now += duration;
        let work = Work::Kernel(self.configuration(kernel));
        self.record(
            correlation,
            Record::Submit {
                work,
                stream: STREAM,
                stack: 0,
                node: NodeId::default(),
                duration,
            },
        )?;

        let time = self.gpu_free_at.max(self.now) + self.about(600);
        // A GPU's clock ticks every 32 ns.
        let duration = self.about(1000 + 50 * u64::from(kernel)) / 32 * 32;
        self.gpu_free_at = time + duration;
        let run = GpuRun {
            shape: kernel,
            stream_number: STREAM,
            duration: Some(duration),
            ..GpuRun::default()
        };
        self.gpu.push(
            &mut self.out,
            Stamp { time, correlation },
            Record::GpuRun(run),
        )
    }

    fn in_range(
        &mut self,
        domain: u32,
        name: u32,
        text: &str,
        body: impl FnOnce(&mut Self) -> io::Result<()>,
    ) -> io::Result<()> {
        self.record(
            0,
            Record::RangeOpened {
                id: 0,
                domain,
                name,
                text: text.as_bytes(),
            },
        )?;
        body(self)?;
        self.record(0, Record::RangeClosed { id: 0, domain })
    }

    /// A library call of `kernels` launches. `kind` is any number; it picks the name and kernels.
    fn call(&mut self, kind: u32, kernels: u32) -> io::Result<()> {
        let name = CCCL + 1 + kind % ALGORITHMS.len() as u32;
        self.in_range(CCCL, name, "", |program| {
            (kind..kind + kernels).try_for_each(|number| program.launch(number))
        })
    }

    /// A call of 2 to 8 kernels in a range of its own, and a wait for it.
    fn test_case(&mut self, case: u32) -> io::Result<()> {
        self.in_range(0, 0, &format!("case {case}"), |program| {
            program.call(case, 2 + case % 7)
        })?;
        self.wait()
    }

    fn wait(&mut self) -> io::Result<()> {
        let duration = self.gpu_free_at.saturating_sub(self.now) + self.about(2000);
        self.now += duration;
        self.record(
            0,
            Record::Wait {
                cause: WaitCause::Stream,
                target: STREAM.into(),
                stack: 0,
                duration,
            },
        )
    }

    fn finish(mut self) -> io::Result<()> {
        self.wait()?;
        self.define(Record::Exit { status: 0 })?;
        for mut lane in [self.definitions, self.gpu, self.host] {
            lane.flush(&mut self.out)?;
        }
        self.out.finish().map(drop)
    }
}

/// What the program does in one round of its main loop.
type Round = fn(&mut Program, u32) -> io::Result<()>;

fn round_of(shape: &str) -> Option<Round> {
    Some(match shape {
        "calls" => |program, round| program.test_case(round % 21),
        "distinct" => |program, round| program.test_case(round % DISTINCT_CALLS),
        "single" => |program, round| program.call(round % 21, 1),
        "loop" => |program, round| program.launch(round % 5),
        "irregular" => {
            |program, round| program.launch(fastrand::Rng::with_seed(round.into()).u32(..))
        }
        _ => return None,
    })
}

fn write(round: Round, launches: u32, file: &str, changed: bool) -> io::Result<()> {
    let mut program = Program::start(file, changed)?;
    for number in 0.. {
        if program.launches >= launches {
            break;
        }
        round(&mut program, number)?;
    }
    program.finish()
}

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let result = if let [shape, launches, file, rest @ ..] = &arguments[..]
        && let (Some(round), Ok(launches)) = (round_of(shape), launches.parse())
        && (rest.is_empty() || rest == ["changed"])
    {
        write(round, launches, file, !rest.is_empty()).map_err(|error| format!("{file}: {error}"))
    } else {
        Err(USAGE.to_owned())
    };
    result
        .inspect_err(|message| eprintln!("{message}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
