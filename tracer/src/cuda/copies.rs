//! Reads copies from the driver's entry points.

use cupti_sys::driver::{
    self, BatchCopy3d, BatchOperand, CopyAttributes, CopyEnd, Memcpy2d, Memcpy3d,
};
use cupti_sys::entry_points::{Copy, End, Role};
use launchtrace_format::{Blocking, Direction, Work};

use super::call::Call;
use super::memory::{Form, Memory, Transfer};
use super::{Cuda, ask_optional};
use crate::c_list;

impl Cuda {
    fn transfer(&self, from: &CopyEnd, to: &CopyEnd, extent: &[usize]) -> Transfer {
        let memory = |end: &CopyEnd| match end.memory {
            driver::MEMORY_HOST => self.memory_at(end.host).declared_host(),
            driver::MEMORY_DEVICE | driver::MEMORY_UNIFIED => self.memory_at(end.device),
            _ => Memory::DEVICE,
        };
        Transfer {
            from: memory(from),
            to: memory(to),
            bytes: extent.iter().product(),
        }
    }

    pub fn transfer_3d(&self, copy: &Memcpy3d) -> Transfer {
        self.transfer(&copy.source, &copy.destination, &copy.extent)
    }

    /// Its extent is in bytes between two pointers, and otherwise in the elements of its array.
    fn transfer_batched(&self, copy: &BatchCopy3d) -> Option<Transfer> {
        let memory = |end: &BatchOperand| match end.kind {
            driver::OPERAND_POINTER => self.memory_at(end.pointer),
            _ => Memory::DEVICE,
        };
        let ends = [copy.source, copy.destination];
        let element = match ends.iter().find(|end| end.kind != driver::OPERAND_POINTER) {
            Some(array) => {
                // SAFETY: the driver checks the array, whose handle is where a pointer would be.
                unsafe { ask_optional!(self.queries.array_shape, |shape| (shape, array.pointer)) }?
                    .element_bytes()?
            }
            None => 1,
        };
        Some(Transfer {
            from: memory(&copy.source),
            to: memory(&copy.destination),
            bytes: element * copy.extent.iter().product::<usize>(),
        })
    }
}

impl Call<'_> {
    /// The copy that the call is about to make, or `None` if it cannot be read.
    pub fn given_copy(&self, how: Copy) -> Option<Work> {
        let cuda = self.cuda;
        let form = self
            .entry
            .stream
            .map_or(Form::Synchronous, |_| Form::Asynchronous);
        let linear = |from, to, bytes| Transfer {
            from: cuda.memory_at(from),
            to: cuda.memory_at(to),
            bytes,
        };
        // SAFETY: `how` says what this entry point's arguments point to, and the driver is about to read them.
        unsafe {
            match how {
                Copy::Linear { to, from, .. } => {
                    let memory = |end, role| match end {
                        End::Device => Memory::DEVICE,
                        End::Host(_) => cuda.memory_at(self.word(role)).declared_host(),
                        End::Unified(_) => cuda.memory_at(self.word(role)),
                    };
                    let (from, to) = (memory(from, Role::Source), memory(to, Role::Target));
                    self.transfers([(
                        Transfer {
                            from,
                            to,
                            bytes: self.word(Role::Size),
                        },
                        form,
                    )])
                }
                Copy::Struct2d => {
                    let copy = self.pointee::<Memcpy2d>(Role::Description);
                    self.transfers(copy.map(|copy| {
                        (
                            cuda.transfer(&copy.source, &copy.destination, &copy.extent),
                            form,
                        )
                    }))
                }
                Copy::Struct3d => {
                    let copy = self.pointee(Role::Description);
                    self.transfers(copy.map(|copy| (cuda.transfer_3d(copy), form)))
                }
                Copy::WithAttributes => {
                    let [from, to, bytes] =
                        [Role::Source, Role::Target, Role::Size].map(|role| self.word(role));
                    let attributes = self.pointee::<CopyAttributes>(Role::Attributes);
                    let form = attributes.map_or(form, |given| Form::Batch { order: given.order });
                    self.transfers([(linear(from, to, bytes), form)])
                }
                Copy::Batch => {
                    let [sources, targets, sizes] =
                        [Role::Source, Role::Target, Role::Size].map(|role| {
                            c_list(self.word(role) as *const usize, self.word(Role::Count))
                        });
                    let count = self.word(Role::AttributeCount);
                    let attributes =
                        c_list(self.word(Role::Attributes) as *const CopyAttributes, count);
                    let starts = c_list(self.word(Role::AttributeStarts) as *const usize, count);
                    let copies = sizes.len().min(sources.len()).min(targets.len());
                    self.transfers((0..copies).map(|at| {
                        let applies = starts
                            .partition_point(|&start| start <= at)
                            .saturating_sub(1);
                        let order = attributes
                            .get(applies)
                            .map_or(driver::SOURCE_IN_STREAM_ORDER, |given| given.order);
                        (
                            linear(sources[at], targets[at], sizes[at]),
                            Form::Batch { order },
                        )
                    }))
                }
                Copy::Batch3d { .. } => {
                    let count = self.optional_word(Role::Count).unwrap_or(1);
                    let copies = c_list(self.word(Role::Description) as *const BatchCopy3d, count);
                    let read = |copy: &BatchCopy3d| {
                        Some((
                            cuda.transfer_batched(copy)?,
                            Form::Batch3d { order: copy.order },
                        ))
                    };
                    self.transfers(copies.iter().map(read).collect::<Option<Vec<_>>>()?)
                }
            }
        }
    }

    /// A batch is one copy of all its bytes, as it is one operation in its stream.
    fn transfers(&self, transfers: impl IntoIterator<Item = (Transfer, Form)>) -> Option<Work> {
        let (mut direction, mut bytes, mut blocking) = (None, 0, Blocking::No);
        let mut pageable = false;
        for (transfer, form) in transfers
            .into_iter()
            .filter(|(transfer, _)| transfer.bytes > 0)
        {
            let agrees = direction.is_none_or(|so_far| so_far == transfer.direction());
            direction = Some(if agrees {
                transfer.direction()
            } else {
                Direction::Unknown
            });
            pageable |= transfer.is_pageable();
            bytes += transfer.bytes as u64;
            if blocking == Blocking::No {
                blocking = transfer.blocking(self.cuda, form);
            }
        }
        Some(direction.map_or(Work::Nothing, |direction| Work::Copy {
            direction,
            bytes,
            blocking,
            pageable,
        }))
    }
}
