//! Reads what a process's other records refer to, and what is known of the process itself.

use std::cell::Cell;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use launchtrace_format::source::Reader;
use launchtrace_format::{
    Attributes, CUPTI_BODY_KERNELS, KernelDetails, Lane, Record, Stream, TroubleKind,
    {self as format},
};
use launchtrace_model::{
    Code, Dim3, Direction, Ending, Gpu, Id, Kernel, Launch, Mode, Module, Name, ProblemKind,
    Process, Run, SharedMode, Site, Span, Text, TimingState, Work, occupancy,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::builder::Builder;
use super::frames::{Frames, Function, Place};
use super::kernels::{self, Recorded};
use super::log::Log;
use super::tables::{Tables, text};

pub struct Definitions {
    pub id: Id<Process>,
    pub process: Process,
    pub tags: Vec<(String, String)>,
    /// Whether the process belongs in the trace. One that only opened NVTX ranges does not.
    pub uses_cuda: bool,
    pub streams: FxHashMap<u32, Stream>,
    pub names: FxHashMap<u32, Text>,
    pub frames: Frames,
    /// PyTorch is loaded, and the tracer did not say which threads are autograd's.
    pub hides_autograd: bool,
    follows_autograd: bool,
    pub cupti_version: u32,
    /// The CUDA version that the driver supports, as 1000 × major + 10 × minor.
    pub cuda_version: u32,
    /// Whether the tracer itself kept watch on the kernels of conditional bodies.
    pub has_body_limit: bool,
    /// Whether CUPTI is known to have got the memory for their records.
    pub has_body_buffer: bool,
    /// By device, the metrics that the user named and counters read.
    pub metrics: FxHashMap<u32, Vec<Name>>,
    /// When the last GPU records were fetched, if the process got that far and none were dropped.
    pub flushed_at: Option<u64>,
    kernels: FxHashMap<u32, DefinedKernel>,
    devices: FxHashMap<u32, Id<Gpu>>,
    /// Most operations are in the same stream as the one before.
    last_stream: Cell<Option<StreamPlace>>,
    /// What to add to a time on each clock for the trace's own.
    host_shift: i64,
    gpu_shift: i64,
}

#[derive(Clone, Copy)]
struct StreamPlace {
    id: u32,
    number: u32,
    device: u32,
    gpu: Option<Id<Gpu>>,
}

struct DefinedKernel {
    id: Id<Kernel>,
    attributes: Option<Attributes>,
    details: KernelDetails,
    /// Most launches of a kernel are like the one before, so that one's work is kept at hand.
    last: Cell<Option<KnownLaunch>>,
}

impl DefinedKernel {
    /// A kernel that was compiled for one block runs with it, whatever its launch says.
    fn as_run(&self, mut launch: format::Launch) -> format::Launch {
        launch.block = self.details.block.unwrap_or(launch.block);
        let compiled = self.attributes.map(|attributes| attributes.cluster);
        if let Some(cluster) = launch
            .cluster
            .or(compiled)
            .filter(|_| self.details.counts_clusters)
        {
            launch.grid = in_blocks(launch.grid, cluster);
        }
        launch
    }
}

/// A grid that is given in clusters, in blocks.
pub fn in_blocks(grid: Dim3, cluster: Dim3) -> Dim3 {
    [0, 1, 2].map(|side| grid[side].saturating_mul(cluster[side].max(1)))
}

#[derive(Clone, Copy)]
struct KnownLaunch {
    launch: format::Launch,
    gpu: Option<Id<Gpu>>,
    work: Id<Work>,
}

impl Definitions {
    pub fn host_time(&self, time: u64) -> u64 {
        time.saturating_add_signed(self.host_shift)
    }

    /// The span of a driver call that returned at `end`, on the trace's clock.
    pub fn call_span(end: u64, duration: u64) -> Span {
        Span {
            start: end.saturating_sub(duration),
            end,
        }
    }

    pub fn gpu_time(&self, time: u64) -> u64 {
        // The largest value stands for no time.
        time.saturating_add_signed(self.gpu_shift).min(u64::MAX - 1)
    }

    pub fn gpu_of(&self, stream: u32) -> Option<Id<Gpu>> {
        self.place_of(stream)?.gpu
    }

    #[inline]
    fn place_of(&self, id: u32) -> Option<StreamPlace> {
        if let Some(last) = self.last_stream.get().filter(|last| last.id == id) {
            return Some(last);
        }
        let stream = self.streams.get(&id)?;
        self.last_stream.set(Some(StreamPlace {
            id,
            number: stream.number,
            device: stream.device,
            gpu: self.devices.get(&stream.device).copied(),
        }));
        self.last_stream.get()
    }

    pub fn site(&self, thread: u32, stream: u32, mode: Mode) -> Site {
        let stream = self.place_of(stream);
        Site {
            process: self.id,
            thread,
            device: stream.map(|it| it.device),
            stream: stream.map(|it| it.number),
            mode,
            watch: TimingState::Timed,
        }
    }

    pub fn kernel(&self, id: u32) -> Option<Id<Kernel>> {
        self.kernels.get(&id).map(|kernel| kernel.id)
    }

    pub fn kernels(&self) -> impl Iterator<Item = Id<Kernel>> {
        self.kernels.values().map(|kernel| kernel.id)
    }

    /// The model's form of a launch, a memset or a copy. Other work has none.
    #[inline]
    pub fn work(
        &self,
        builder: &mut Builder<'_>,
        work: format::Work,
        gpu: Option<Id<Gpu>>,
    ) -> Option<Id<Work>> {
        let work = match work {
            format::Work::Kernel(launch) => return Some(self.launch(builder, launch, gpu)),
            format::Work::Memset { bytes } => Work::Memset { bytes },
            format::Work::Copy {
                direction, bytes, ..
            } => Work::Copy {
                direction: model_direction(direction),
                bytes,
            },
            format::Work::Unknown(kind) => {
                builder.log.unknown_record(kind);
                return None;
            }
            _ => return None,
        };
        Some(builder.tables.works.id(work))
    }

    #[inline]
    fn launch(
        &self,
        builder: &mut Builder<'_>,
        launch: format::Launch,
        gpu: Option<Id<Gpu>>,
    ) -> Id<Work> {
        let Some(kernel) = self.kernels.get(&launch.kernel) else {
            builder.log.inconsistent("a launch names an unknown kernel");
            let work = model_launch(
                launch,
                builder.tables.kernel("", Code::default()),
                None,
                gpu,
            );
            return builder.tables.works.id(work);
        };
        let is_same = |last: &KnownLaunch| last.launch == launch && last.gpu == gpu;
        if let Some(last) = kernel.last.get().filter(is_same) {
            return last.work;
        }
        let preferring = |it: Attributes| Attributes {
            carveout: it.carveout.or(kernel.details.cache_carveout),
            ..it
        };
        let share = gpu.map(|gpu| builder.tables.share_of(gpu, kernel.details.sms));
        let work = model_launch(
            kernel.as_run(launch),
            kernel.id,
            kernel.attributes.map(preferring),
            share,
        );
        let work = builder.tables.works.id(work);
        kernel.last.set(Some(KnownLaunch { launch, gpu, work }));
        work
    }
}

fn model_launch(
    launch: format::Launch,
    kernel: Id<Kernel>,
    attributes: Option<Attributes>,
    gpu: Option<Id<Gpu>>,
) -> Work {
    let is_cluster = |extent: &[u32; 3]| extent.iter().any(|&side| side > 1);
    Work::Kernel(Launch {
        kernel,
        gpu,
        grid: launch.grid,
        block: launch.block,
        cluster: launch
            .cluster
            .filter(is_cluster)
            .or(attributes.map(|it| it.cluster).filter(is_cluster)),
        registers: attributes.map(|it| it.registers),
        registers_allocated: None,
        shared_static: attributes.map(|it| it.shared_static),
        shared_dynamic: launch.shared_dynamic,
        local: attributes.map(|it| it.local),
        max_threads: attributes.map(|it| it.max_threads),
        carveout: launch.carveout.or(attributes.and_then(|it| it.carveout)),
        max_active_clusters: None,
        cooperative: launch.cooperative,
        programmatic: launch.programmatic,
        preferred_cluster: launch.preferred_cluster,
        shared_mode: match launch.shared_mode {
            format::SharedMode::Default => None,
            format::SharedMode::Portable => Some(SharedMode::Portable),
            format::SharedMode::NonPortable => Some(SharedMode::NonPortable),
            format::SharedMode::AllowOversized => Some(SharedMode::AllowOversized),
            format::SharedMode::PreferOversized => Some(SharedMode::PreferOversized),
        },
    })
}

fn model_direction(direction: format::Direction) -> Direction {
    match direction {
        format::Direction::HostToDevice => Direction::HostToDevice,
        format::Direction::DeviceToHost => Direction::DeviceToHost,
        format::Direction::DeviceToDevice => Direction::DeviceToDevice,
        format::Direction::HostToHost => Direction::HostToHost,
        format::Direction::Peer => Direction::Peer,
        format::Direction::Unknown => Direction::Mixed,
    }
}

fn tags(tags: &[&[u8]]) -> Vec<(String, String)> {
    let pair = |tag: String| {
        let (key, value) = tag.split_once('=').unwrap_or((&tag, ""));
        (key.to_owned(), value.to_owned())
    };
    tags.iter().map(|tag| pair(text(tag))).collect()
}

/// What the wrapper noted of the run as a whole.
#[derive(Default)]
pub struct RunNotes {
    pub run: Option<Run>,
    pub tags: Vec<(String, String)>,
    pub log: Log,
}

pub fn read_run(reader: &Reader<'_>) -> RunNotes {
    let mut notes = RunNotes::default();
    reader.lane(Lane::NOTES).for_each(|_, record| match record {
        Record::Run(run) => {
            notes.tags.extend(tags(&run.tags));
            let ending = match (run.signal, run.status) {
                (Some(signal), _) => Ending::Signalled(signal as u8),
                (_, Some(status)) => Ending::Exited(status as u8),
                _ => Ending::Unknown,
            };
            notes.run = Some(Run {
                command: run.command.into_iter().map(text).collect(),
                ending,
            });
        }
        Record::Trouble { kind, message } => notes.log.trouble(kind, text(message)),
        Record::Unknown(kind) => notes.log.unknown_record(kind),
        _ => {}
    });
    notes.log.note_lost_chunks(reader.lost());
    notes
}

/// The wall clock when the process began, if its journal says.
pub fn wall_clock(reader: &Reader<'_>) -> Option<u64> {
    let mut cursor = reader.lane(Lane::DEFINITIONS);
    while cursor.has_next() {
        if let Some((_, Record::Process(process))) = cursor.take() {
            return Some(process.wall_clock);
        }
    }
    None
}

/// `epoch` is the wall clock at the trace's time 0.
pub fn read(
    tables: &mut Tables,
    log: &mut Log,
    reader: &Reader<'_>,
    id: Id<Process>,
    epoch: u64,
) -> Definitions {
    let mut found = Definitions {
        id,
        process: Process::default(),
        tags: Vec::new(),
        uses_cuda: false,
        streams: FxHashMap::default(),
        names: FxHashMap::default(),
        frames: Frames::default(),
        hides_autograd: false,
        follows_autograd: false,
        cupti_version: 0,
        cuda_version: 0,
        has_body_limit: false,
        has_body_buffer: false,
        metrics: FxHashMap::default(),
        flushed_at: None,
        kernels: FxHashMap::default(),
        devices: FxHashMap::default(),
        last_stream: Cell::new(None),
        host_shift: 0,
        gpu_shift: 0,
    };
    let (mut troubles, mut unknown, mut launchers) = (Vec::new(), Vec::new(), FxHashSet::default());
    let (mut described, mut recorded) = (false, Vec::new());
    for lane in [Lane::DEFINITIONS, Lane::NOTES] {
        reader.lane(lane).for_each(|stamp, record| match record {
            Record::Process(process) => {
                described = true;
                found.describe(epoch, stamp.time, &process);
            }
            Record::Trouble { kind, message } => troubles.push((kind, text(message))),
            Record::DeviceLauncher { symbol } => drop(launchers.insert(text(symbol))),
            Record::Kernel {
                id,
                symbol,
                attributes,
            } => recorded.push(Recorded {
                id,
                symbol: text(symbol),
                attributes,
                details: KernelDetails::default(),
            }),
            Record::KernelDetails { id, details } => {
                if let Some(kernel) = recorded.last_mut().filter(|kernel| kernel.id == id) {
                    kernel.details = details;
                }
            }
            Record::Unknown(kind) => unknown.push(kind),
            record => found.define(tables, stamp.time, record),
        });
    }
    let is_torch = |module: &Module| file_name(&module.path) == "libtorch_cuda.so";
    found.hides_autograd = !found.follows_autograd && found.process.modules.iter().any(is_torch);
    let had = |wanted: fn(TroubleKind) -> bool| troubles.iter().any(|(kind, _)| wanted(*kind));
    // One that is still running may be about to start CUDA, but so may one with no journal yet.
    let has_trouble = had(|kind| kind != TroubleKind::StillRunning);
    found.uses_cuda = !described
        || found.process.traced
        || has_trouble
        || !unknown.is_empty()
        || reader.lost() > 0;
    if had(|kind| kind == TroubleKind::RecordsDropped) {
        found.flushed_at = None;
    }
    for (kernel, code) in recorded.iter().zip(kernels::codes(&recorded)) {
        let defined = DefinedKernel {
            id: tables.kernel(&kernel.symbol, code),
            attributes: kernel.attributes,
            details: kernel.details,
            last: Cell::new(None),
        };
        tables.kernels[defined.id].may_launch_from_device |= launchers.contains(&kernel.symbol);
        found.kernels.insert(kernel.id, defined);
    }
    if !described && !has_trouble {
        let message = "a journal ends before it names its process";
        log.problem(ProblemKind::Damaged, true, message.to_owned());
    }
    if let Some(signal) = found.process.ending.signal() {
        log.problem(
            ProblemKind::Crashed,
            false,
            format!("crashed, killed by {}", signal_name(signal)),
        );
    }
    for (kind, message) in troubles {
        log.trouble(kind, message);
    }
    for kind in unknown {
        log.unknown_record(kind);
    }
    found
}

fn signal_name(signal: u8) -> String {
    let name = signal_hook::low_level::signal_name(signal.into());
    name.map_or_else(|| format!("signal {signal}"), str::to_owned)
}

fn path(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

fn file_name(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

/// The CUDA release that a `cuptiGetVersion` stands for.
fn cupti_release(version: u32) -> String {
    match version {
        18 => "11.8 to 12.1".to_owned(),
        20..=24 | 26 | 27 => format!("12.{}", version - 18),
        28 => "12.9".to_owned(),
        100_000.. => format!("{}.{}", version / 10_000, version / 100 % 100),
        _ => format!("API {version}"),
    }
}

impl Definitions {
    fn describe(&mut self, epoch: u64, time: u64, process: &format::Process<'_>) {
        self.tags.extend(tags(&process.tags));
        let since_epoch = process.wall_clock.saturating_sub(epoch);
        self.host_shift = since_epoch.wrapping_sub(time) as i64;
        let executable = path(process.executable);
        let called = process.command.first().map(|name| file_name(&path(name)));
        // A program that runs itself again as /proc/self/exe is still that program.
        self.process = Process {
            program: called
                .filter(|name| !name.is_empty() && name != "exe")
                .unwrap_or_else(|| file_name(&executable)),
            executable,
            command: process.command.iter().map(|word| text(word)).collect(),
            pid: process.pid,
            parent: process.parent,
            host: text(process.host),
            rank: process.rank,
            timing: process.timing,
            stacks: process.stacks,
            ..Process::default()
        };
    }

    fn define(&mut self, tables: &mut Tables, time: u64, record: Record<'_>) {
        match record {
            Record::CudaStarted(started) => {
                let cuda = format!(
                    "CUDA {}.{}",
                    started.cuda_version / 1000,
                    started.cuda_version % 1000 / 10
                );
                self.process.driver = Some(match started.driver_release {
                    [] => cuda,
                    release => format!("{} ({cuda})", text(release)),
                });
                self.process.traced = true;
                self.process.cupti = Some(cupti_release(started.cupti_version));
                self.process.cupti_path = Some(text(started.cupti_path));
                self.cupti_version = started.cupti_version;
                self.cuda_version = started.cuda_version;
                self.gpu_shift = self.host_time(time).wrapping_sub(started.gpu_clock) as i64;
            }
            Record::Device(device) => {
                let limits = occupancy::Gpu {
                    major: device.major,
                    minor: device.minor,
                    sms: device.sms,
                    threads_per_sm: device.threads_per_sm,
                    blocks_per_sm: device.blocks_per_sm,
                    registers_per_sm: device.registers_per_sm,
                    shared_per_sm: device.shared_per_sm,
                    shared_reserved_per_block: device.shared_reserved_per_block,
                };
                let gpu = tables.gpus.id(Gpu {
                    name: text(device.name),
                    limits,
                });
                self.devices.insert(device.ordinal, gpu);
                self.process.gpus.push(gpu);
            }
            Record::Stream(stream) => drop(self.streams.insert(stream.id, stream)),
            Record::Sampled => self.process.is_sampled = true,
            Record::Metrics { device, names } => {
                self.metrics
                    .insert(device, names.iter().map(|name| text(name).into()).collect());
            }
            Record::BodyLimit { kernels, buffer } => {
                self.has_body_limit = true;
                // Release 0.1 gave a limit above CUPTI's own only where memory was plentiful.
                self.has_body_buffer |= buffer > 0 || kernels > CUPTI_BODY_KERNELS;
            }
            Record::Crashed { signal } if self.process.ending == Ending::Unknown => {
                self.process.ending = Ending::Signalled(signal as u8);
            }
            Record::Name { id, text: name } => drop(self.names.insert(id, text(name).into())),
            Record::Module(module) => {
                self.frames
                    .add_module(module.id, file_name(&path(module.path)));
                self.process.modules.push(Module::from(&module));
            }
            Record::Frame {
                id,
                parent,
                module,
                address,
            } => self.frames.add_frame(id, parent, Place { module, address }),
            Record::PythonFrame { id, parent, source } => {
                self.frames.add_python_frame(id, parent, &source)
            }
            Record::FollowsAutograd => self.follows_autograd = true,
            Record::Location {
                module,
                address,
                frames,
            } => {
                self.frames.add_location(
                    Place { module, address },
                    frames.iter().map(Function::from).collect(),
                );
            }
            Record::Exit { status } => {
                self.process.ending = Ending::Exited(status as u8);
                self.flushed_at = Some(self.host_time(time));
            }
            _ => {}
        }
    }
}
