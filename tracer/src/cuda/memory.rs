//! What kind of memory a pointer is in, and from that a copy's direction and whether it blocks.

use cupti_sys::Handle;
use cupti_sys::driver;
use launchtrace_format::{Blocking, Direction, Work};

use super::{Cuda, ask_optional};
use crate::lock;

/// The driver stages an upload from pageable memory of up to this size, and waits for a larger one.
const STAGED_BYTES: usize = 2 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Pageable,
    Pinned,
    /// With its device, if that was asked. Managed memory counts as this.
    Device(Option<i32>),
}

#[derive(Clone, Copy)]
pub struct Memory {
    place: Place,
    managed: bool,
    /// The program has asked that synchronous calls on it really are so.
    synchronous: bool,
    /// The call was told that this end is on the host.
    declared_host: bool,
}

impl Memory {
    pub const DEVICE: Memory = Memory {
        place: Place::Device(None),
        managed: false,
        synchronous: false,
        declared_host: false,
    };

    pub fn declared_host(self) -> Self {
        Memory {
            declared_host: true,
            ..self
        }
    }
}

/// How a copy was asked for. The batches carry the order in which the source may be read.
#[derive(Clone, Copy)]
pub enum Form {
    Synchronous,
    Asynchronous,
    Batch { order: u32 },
    Batch3d { order: u32 },
}

#[derive(Clone, Copy)]
pub struct Transfer {
    pub from: Memory,
    pub to: Memory,
    pub bytes: usize,
}

impl Transfer {
    pub fn direction(self) -> Direction {
        match (self.from.place, self.to.place) {
            (Place::Device(Some(from)), Place::Device(Some(to))) if from != to => Direction::Peer,
            (Place::Device(_), Place::Device(_)) => Direction::DeviceToDevice,
            (Place::Device(_), _) => Direction::DeviceToHost,
            (_, Place::Device(_)) => Direction::HostToDevice,
            _ => Direction::HostToHost,
        }
    }

    pub fn is_pageable(self) -> bool {
        [self.from.place, self.to.place].contains(&Place::Pageable)
    }

    fn holds_asynchronous_call(self) -> bool {
        self.to.place == Place::Pageable
            || self.direction() == Direction::HostToHost
            || (self.from.place == Place::Pageable && self.bytes > STAGED_BYTES)
            || [self.from, self.to]
                .iter()
                .any(|end| end.managed && end.declared_host)
    }

    fn holds_batch(self, order: u32) -> bool {
        match (self.from.place, self.to.place) {
            (Place::Pageable, Place::Device(_)) => order == driver::SOURCE_IN_STREAM_ORDER,
            (Place::Pageable, _) | (Place::Pinned, Place::Pageable) => false,
            _ => order == driver::SOURCE_DURING_CALL,
        }
    }

    pub fn blocking(self, cuda: &Cuda, form: Form) -> Blocking {
        let holds = match form {
            Form::Synchronous => cuda.holds_synchronous_call(&[self.from, self.to]),
            Form::Asynchronous => self.holds_asynchronous_call(),
            Form::Batch { order } => self.holds_batch(order),
            Form::Batch3d { order } => {
                order == driver::SOURCE_DURING_CALL || self.holds_asynchronous_call()
            }
        };
        match form {
            _ if !holds => Blocking::No,
            Form::Synchronous => Blocking::Synchronous,
            _ => Blocking::Pageable,
        }
    }

    /// As the work of a graph node, which never holds the host.
    pub fn node_work(self) -> Work {
        Work::Copy {
            direction: self.direction(),
            bytes: self.bytes as u64,
            blocking: Blocking::No,
            pageable: self.is_pageable(),
        }
    }
}

impl Cuda {
    /// An unknown pointer is no error, and gives zeros.
    fn pointer_attributes<const N: usize>(&self, pointer: usize, asked: [u32; N]) -> [Handle; N] {
        let mut answers = [0; N];
        let places = answers
            .each_mut()
            .map(|answer| std::ptr::from_mut(answer).cast());
        // SAFETY: no attribute that is asked for here is wider than a handle.
        unsafe {
            (self.driver.pointer_attributes)(N as u32, asked.as_ptr(), places.as_ptr(), pointer)
        };
        answers
    }

    pub fn memory_at(&self, pointer: usize) -> Memory {
        let asked = [
            driver::POINTER_MEMORY_TYPE,
            driver::POINTER_DEVICE,
            driver::POINTER_MANAGED,
            driver::POINTER_SYNCHRONOUS,
        ];
        let [kind, device, managed, synchronous] = self.pointer_attributes(pointer, asked);
        let place = match kind as u32 {
            0 => Place::Pageable,
            driver::MEMORY_HOST => Place::Pinned,
            _ => Place::Device(Some(device as i32)),
        };
        Memory {
            place,
            managed: managed != 0,
            synchronous: synchronous != 0,
            declared_host: false,
        }
    }

    /// The host's address of pinned memory, or 0.
    pub fn pinned_address(&self, pointer: usize) -> usize {
        let [kind, address] = self.pointer_attributes(
            pointer,
            [driver::POINTER_MEMORY_TYPE, driver::POINTER_ON_HOST],
        );
        if kind as u32 == driver::MEMORY_HOST {
            address
        } else {
            0
        }
    }

    /// Whether it came from the stream-ordered allocator or from a graph, and so is freed without a wait.
    pub fn is_pooled(&self, pointer: usize) -> bool {
        self.pointer_attributes(pointer, [driver::POINTER_POOL]) != [0]
            || lock(&self.graph_memory).contains(&pointer)
    }

    /// A synchronous copy or memset returns early if it touches only plain device memory.
    pub fn holds_synchronous_call(&self, ends: &[Memory]) -> bool {
        let is_plain = |end: &Memory| {
            matches!(end.place, Place::Device(_)) && !end.managed && !end.synchronous
        };
        // SAFETY: the pointer is to a live integer.
        let flags = || unsafe { ask_optional!(self.queries.context_flags, |flags| (flags)) };
        !ends.iter().all(is_plain)
            || flags().is_some_and(|flags| flags & driver::CONTEXT_SYNCHRONOUS != 0)
    }
}
