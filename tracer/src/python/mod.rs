//! What a Python program is doing when it calls the driver: its frames, its pytest test, and whom
//! PyTorch's autograd threads are working for. The program is only read, never changed.

mod frames;
mod layout;
mod lines;
mod pytest;

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use launchtrace_format::{BackwardCaller, Record, TroubleKind};

use crate::locks::Mutex;
use crate::memory::Memory;
use crate::process::Process;
use crate::{c_text, lock, modules};
use frames::Reader;
use layout::Layout;

/// `torch::autograd::get_current_graph_task_id()`, which is negative outside a backward pass.
const CURRENT_PASS: &CStr = c"_ZN5torch8autograd25get_current_graph_task_idEv";
/// A thread that is waiting for a backward pass has its innermost frame in one of these.
const BACKWARD_FILES: [&str; 2] = ["torch/autograd/graph.py", "torch/autograd/__init__.py"];
/// Threads that are looked at for the one that called `backward()`.
const MAX_CALLERS: usize = 256;

/// What has been found in the process.
#[derive(Default)]
pub struct Runtimes {
    interpreter: OnceLock<Interpreter>,
    current_pass: OnceLock<extern "C" fn() -> c_int>,
    /// The loader's generation at the last search.
    searched: AtomicU64,
    /// The Python threads that have used CUDA or NVTX, the latest last.
    callers: Mutex<Vec<Caller>>,
}

#[derive(Clone, Copy)]
struct Caller {
    tid: u32,
    state: u64,
}

struct Interpreter {
    /// None of these needs the GIL.
    thread_state: extern "C" fn() -> u64,
    is_initialised: extern "C" fn() -> c_int,
    release: String,
    layout: Option<Layout>,
    code_type: u64,
    /// A whole stack has been read with checks, and was what the layout says.
    is_proven: AtomicBool,
    is_refuted: AtomicBool,
}

/// A symbol of the library with this handle, or of the whole process.
///
/// # Safety
/// `T` must be the symbol's pointer type, or `u64`.
unsafe fn symbol<T: Copy>(library: *mut c_void, name: &CStr) -> Option<T> {
    // SAFETY: the name is terminated, and the caller vouches for the type.
    unsafe {
        let address = libc::dlsym(library, name.as_ptr());
        if address.is_null() {
            // The program must not find our failure there.
            libc::dlerror();
        }
        (!address.is_null()).then(|| std::mem::transmute_copy(&address))
    }
}

impl Interpreter {
    fn in_library(library: *mut c_void) -> Option<Self> {
        // SAFETY: these are the signatures of CPython's stable interface.
        let (version, thread_state, is_initialised, code_type, type_type) = unsafe {
            let version: extern "C" fn() -> *const c_char = symbol(library, c"Py_GetVersion")?;
            (
                String::from_utf8_lossy(c_text(version())),
                symbol(library, c"PyGILState_GetThisThreadState")?,
                symbol(library, c"Py_IsInitialized")?,
                symbol(library, c"PyCode_Type").unwrap_or(0),
                symbol::<u64>(library, c"PyType_Type"),
            )
        };
        let release = version.split(' ').next().unwrap_or_default().to_owned();
        // Free-threaded builds and those that trace references give each object a longer header.
        let is_usual = Memory::CHECKED.read(code_type + layout::OBJECT_TYPE) == type_type;
        Some(Interpreter {
            thread_state,
            is_initialised,
            layout: Layout::of(&release).filter(|_| is_usual),
            release,
            code_type,
            is_proven: AtomicBool::new(false),
            is_refuted: AtomicBool::new(false),
        })
    }

    /// This thread's state. As the interpreter shuts down, it frees those of its daemon threads.
    #[inline]
    fn state(&self) -> Option<u64> {
        let is_running = (self.is_initialised)() != 0;
        (is_running.then(|| (self.thread_state)())).filter(|&state| state != 0)
    }

    fn reader(&'static self, memory: Memory) -> Option<Reader> {
        Some(Reader {
            layout: (self.layout.as_ref()).filter(|_| !self.is_refuted.load(Relaxed))?,
            code_type: self.code_type,
            memory,
        })
    }

    #[cold]
    fn refute(&self, process: &Process) {
        self.is_refuted.store(true, Relaxed);
        let message = format!(
            "this build of Python {} is not recognised, so stacks have no Python frames; those of \
             CPython 3.10 to 3.15 with the GIL can be read",
            self.release
        );
        process.trouble(TroubleKind::Environment, &message);
    }
}

impl Runtimes {
    /// Looks for what is still missing, if any library has been loaded since the last time.
    pub fn search(&self, process: &Process) {
        let is_new = |generation| self.searched.swap(generation, Relaxed) != generation;
        if self.current_pass.get().is_some() || !modules::frozen(is_new) {
            return;
        }
        let loaded = modules::loaded();
        // The handle is never closed, so that the library's functions stay.
        let open = |start: &str| {
            let module = loaded.iter().find(|module| module.is_named(start))?;
            let name = CString::new(&*module.name).ok()?;
            // SAFETY: the library is loaded already, so none of its code runs.
            let library =
                unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
            (!library.is_null()).then_some(library)
        };
        if self.interpreter.get().is_none()
            && let Some(found) = Interpreter::in_library(libc::RTLD_DEFAULT)
                .or_else(|| Interpreter::in_library(open("libpython")?))
        {
            self.interpreter.get_or_init(|| found);
        }
        // SAFETY: that is the function's signature.
        let found = open("libtorch_cpu.so").and_then(|it| unsafe { symbol(it, CURRENT_PASS) });
        if found.is_some_and(|function| self.current_pass.set(function).is_ok()) {
            process.define(&Record::FollowsAutograd);
        }
    }

    pub fn forget_thread(&self, tid: u32) {
        lock(&self.callers).retain(|caller| caller.tid != tid);
    }

    #[cold]
    fn add_caller(&self, new: Caller) {
        let mut callers = lock(&self.callers);
        callers.retain(|old| old.tid != new.tid && old.state != new.state);
        if callers.len() == MAX_CALLERS {
            callers.remove(0);
        }
        callers.push(new);
    }
}

/// A thread is autograd's if it is in a backward pass when it is first seen.
#[derive(Clone, Copy, Default)]
enum Role {
    #[default]
    Unseen,
    Ordinary {
        state: u64,
    },
    Autograd {
        pass: c_int,
    },
}

#[derive(Default)]
pub struct ThreadState {
    role: Role,
    stacks: frames::Stacks,
    test: pytest::Watch,
}

impl ThreadState {
    /// Whether [`Self::notice`] has nothing to do, as in any program that is not Python.
    #[inline(always)]
    pub fn is_idle(&self, process: &Process) -> bool {
        matches!(self.role, Role::Ordinary { .. }) && process.runtimes.interpreter.get().is_none()
    }

    /// Gives `write` a record for each thing that has changed since the thread was last here.
    #[inline]
    pub fn notice(&mut self, process: &'static Process, tid: u32, mut write: impl FnMut(&Record)) {
        let runtimes = &process.runtimes;
        let pass = || runtimes.current_pass.get().map_or(-1, |current| current());
        let known_pass = match self.role {
            Role::Unseen => Some(-1),
            Role::Autograd { pass } => Some(pass),
            Role::Ordinary { .. } => None,
        };
        if let Some(known) = known_pass
            && let pass @ 0.. = pass()
            && pass != known
        {
            self.role = Role::Autograd { pass };
            let (pass, callers) = (pass as u32, self.backward_callers(process));
            write(&Record::Backward { pass, callers });
        }
        if let Role::Unseen = self.role {
            self.role = Role::Ordinary { state: 0 };
        }
        let interpreter = runtimes.interpreter.get();
        let state = || interpreter?.state();
        if let Role::Ordinary { state: known } = &mut self.role
            && let Some(state) = state().filter(|state| state != known)
        {
            *known = state;
            runtimes.add_caller(Caller { tid, state });
        }
        let in_frames = || pytest::in_frames(interpreter?.reader(Memory::CHECKED)?, state()?);
        if let Some(name) = self.test.change(in_frames) {
            write(&Record::Test { name });
        }
    }

    /// The threads that are waiting for a backward pass. Others run on, so all reads are checked.
    #[cold]
    fn backward_callers(&mut self, process: &'static Process) -> Vec<BackwardCaller> {
        let interpreter = process.runtimes.interpreter.get();
        let Some(reader) = interpreter.and_then(|it| it.reader(Memory::CHECKED)) else {
            return Vec::new();
        };
        let (callers, mut top) = (lock(&process.runtimes.callers).clone(), Vec::new());
        let waiting = |Caller { tid, state }| {
            reader.walk(state, 1, &mut top)?;
            let file = reader.file(*top.first()?)?;
            BACKWARD_FILES.iter().find(|end| file.ends_with(*end))?;
            let stack = (process.stacks).then(|| self.stacks.record(process, reader, state));
            let stack = stack.flatten().unwrap_or(0);
            Some(BackwardCaller { tid, stack })
        };
        callers.into_iter().filter_map(waiting).collect()
    }

    /// The id of this thread's innermost Python frame, or 0.
    #[inline]
    pub fn stack(&mut self, process: &'static Process) -> u32 {
        let Some(interpreter) = process.runtimes.interpreter.get() else {
            return 0;
        };
        let Some(state) = interpreter.state() else {
            return 0;
        };
        let is_proven = interpreter.is_proven.load(Relaxed);
        let memory = match is_proven {
            // SAFETY: the layout is this interpreter's, and the frames are this thread's own.
            true => unsafe { Memory::direct() },
            false => Memory::CHECKED,
        };
        let reader = interpreter.reader(memory);
        let stack = reader.and_then(|reader| self.stacks.record(process, reader, state));
        match stack {
            _ if is_proven => {}
            Some(1..) => interpreter.is_proven.store(true, Relaxed),
            None if !interpreter.is_refuted.load(Relaxed) => interpreter.refute(process),
            _ => {}
        }
        stack.unwrap_or(0)
    }
}
