//! The datagrams in which a process tells each launchtrace above it what has happened.
//!
//! They go to abstract sockets, which any user can reach and no clean step can remove. A watcher is
//! known by its socket's name and a secret, which only the processes of its run have.

use core::ffi::CStr;

use crate::Descriptor;

/// The variable that lists the watchers, with commas between them. Each is `NAME.SECRET`.
pub const WATCHERS: &CStr = c"LAUNCHTRACE_WATCHERS";
/// No datagram is longer.
pub const MAX_BYTES: usize = 8192;
/// How long a watcher that has been stopped can hold up a process.
const PATIENCE: libc::timeval = libc::timeval {
    tv_sec: 2,
    tv_usec: 0,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Report<'a> {
    /// CUDA has started with the tracer loaded. `journal` is empty if none could be made.
    Started {
        pid: u32,
        parent: u32,
        program: &'a [u8],
        journal: &'a [u8],
    },
    /// A child has died of a signal. Its `pid` is 0 if the parent was not told that.
    Died { pid: u32, parent: u32, signal: u32 },
    /// The tracer has made its last flush, in a process that is exiting with status 0.
    Exiting { parent: u32 },
}

/// What stands in the place of a signal in [`Report::Exiting`].
const EXITING: u32 = u32::MAX;

impl<'a> Report<'a> {
    /// Sends it to each of `watchers`. One that cannot be reached is passed over.
    pub fn send(self, watchers: &[u8]) {
        let (numbers, program, journal) = match self {
            Report::Started {
                pid,
                parent,
                program,
                journal,
            } => ([pid, parent, 0], program, journal),
            Report::Died {
                pid,
                parent,
                signal,
            } => ([pid, parent, signal], &[][..], &[][..]),
            Report::Exiting { parent } => ([0, parent, EXITING], &[][..], &[][..]),
        };
        let numbers = numbers.map(u32::to_le_bytes);
        for watcher in watchers.split(|&byte| byte == b',') {
            if let Some(dot) = watcher.iter().position(|&byte| byte == b'.') {
                let (name, secret) = (&watcher[..dot], &watcher[dot + 1..]);
                send(
                    name,
                    [secret, numbers.as_flattened(), program, b"\0", journal],
                );
            }
        }
    }

    pub fn parse(datagram: &'a [u8], secret: &[u8]) -> Option<Self> {
        let (numbers, texts) = datagram.strip_prefix(secret)?.split_at_checked(12)?;
        let [pid, parent, signal] =
            [0, 1, 2].map(|at| u32::from_le_bytes(numbers.as_chunks().0[at]));
        let mut texts = texts.split(|&byte| byte == 0);
        let (program, journal) = (texts.next()?, texts.next()?);
        Some(match signal {
            0 => Report::Started {
                pid,
                parent,
                program,
                journal,
            },
            EXITING => Report::Exiting { parent },
            _ => Report::Died {
                pid,
                parent,
                signal,
            },
        })
    }
}

fn send(name: &[u8], parts: [&[u8]; 5]) -> Option<()> {
    let mut parts = parts.map(|part| libc::iovec {
        iov_base: part.as_ptr().cast_mut().cast(),
        iov_len: part.len(),
    });
    // SAFETY: the structs are plain data, and all that they point to outlives the calls.
    unsafe {
        let mut address: libc::sockaddr_un = core::mem::zeroed();
        address.sun_family = libc::AF_UNIX as _;
        for (place, &byte) in address
            .sun_path
            .get_mut(1..=name.len())?
            .iter_mut()
            .zip(name)
        {
            *place = byte as _;
        }
        let mut message: libc::msghdr = core::mem::zeroed();
        message.msg_name = (&raw mut address).cast();
        message.msg_namelen = (size_of::<libc::sa_family_t>() + 1 + name.len()) as _;
        (message.msg_iov, message.msg_iovlen) = (parts.as_mut_ptr(), parts.len());

        let kind = libc::SOCK_DGRAM | libc::SOCK_CLOEXEC;
        let socket = Descriptor::new(libc::socket(libc::AF_UNIX, kind, 0))?;
        let (patience, size) = (core::ptr::from_ref(&PATIENCE), size_of_val(&PATIENCE) as _);
        libc::setsockopt(
            socket.0,
            libc::SOL_SOCKET,
            libc::SO_SNDTIMEO,
            patience.cast(),
            size,
        );
        while libc::sendmsg(socket.0, &message, libc::MSG_NOSIGNAL) < 0
            && *libc::__errno_location() == libc::EINTR
        {}
    }
    Some(())
}
