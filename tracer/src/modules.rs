//! The executable and shared objects that are loaded in this process.

use std::ffi::{OsStr, c_int, c_void};
use std::ops::{ControlFlow, Range};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use launchtrace_format::{MAX_TEXT, Module, clip};
use object::NativeEndian;
use object::elf::{FileHeader64, NT_GNU_BUILD_ID};
use object::read::elf::NoteIterator;

use crate::process::Process;
use crate::{c_list, c_text, lock, locks};

pub struct Loaded {
    /// As the loader knows it: empty for the executable.
    pub name: Vec<u8>,
    /// What was added to the addresses in the file.
    pub bias: u64,
    pub addresses: Range<u64>,
    /// The index of the unwind tables, in memory.
    #[allow(dead_code, reason = "libgcc's unwinder finds the tables by itself")]
    pub unwind_index: Option<Range<u64>>,
    #[allow(dead_code, reason = "they are only needed to read those tables")]
    pub segments: Vec<Range<u64>>,
    build_id: Vec<u8>,
}

/// Threads that hold the loader's lock for us, and threads that are forking. A child inherits that
/// lock as it is, and would hang in its first `dlopen`, so the two keep out of each other's way.
static VISITING: AtomicU32 = AtomicU32::new(0);
static FORKING: AtomicU32 = AtomicU32::new(0);

pub extern "C" fn before_fork() {
    FORKING.fetch_add(1, SeqCst);
    locks::poll(locks::EXIT_PATIENCE, || {
        (VISITING.load(SeqCst) == 0).then_some(())
    });
}

pub extern "C" fn after_fork() {
    FORKING.fetch_sub(1, SeqCst);
}

pub fn in_child() {
    VISITING.store(0, SeqCst);
    FORKING.store(0, SeqCst);
}

/// Runs `body` while no library can be unloaded, and gives it a number that changes whenever one is
/// loaded or unloaded. `body` must take none of the tracer's locks.
pub fn frozen<T>(body: impl FnOnce(u64) -> T) -> T {
    let enter = || {
        VISITING.fetch_add(1, SeqCst);
        let entered = FORKING.load(SeqCst) == 0;
        if !entered {
            VISITING.fetch_sub(1, SeqCst);
        }
        entered.then_some(())
    };
    if enter()
        .or_else(|| locks::poll(locks::EXIT_PATIENCE, enter))
        .is_none()
    {
        VISITING.fetch_add(1, SeqCst);
    }
    let (mut body, mut result) = (Some(body), None);
    each_object(|info| {
        // A panic must not unwind through the loader.
        let generation = info.dlpi_adds + info.dlpi_subs;
        result = body
            .take()
            .map(|body| catch_unwind(AssertUnwindSafe(|| body(generation))));
        ControlFlow::Break(())
    });
    VISITING.fetch_sub(1, SeqCst);
    result
        .expect("the executable is always loaded")
        .unwrap_or_else(|cause| resume_unwind(cause))
}

fn each_object(mut visit: impl FnMut(&libc::dl_phdr_info) -> ControlFlow<()>) {
    type Visit<'a> = &'a mut dyn FnMut(&libc::dl_phdr_info) -> ControlFlow<()>;
    unsafe extern "C" fn call(
        info: *mut libc::dl_phdr_info,
        _: usize,
        visit: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes a valid `info`, and the pointer that was given to it below.
        unsafe { (*visit.cast::<Visit>())(&*info) }
            .is_break()
            .into()
    }
    let mut visit: Visit = &mut visit;
    // SAFETY: `visit` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(call), (&raw mut visit).cast()) };
}

pub fn loaded() -> Vec<Loaded> {
    frozen(|_| list())
}

/// To be called inside [`frozen`], for as long as which the modules' memory can be read.
pub fn list() -> Vec<Loaded> {
    let mut modules = Vec::new();
    each_object(|info| {
        modules.extend(Loaded::new(info));
        ControlFlow::Continue(())
    });
    modules
}

impl Loaded {
    fn new(info: &libc::dl_phdr_info) -> Option<Self> {
        // SAFETY: the loader's name and program headers are valid while it calls us.
        let (name, headers) = unsafe {
            (
                c_text(info.dlpi_name),
                c_list(info.dlpi_phdr, info.dlpi_phnum.into()),
            )
        };
        let of_kind = |kind| headers.iter().filter(move |header| header.p_type == kind);
        let range = |header: &libc::Elf64_Phdr| {
            let start = info.dlpi_addr.wrapping_add(header.p_vaddr);
            start..start + header.p_memsz
        };
        let segments: Vec<_> = of_kind(libc::PT_LOAD).map(range).collect();
        let is_mapped = |part: &Range<u64>| {
            segments
                .iter()
                .any(|all| all.start <= part.start && part.end <= all.end)
        };
        let build_id = of_kind(libc::PT_NOTE)
            .filter(|header| is_mapped(&range(header)))
            .find_map(|header| {
                // SAFETY: the notes lie in a loaded segment.
                let bytes =
                    unsafe { c_list(range(header).start as *const u8, header.p_memsz as usize) };
                let notes = NoteIterator::<FileHeader64<NativeEndian>>::new(
                    NativeEndian,
                    header.p_align,
                    bytes,
                )
                .ok()?;
                let mut notes = notes.map_while(Result::ok);
                notes.find(|note| {
                    note.name() == b"GNU" && note.n_type(NativeEndian) == NT_GNU_BUILD_ID
                })
            });
        Some(Loaded {
            name: name.to_vec(),
            bias: info.dlpi_addr,
            addresses: segments.first()?.start..segments.last()?.end,
            unwind_index: of_kind(libc::PT_GNU_EH_FRAME).map(range).find(is_mapped),
            build_id: build_id.map_or(Vec::new(), |note| clip(note.desc(), MAX_TEXT).to_vec()),
            segments,
        })
    }

    pub fn is_named(&self, start: &str) -> bool {
        let name = Path::new(OsStr::from_bytes(&self.name)).file_name();
        name.is_some_and(|name| name.as_bytes().starts_with(start.as_bytes()))
    }

    pub fn path(&self) -> PathBuf {
        let name = Path::new(OsStr::from_bytes(if self.name.is_empty() {
            b"/proc/self/exe"
        } else {
            &self.name
        }));
        name.canonicalize().unwrap_or_else(|_| name.to_owned())
    }

    /// The module's id in the journal.
    pub fn define(&self, process: &Process) -> u32 {
        let mut path = PathBuf::new();
        let path = &mut path;
        lock(&process.definitions).module(&self.name, &self.build_id, move || {
            *path = self.path();
            let file = path.metadata().ok();
            let modified = |file: &std::fs::Metadata| {
                file.mtime() as u64 * 1_000_000_000 + file.mtime_nsec() as u64
            };
            Module {
                id: 0,
                path: clip(Path::as_os_str(path).as_bytes(), MAX_TEXT),
                build_id: &self.build_id,
                size: file.as_ref().map_or(0, MetadataExt::size),
                modified: file.as_ref().map_or(0, modified),
            }
        })
    }
}
