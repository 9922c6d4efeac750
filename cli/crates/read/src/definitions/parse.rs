//! Reads a process's definitions and notes.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use launchtrace_format::source::Reader;
use launchtrace_format::{
    CUPTI_BODY_KERNELS, KernelDetails, Lane, Record, TroubleKind, {self as format},
};
use launchtrace_model::{Ending, Gpu, Id, Module, ProblemKind, Process, occupancy};
use rustc_hash::FxHashSet;

use super::{DefinedKernel, Definitions};
use crate::frames::{Function, Place};
use crate::kernels::{self, Recorded};
use crate::log::Log;
use crate::run::tags;
use crate::tables::{Tables, text};

impl Definitions {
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
            ..Definitions::default()
        };
        let (mut troubles, mut unknown, mut launchers) =
            (Vec::new(), Vec::new(), FxHashSet::default());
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
        found.hides_autograd =
            !found.follows_autograd && found.process.modules.iter().any(is_torch);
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
            };
            tables.kernels[defined.id].may_launch_from_device |= launchers.contains(&kernel.symbol);
            found.kernels.insert(kernel.id, defined);
        }
        if !described && !has_trouble {
            let message = "a journal ends before it names its process";
            log.problem(ProblemKind::Damaged, true, message);
        }
        if let Some(signal) = found.process.ending.signal() {
            let message = format!("crashed, killed by {}", signal_name(signal));
            log.problem(ProblemKind::Crashed, false, message);
        }
        for (kind, message) in troubles {
            log.trouble(kind, message);
        }
        for kind in unknown {
            log.unknown_record(kind);
        }
        found
    }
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
        self.host_clock.shift = since_epoch.wrapping_sub(time) as i64;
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
                self.gpu_clock.shift = self.host_time(time).wrapping_sub(started.gpu_clock) as i64;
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
            Record::RecordsUsage => self.process.records_usage = true,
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
