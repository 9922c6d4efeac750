//! Remembers launchtrace's variables, and adds those that an environment lacks.

use core::ffi::{CStr, c_char, c_int};
use core::mem::MaybeUninit;
use core::ptr::{null, null_mut};
use core::sync::atomic::{AtomicPtr, Ordering};

use launchtrace_follow::report::WATCHERS;
use launchtrace_follow::{LIBRARY, Loader};

use crate::next::{List, Text};

const PRELOAD: &[u8] = b"LD_PRELOAD";
const PREFIXES: [&[u8]; 3] = [
    b"LAUNCHTRACE_",
    b"CUDA_INJECTION64_PATH=",
    b"NVTX_INJECTION64_PATH=",
];
const MAX_VARIABLES: usize = 32;

unsafe extern "C" {
    pub static mut environ: List;
}

/// What the process began with. The texts are copies, since a program may write over its own.
struct Remembered {
    /// `NAME=VALUE` texts, and then null.
    variables: [Text; MAX_VARIABLES + 1],
    library: &'static CStr,
    loader: Loader,
}

static REMEMBERED: AtomicPtr<Remembered> = AtomicPtr::new(null_mut());

fn remembered() -> Option<&'static Remembered> {
    // SAFETY: the pointer is null, or to a value that is never changed or freed.
    unsafe { REMEMBERED.load(Ordering::Acquire).as_ref() }
}

/// The texts of a list that is null or ends with null.
pub unsafe fn entries<'a>(list: List) -> impl Iterator<Item = &'a CStr> {
    (0..).map_while(move |at| {
        // SAFETY: the caller passes such a list, and reading stops at its end.
        unsafe {
            let entry = (!list.is_null()).then(|| *list.add(at))?;
            (!entry.is_null()).then(|| CStr::from_ptr(entry))
        }
    })
}

fn name_of(entry: &CStr) -> &[u8] {
    entry
        .to_bytes()
        .split(|&byte| byte == b'=')
        .next()
        .unwrap_or_default()
}

unsafe fn value_in<'a>(list: List, name: &[u8]) -> Option<&'a [u8]> {
    // SAFETY: passed on from the caller.
    unsafe { entries(list) }
        .find_map(|entry| entry.to_bytes().strip_prefix(name)?.strip_prefix(b"="))
}

/// A variable of the process, or else one of launchtrace's that it has removed.
pub fn value(name: &CStr) -> Option<&'static [u8]> {
    // SAFETY: both lists end with null.
    unsafe {
        value_in(environ, name.to_bytes())
            .or_else(|| value_in(remembered()?.variables.as_ptr(), name.to_bytes()))
    }
}

/// CUDA and NVTX find the tracer even if the process has cleared its own environment.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn getenv(name: Text) -> *const c_char {
    // SAFETY: the name is terminated, and so is every value.
    value(unsafe { CStr::from_ptr(name) }).map_or(null(), |value| value.as_ptr().cast())
}

/// Takes this library off the end of `LD_PRELOAD`, and gives its path.
///
/// bash has an `unsetenv` of its own that does not work yet, so the list is changed directly.
unsafe fn leave_preload() -> Option<&'static CStr> {
    // SAFETY: no other thread uses the environment yet, and its list and texts are writable.
    unsafe {
        let libraries =
            value_in(environ, PRELOAD).filter(|list| list.ends_with(LIBRARY.as_bytes()))?;
        let separator = libraries.iter().rposition(|&byte| byte == b':');
        let own = libc::strdup(
            libraries[separator.map_or(0, |at| at + 1)..]
                .as_ptr()
                .cast(),
        );
        if let Some(at) = separator {
            libraries.as_ptr().cast_mut().add(at).write(0);
        } else {
            let at = entries(environ).position(|entry| name_of(entry) == PRELOAD)?;
            let list = environ.cast_mut();
            list.add(at)
                .copy_from(list.add(at + 1), entries(environ).count() - at);
        }
        (!own.is_null()).then(|| CStr::from_ptr(own))
    }
}

/// # Safety
/// No other thread may use the environment meanwhile.
pub unsafe fn remember() -> Option<()> {
    static mut KEPT: MaybeUninit<Remembered> = MaybeUninit::uninit();
    // SAFETY: passed on from the caller. `KEPT` is written once, before anything can read it.
    unsafe {
        let (library, loader) = (leave_preload()?, Loader::standard()?);
        value(WATCHERS)?;
        let is_ours = |entry: &&CStr| {
            PREFIXES
                .iter()
                .any(|prefix| entry.to_bytes().starts_with(prefix))
        };
        let mut variables = [null(); MAX_VARIABLES + 1];
        for (place, entry) in variables[..MAX_VARIABLES]
            .iter_mut()
            .zip(entries(environ).filter(is_ours))
        {
            *place = libc::strdup(entry.as_ptr());
        }
        let kept = (&raw mut KEPT).cast::<Remembered>();
        kept.write(Remembered {
            variables,
            library,
            loader,
        });
        REMEMBERED.store(kept, Ordering::Release);
    }
    Some(())
}

/// Gives `body` room for so many words on the stack. After `vfork`, any other memory would leak.
fn with_room(words: usize, body: &dyn Fn(*mut Text) -> c_int) -> Option<c_int> {
    #[inline(never)]
    fn sized<const WORDS: usize>(body: &dyn Fn(*mut Text) -> c_int) -> c_int {
        body(MaybeUninit::<[Text; WORDS]>::uninit().as_mut_ptr().cast())
    }
    match words {
        ..=256 => Some(sized::<256>(body)),
        257..=1024 => Some(sized::<1024>(body)),
        1025..=4096 => Some(sized::<4096>(body)),
        _ => None,
    }
}

/// Calls `start` with `given`, completed for `program`. Without a program nothing is preloaded.
///
/// # Safety
/// `given` must be null, or a list of terminated texts that ends with null.
pub unsafe fn completed(
    given: List,
    program: Option<&CStr>,
    start: &dyn Fn(List) -> c_int,
) -> c_int {
    let Some(Remembered {
        variables,
        library,
        loader,
    }) = remembered()
    else {
        return start(given);
    };
    // SAFETY: the lists end with null, and no more is written than the room that was asked for.
    unsafe {
        let others = value_in(given, PRELOAD);
        // An inner launchtrace has put its own there.
        let is_there = others.is_some_and(|others| others.ends_with(LIBRARY.as_bytes()));
        let preloads =
            !is_there && program.is_some_and(|program| loader.can_preload(library, program));
        let separator = others.map_or(&b""[..], |_| b":");
        let preload = [
            PRELOAD,
            b"=",
            others.unwrap_or_default(),
            separator,
            library.to_bytes_with_nul(),
        ];

        let kept = || entries(given).filter(|entry| !(preloads && name_of(entry) == PRELOAD));
        let missing = || {
            entries(variables.as_ptr()).filter(|entry| value_in(given, name_of(entry)).is_none())
        };
        let pointers = kept().count() + MAX_VARIABLES + 2;
        let bytes: usize = preload.iter().map(|part| part.len()).sum();
        let fill = |list: *mut Text| {
            let text = list.add(pointers).cast::<u8>();
            for (at, &byte) in preload.iter().copied().flatten().enumerate() {
                text.add(at).write(byte);
            }
            let all = kept()
                .take(pointers - MAX_VARIABLES - 2)
                .chain(missing())
                .map(CStr::as_ptr);
            let last = preloads.then_some(text.cast_const().cast());
            for (at, entry) in all.chain(last).chain([null()]).enumerate() {
                list.add(at).write(entry);
            }
            start(list)
        };
        with_room(pointers + bytes.div_ceil(size_of::<Text>()), &fill)
            .unwrap_or_else(|| start(given))
    }
}
