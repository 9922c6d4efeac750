//! Our NVTX handlers. They journal where ranges open and close, and keep no stack of their own.

pub mod payload;

use std::collections::BTreeMap;
use std::ffi::{c_char, c_void};
use std::ptr;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use cupti_sys::nvtx::{self, CallbacksTable, EventAttributes, GetExportTable, GetFunctionTable};
use launchtrace_format::{MAX_TEXT, Record, clip};

use crate::place::RangeId;
use crate::process::Process;
use crate::{c_text, guarded, lock, thread};

/// A domain or a registered string. Its address is the program's handle, so it is never freed.
pub struct Name {
    id: u32,
    text: &'static [u8],
    /// The process whose journal has it: a forked child has the handle, but a new journal.
    defined_in: AtomicU32,
}

pub type Names = BTreeMap<&'static [u8], &'static Name>;
type Handle = Option<&'static Name>;
type Wide = libc::wchar_t;

fn register(text: &[u8]) -> Handle {
    // Handles outlive a fork, so their ids go on. The table does not: its lock may be held.
    static NEXT: AtomicU32 = AtomicU32::new(1);
    let mut names = lock(&crate::process::current_or_start()?.nvtx_names);
    let text = clip(text, MAX_TEXT);
    if !names.contains_key(text) {
        let (id, text) = (NEXT.fetch_add(1, Ordering::Relaxed), &*text.to_vec().leak());
        names.insert(
            text,
            Box::leak(Box::new(Name {
                id,
                text,
                defined_in: AtomicU32::new(0),
            })),
        );
    }
    names.get(text).copied()
}

#[inline]
fn id_in(process: &Process, handle: Handle) -> u32 {
    let Some(name) = handle else { return 0 };
    if name.defined_in.load(Ordering::Acquire) != process.pid {
        lock(&process.definitions).name(name.id, name.text);
        name.defined_in.store(process.pid, Ordering::Release);
    }
    name.id
}

/// A range's name in each form that NVTX allows. The pointers are the program's.
#[derive(Clone, Copy)]
enum Message {
    Narrow(*const c_char),
    Wide(*const Wide),
    Registered(Handle),
}

impl Message {
    fn of(attributes: Option<&EventAttributes>) -> Self {
        let whole =
            attributes.filter(|given| usize::from(given.size) >= size_of::<EventAttributes>());
        match whole.map(|given| (given.message_kind, given.message)) {
            Some((nvtx::MESSAGE_ASCII, text)) => Message::Narrow(text.cast()),
            Some((nvtx::MESSAGE_WIDE, text)) => Message::Wide(text.cast()),
            Some((nvtx::MESSAGE_REGISTERED, name)) => {
                // SAFETY: a registered string's handle is null or came from `register`.
                Message::Registered(unsafe { name.cast::<Name>().as_ref() })
            }
            _ => Message::Registered(None),
        }
    }

    #[inline]
    fn read<T>(self, take: impl FnOnce(Handle, &[u8]) -> T) -> T {
        match self {
            Message::Registered(name) => take(name, &[]),
            // SAFETY: NVTX requires a terminated string that lasts for the call.
            Message::Narrow(text) => take(None, clip(unsafe { c_text(text) }, MAX_TEXT)),
            Message::Wide(text) if text.is_null() => take(None, &[]),
            Message::Wide(text) => {
                // SAFETY: as above.
                let units = unsafe { crate::c_list(text, libc::wcslen(text)) };
                #[allow(clippy::unnecessary_cast, reason = "`wchar_t` is signed on x86-64")]
                let letters = units.iter().map(|&unit| char::from_u32(unit as u32));
                let text: String = letters
                    .map(|letter| letter.unwrap_or(char::REPLACEMENT_CHARACTER))
                    .collect();
                take(None, clip(text.as_bytes(), MAX_TEXT))
            }
        }
    }
}

fn open(id: u64, domain: Handle, message: Message) {
    guarded(|| {
        thread::with(|thread| {
            thread.cuda.polling_since = None;
            thread.notice();
            message.read(|handle, text| {
                let (domain, name) = (id_in(thread.process, domain), id_in(thread.process, handle));
                if thread.process.chooses_launches {
                    thread.enter_range(
                        RangeId { id, domain },
                        handle.map_or(text, |name| name.text),
                    );
                }
                thread.note_hot(|| Record::RangeOpened {
                    id,
                    domain,
                    name,
                    text,
                });
            });
        })
    });
}

fn close(id: u64, domain: Handle) {
    guarded(|| {
        thread::with(|thread| {
            let domain = id_in(thread.process, domain);
            if thread.process.chooses_launches {
                thread.leave_range(RangeId { id, domain });
            }
            thread.note_hot(|| Record::RangeClosed { id, domain })
        })
    });
}

fn push(domain: Handle, message: Message) -> i32 {
    open(0, domain, message);
    nvtx::NO_DEPTH
}

fn start(domain: Handle, message: Message) -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    let id = NEXT.fetch_add(1, Ordering::Relaxed);
    open(id, domain, message);
    id
}

fn registered(message: Message) -> Handle {
    guarded(|| message.read(|_, text| register(text))).flatten()
}

/// Lists, for each slot of an NVTX table, a C function with the given signature and body.
macro_rules! handlers {
    ($($slot:ident($($argument:tt: $type:ty),*) -> $result:ty = $body:expr;)*) => {
        [$({
            extern "C" fn handler($($argument: $type),*) -> $result {
                $body
            }
            (nvtx::$slot, handler as *const c_void as usize)
        }),*]
    };
}
use handlers;

/// Fills one copy of NVTX's tables.
///
/// # Safety
/// `get_table` must be NVTX's own function.
pub unsafe fn install(get_table: GetExportTable) -> Option<()> {
    let core = handlers! {
        RANGE_START_EX(event: Option<&EventAttributes>) -> u64 = start(None, Message::of(event));
        RANGE_START_A(text: *const c_char) -> u64 = start(None, Message::Narrow(text));
        RANGE_START_W(text: *const Wide) -> u64 = start(None, Message::Wide(text));
        RANGE_END(id: u64) -> () = if id != 0 { close(id, None) };
        RANGE_PUSH_EX(event: Option<&EventAttributes>) -> i32 = push(None, Message::of(event));
        RANGE_PUSH_A(text: *const c_char) -> i32 = push(None, Message::Narrow(text));
        RANGE_PUSH_W(text: *const Wide) -> i32 = push(None, Message::Wide(text));
        RANGE_POP() -> i32 = { close(0, None); nvtx::NO_DEPTH };
    };
    let core2 = handlers! {
        DOMAIN_RANGE_START(domain: Handle, event: Option<&EventAttributes>) -> u64 = start(domain, Message::of(event));
        DOMAIN_RANGE_END(domain: Handle, id: u64) -> () = if id != 0 { close(id, domain) };
        DOMAIN_RANGE_PUSH(domain: Handle, event: Option<&EventAttributes>) -> i32 = push(domain, Message::of(event));
        DOMAIN_RANGE_POP(domain: Handle) -> i32 = { close(0, domain); nvtx::NO_DEPTH };
        DOMAIN_REGISTER_A(_: Handle, text: *const c_char) -> Handle = registered(Message::Narrow(text));
        DOMAIN_REGISTER_W(_: Handle, text: *const Wide) -> Handle = registered(Message::Wide(text));
        DOMAIN_CREATE_A(text: *const c_char) -> Handle = registered(Message::Narrow(text));
        DOMAIN_CREATE_W(text: *const Wide) -> Handle = registered(Message::Wide(text));
    };
    // SAFETY: NVTX returns its callbacks table for this id, and that table's function is its own.
    unsafe {
        let get = get_table(nvtx::TABLE_CALLBACKS)
            .cast::<CallbacksTable>()
            .as_ref()?
            .function_table?;
        fill(get, nvtx::MODULE_CORE, &core)?;
        // NVTX 1 has no domains.
        fill(get, nvtx::MODULE_CORE2, &core2).or(Some(()))
    }
}

unsafe fn fill(get: GetFunctionTable, module: u32, handlers: &[(u32, usize)]) -> Option<()> {
    let (mut table, mut length) = (ptr::null(), 0);
    // SAFETY: on success `table` has `length` slots, each null or pointing to a function pointer.
    unsafe {
        (get(module, &mut table, &mut length) != 0).then_some(())?;
        let table = crate::c_list(table, length as usize);
        for &(slot, handler) in handlers {
            if let Some(slot) = table.get(slot as usize).filter(|slot| !slot.is_null()) {
                slot.write(handler);
            }
        }
    }
    Some(())
}
