//! Loads CUPTI and subscribes to it, as the driver starts.

use std::cmp::Reverse;
use std::env;
use std::ffi::CStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};

use cupti_sys::cupti::{self, Cupti, SubscriberParams};
use cupti_sys::driver::{self, Driver, Queries};
use cupti_sys::entry_points::{self, Action, EntryPoint};
use cupti_sys::{Handle, activity as kinds, nvml};
use launchtrace_format::{CudaStarted, Record, Timing, TroubleKind, settings};
use launchtrace_locate as locate;

use super::bodies::Bodies;
use super::clock::Clock;
use super::counters::Counters;
use super::sampling::Sampling;
use super::switch::Switch;
use super::{Cuda, activity, ask, callbacks, worker};
use crate::process::{self, Process};
use crate::{c_text, identity, modules};

/// Why tracing cannot start, and what to do about it.
struct Refusal(TroubleKind, String);

fn failed(message: String) -> Refusal {
    Refusal(TroubleKind::TracerFailed, message)
}

pub fn start() {
    // Not a `Once`, for which a child that was forked meanwhile would wait for ever.
    static STARTED: AtomicBool = AtomicBool::new(false);
    if STARTED.swap(true, Ordering::AcqRel) {
        return;
    }
    let process = process::current_or_start();
    identity::report_start(process.map(|process| process.journal.path()));
    if let Some(process) = process
        && let Err(Refusal(kind, message)) = attach(process)
    {
        process.trouble(kind, &format!("not tracing: {message}"));
    }
}

fn attach(process: &'static Process) -> Result<(), Refusal> {
    // SAFETY: this is the driver, which has just loaded us.
    let load = |path| unsafe {
        Ok::<_, Box<dyn std::error::Error>>((Driver::load(path)?, Queries::load(path)?))
    };
    let (driver, queries) = load(Path::new(driver::LIBRARY)).map_err(|error| {
        failed(format!(
            "the CUDA driver is older than 11.8 or unusable: {error}"
        ))
    })?;
    // SAFETY: the pointer is to a live integer.
    let cuda_version = ask(|version| unsafe { (driver.version)(version) }).unwrap_or(0) as u32;
    let loaded = modules::loaded();
    let loaded_path = |name| {
        loaded
            .iter()
            .find(|module| module.is_named(name))
            .map(modules::Loaded::path)
    };
    let (path, usual) = choose_cupti(loaded_path("libcupti.so"), cuda_version)?;
    let Subscription {
        path,
        cupti,
        version: cupti_version,
        subscriber,
    } = match (Subscription::open(path), usual) {
        // The driver may be too old for the CUPTI that was preferred.
        (Err(Refusal(TroubleKind::TracerFailed, _)), Some(usual)) => Subscription::open(usual)?,
        (opened, _) => opened?,
    };
    let reading = activity::read_clock(&cupti)
        .ok_or_else(|| failed(format!("{path:?} could not read its clock")))?;

    let cuda = process.cuda.get_or_init(|| Cuda {
        entry_points: entry_points(&cupti, cupti_version),
        driver,
        queries,
        cupti,
        cupti_version,
        subscriber,
        kernel_epoch: Default::default(),
        stream_epoch: Default::default(),
        modules_seen: Default::default(),
        streams: Default::default(),
        graph_memory: Default::default(),
        cubins: Default::default(),
        cache_preferences: Default::default(),
        has_green_contexts: Default::default(),
        has_recaptured: Default::default(),
        has_failed: Default::default(),
        bodies: Bodies::new(process, &path, cupti_version),
        conditionals: Default::default(),
        switch: Switch::new(process.timing),
        transfers: Default::default(),
        open_captures: Default::default(),
        execs: Default::default(),
        sampling: Sampling::new(process, cupti_version),
        counters: process.counters.is_some().then(|| Counters::new(&path)),
        gpu_lane: activity::GpuLane::new(process.journal, Clock::new(reading)).into(),
    });
    enable(cuda, process.timing, &path)?;

    let driver_path = loaded_path("libcuda.so").unwrap_or_default();
    let release = driver_path
        .file_name()
        .unwrap_or_default()
        .as_bytes()
        .strip_prefix(b"libcuda.so.");
    process.define(&Record::CudaStarted(CudaStarted {
        cuda_version,
        driver_release: release
            .filter(|release| release.contains(&b'.'))
            .unwrap_or_default(),
        cupti_version,
        cupti_path: path.as_os_str().as_bytes(),
        // SAFETY: the pointer is to a live integer.
        gpu_clock: ask(|time| unsafe { (cuda.cupti.timestamp)(time) }).unwrap_or(0),
    }));
    process.define(&Record::RecordsUsage);
    worker::start(process, cuda);
    Ok(())
}

/// The CUPTI to use, and the usual choice if a later one was preferred to it.
fn choose_cupti(
    loaded: Option<PathBuf>,
    cuda_version: u32,
) -> Result<(PathBuf, Option<PathBuf>), Refusal> {
    if let Some(given) = env::var_os(settings::CUPTI).filter(|path| !path.is_empty()) {
        return Ok((given.into(), None));
    }
    let major = cuda_version / 1000;
    let program = env::args_os().next().map(PathBuf::from);
    let found = locate::cupti_libraries(program.as_deref());
    // The drivers of CUDA 13.0 are the last that serve a GPU before sm_75.
    let oldest_gpu = || (cuda_version < 13_010).then(nvml::oldest_architecture)?;
    let best = locate::best_cupti_for_gpu(&found, major, oldest_gpu);
    let usual = loaded.or_else(|| Some(best?.path.clone())).ok_or_else(|| {
        failed(format!(
            "found no CUPTI for CUDA {major}; {}",
            locate::HOW_TO_GET_CUPTI
        ))
    })?;
    let suits = |other: &&locate::Found| best.is_some_and(|best| best.major == other.major);
    let others = found.iter().filter(suits).map(|other| &other.path);
    let better = others.min_by_key(|other| Reverse(locate::merit(other)));
    Ok(
        match better.filter(|better| locate::merit(better) > locate::merit(&usual)) {
            Some(better) => (better.clone(), Some(usual)),
            None => (usual, None),
        },
    )
}

struct Subscription {
    path: PathBuf,
    cupti: Cupti,
    version: u32,
    subscriber: Handle,
}

impl Subscription {
    fn open(path: PathBuf) -> Result<Self, Refusal> {
        // SAFETY: the file is CUPTI by its name or by the user's word, and its symbols are checked.
        let cupti = unsafe { Cupti::load(&path) }.map_err(|error| {
            failed(format!(
                "cannot load CUPTI from {path:?}: {error}; choose another with --cupti"
            ))
        })?;
        // SAFETY: the pointer is to a live integer.
        let version = ask(|version| unsafe { (cupti.version)(version) }).unwrap_or(0);
        let subscriber = subscribe(&cupti, version, &path)?;
        Ok(Subscription {
            path,
            cupti,
            version,
            subscriber,
        })
    }
}

/// CUPTI's name for an error, and its number.
pub fn result_name(cupti: &Cupti, result: u32) -> String {
    // SAFETY: CUPTI's result strings are static.
    let name =
        unsafe { c_text(ask(|name| (cupti.result_string)(result, name)).unwrap_or_default()) };
    format!("{} ({result})", name.escape_ascii())
}

fn check(cupti: &Cupti, path: &Path, what: &str, result: u32) -> Result<(), Refusal> {
    if result == 0 {
        return Ok(());
    }
    let advice = match result {
        cupti::ERROR_NOT_INITIALIZED => {
            "it may be too new for this driver; choose another with --cupti"
        }
        _ => "run `launchtrace doctor`",
    };
    Err(failed(format!(
        "{path:?} could not {what}: {}; {advice}",
        result_name(cupti, result)
    )))
}

fn subscribe(cupti: &Cupti, version: u32, path: &Path) -> Result<Handle, Refusal> {
    let (mut subscriber, mut other) = (0, [0_u8; 128]);
    let mut names = SubscriberParams {
        size: size_of::<SubscriberParams>(),
        name: c"launchtrace".as_ptr(),
        other_name: other.as_mut_ptr().cast(),
        other_name_size: other.len() - 1,
    };
    let (callback, data) = (callbacks::callback, ptr::null_mut());
    // SAFETY: the pointers are to live values, and the callback has CUPTI's signature.
    let result = unsafe {
        // A CUPTI that has a second generation of activity calls may refuse the first to a named
        // subscriber. There the named call is made only to learn who was first.
        let is_plain = version >= cupti::SECOND_GENERATION_SINCE || cupti.subscribe_named.is_none();
        let plain = is_plain.then(|| (cupti.subscribe)(&mut subscriber, callback, data));
        match (plain, cupti.subscribe_named) {
            (None | Some(cupti::ERROR_MULTIPLE_SUBSCRIBERS), Some(named)) => {
                named(&mut subscriber, callback, data, &mut names)
            }
            _ => plain.unwrap_or_default(),
        }
    };
    if result == cupti::ERROR_MULTIPLE_SUBSCRIBERS {
        // SAFETY: the buffer's last byte was left zero.
        let other = match unsafe { c_text(other.as_ptr().cast()) } {
            [] | b"<not provided>" => {
                "such as nsys, ncu, compute-sanitizer or torch.profiler".to_owned()
            }
            name => name.escape_ascii().to_string(),
        };
        let message = format!(
            "another CUPTI client ({other}) was first, and CUPTI allows one; run without it"
        );
        return Err(Refusal(
            TroubleKind::CuptiConflict,
            sanitizer_client().unwrap_or(message),
        ));
    }
    check(cupti, path, "start", result).map(|()| subscriber)
}

/// What to say if a preloaded library uses the Sanitizer API, for which CUPTI gives no name.
fn sanitizer_client() -> Option<String> {
    let loaded = modules::loaded();
    loaded
        .iter()
        .find(|module| module.is_named("libsanitizer-public.so"))?;
    let preloaded = env::var("LD_PRELOAD").ok()?;
    let names = preloaded
        .split([':', ' '])
        .filter_map(|path| path.rsplit('/').next());
    let names = Vec::from_iter(
        names.filter(|name| !name.is_empty() && !name.starts_with("liblaunchtrace")),
    );
    (!names.is_empty()).then(|| {
        format!(
            "the preloaded {} uses the Sanitizer API, which shuts CUPTI out; take it out of LD_PRELOAD. \
             If it checks streams, as cuDF's does, the finding default-stream does that job",
            names.join(" or ")
        )
    })
}

fn callback_name(cupti: &Cupti, id: u32) -> Option<&'static CStr> {
    // SAFETY: CUPTI refuses an id that it does not know, and its names are static.
    unsafe {
        let name = ask(|name| (cupti.callback_name)(cupti::DOMAIN_DRIVER, id, name))?;
        (!name.is_null()).then(|| CStr::from_ptr(name))
    }
}

fn entry_points(cupti: &Cupti, version: u32) -> Vec<Option<EntryPoint>> {
    let describe = |id| {
        let name = callback_name(cupti, id)?.to_str().ok()?;
        if cupti::is_unknown_callback(id, version) && name.starts_with("cu") {
            return Some(EntryPoint {
                action: Action::Unknown,
                stream: None,
                per_thread: false,
            });
        }
        entry_points::describe(name)
    };
    (0..cupti::DRIVER_CALLBACKS as u32).map(describe).collect()
}

fn driver_has(cupti: &Cupti, id: u32) -> bool {
    callback_name(cupti, id).is_some_and(driver::exports)
}

fn enable(cuda: &Cuda, timing: Timing, path: &Path) -> Result<(), Refusal> {
    let cupti = &cuda.cupti;
    let wanted = |entry: &EntryPoint| match entry.action {
        Action::Query => {
            timing == Timing::All || (timing == Timing::Kernels && cuda.sampling.is_none())
        }
        Action::Background => cuda.counters.is_some(),
        _ => true,
    };
    let calls = (0..)
        .zip(&cuda.entry_points)
        .filter(|(_, entry)| entry.as_ref().is_some_and(wanted));
    let resources = [
        cupti::CONTEXT_DESTROYING,
        cupti::STREAM_DESTROYING,
        cupti::MODULE_LOADED,
        cupti::MODULE_UNLOADING,
        cupti::NODE_CREATED,
        cupti::NODE_CLONED,
    ];
    let updates = (cuda.cupti_version >= cupti::NODE_UPDATED_SINCE).then_some(cupti::NODE_UPDATED);
    let resources = resources
        .into_iter()
        .chain(updates)
        .map(|id| (cupti::DOMAIN_RESOURCE, id));
    for (domain, id) in calls
        .map(|(id, _)| (cupti::DOMAIN_DRIVER, id))
        .chain(resources)
    {
        // SAFETY: the subscriber is ours.
        let result = unsafe { (cupti.enable_callback)(1, cuda.subscriber, domain, id) };
        // A CUPTI that is newer than the driver names entry points that cannot be called here.
        if result != 0 && (domain != cupti::DOMAIN_DRIVER || driver_has(cupti, id)) {
            let name = callback_name(cupti, id).filter(|_| domain == cupti::DOMAIN_DRIVER);
            let what = name.map_or(format!("resource event {id}"), |name| {
                name.to_string_lossy().into_owned()
            });
            return check(cupti, path, &format!("watch {what}"), result);
        }
    }

    // SAFETY: the subscriber is ours. A CUPTI before 12.2 has no such event, and refuses.
    unsafe {
        (cupti.enable_callback)(
            1,
            cuda.subscriber,
            cupti::DOMAIN_STATE,
            cupti::STATE_FATAL_ERROR,
        )
    };

    let activities: &[u32] = match timing {
        Timing::None => return Ok(()),
        Timing::Kernels => &[kinds::KIND_CONCURRENT_KERNEL],
        Timing::All => &[
            kinds::KIND_CONCURRENT_KERNEL,
            kinds::KIND_MEMSET,
            kinds::KIND_MEMCPY,
            kinds::KIND_PEER_MEMCPY,
        ],
    };
    // SAFETY: the two functions have CUPTI's signatures.
    let result =
        unsafe { (cupti.register_buffers)(activity::buffer_requested, activity::buffer_completed) };
    check(cupti, path, "take buffers", result)?;
    // SAFETY: the argument is a plain number.
    let enable = |kind| unsafe { (cupti.enable_activity)(kind) };
    activities
        .iter()
        .try_for_each(|&kind| check(cupti, path, "time GPU work", enable(kind)))
}
