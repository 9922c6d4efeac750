//! Reads copies from the driver's entry points: their size, direction and whether they block.

use cupti_sys::driver::{self, BatchCopy3d, BatchOperand, CopyEnd, Memcpy2d, Memcpy3d};
use cupti_sys::entry_points::{Arg, Copy, End};
use launchtrace_format::{Blocking, Direction, Work};

use super::Cuda;
use super::call::Call;
use crate::c_list;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Memory {
    Pageable,
    Pinned,
    /// With its device, if that was asked.
    Device(Option<i32>),
}

#[derive(Clone, Copy)]
pub struct Transfer {
    from: Memory,
    to: Memory,
    bytes: usize,
}

impl Transfer {
    fn direction(self) -> Direction {
        match (self.from, self.to) {
            (Memory::Device(Some(from)), Memory::Device(Some(to))) if from != to => Direction::Peer,
            (Memory::Device(_), Memory::Device(_)) => Direction::DeviceToDevice,
            (Memory::Device(_), _) => Direction::DeviceToHost,
            (_, Memory::Device(_)) => Direction::HostToDevice,
            _ => Direction::HostToHost,
        }
    }

    /// The driver's documented behaviour: a synchronous copy waits unless it stays on the device,
    /// and an asynchronous one waits if it ends in pageable memory or stays on the host.
    fn blocking(self, asynchronous: bool) -> Blocking {
        match self.direction() {
            Direction::DeviceToDevice | Direction::Peer => Blocking::No,
            _ if !asynchronous => Blocking::Synchronous,
            Direction::HostToHost => Blocking::Pageable,
            _ if self.to == Memory::Pageable => Blocking::Pageable,
            _ => Blocking::No,
        }
    }

    /// As the work of a graph node, which never holds the host.
    pub fn node_work(self) -> Work {
        Work::Copy {
            direction: self.direction(),
            bytes: self.bytes as u64,
            blocking: Blocking::No,
        }
    }
}

impl Cuda {
    fn memory_at(&self, pointer: usize) -> Memory {
        let (mut kind, mut device) = (0_u32, 0_i32);
        let asked = [driver::POINTER_MEMORY_TYPE, driver::POINTER_DEVICE];
        let answers = [(&raw mut kind).cast(), (&raw mut device).cast()];
        // SAFETY: both attributes are 32 bits wide. An unknown pointer is no error, and gives 0.
        unsafe { (self.driver.pointer_attributes)(2, asked.as_ptr(), answers.as_ptr(), pointer) };
        match kind {
            0 => Memory::Pageable,
            driver::MEMORY_HOST => Memory::Pinned,
            _ => Memory::Device(Some(device)),
        }
    }

    fn transfer(&self, from: &CopyEnd, to: &CopyEnd, extent: &[usize]) -> Transfer {
        let memory = |end: &CopyEnd| match end.memory {
            driver::MEMORY_HOST => self.memory_at(end.host),
            driver::MEMORY_DEVICE | driver::MEMORY_UNIFIED => self.memory_at(end.device),
            _ => Memory::Device(None),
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

    fn transfer_batched(&self, copy: &BatchCopy3d) -> Transfer {
        let memory = |end: &BatchOperand| match end.kind {
            driver::OPERAND_POINTER => self.memory_at(end.pointer),
            _ => Memory::Device(None),
        };
        Transfer {
            from: memory(&copy.source),
            to: memory(&copy.destination),
            bytes: copy.extent.iter().product(),
        }
    }
}

impl Call<'_> {
    pub fn copy(&mut self, how: Copy) {
        let cuda = self.cuda;
        // SAFETY: `how` describes this entry point's arguments, which the driver has accepted.
        unsafe {
            match how {
                Copy::Linear { to, from, bytes } => {
                    let memory = |end| match end {
                        End::Device => Memory::Device(None),
                        End::Host(pointer) | End::Unified(pointer) => {
                            cuda.memory_at(self.word(pointer))
                        }
                    };
                    self.transfers([Transfer {
                        from: memory(from),
                        to: memory(to),
                        bytes: self.word(bytes),
                    }]);
                }
                Copy::Struct2d => {
                    let copy = self.pointee::<Memcpy2d>(Arg(0));
                    self.transfers(
                        copy.map(|copy| {
                            cuda.transfer(&copy.source, &copy.destination, &copy.extent)
                        }),
                    );
                }
                Copy::Struct3d => {
                    self.transfers(self.pointee(Arg(0)).map(|copy| cuda.transfer_3d(copy)))
                }
                Copy::Batch => {
                    let list = |position| {
                        c_list(self.word(Arg(position)) as *const usize, self.word(Arg(3)))
                    };
                    let copies = list(0).iter().zip(list(1)).zip(list(2));
                    self.transfers(copies.map(|((&to, &from), &bytes)| Transfer {
                        from: cuda.memory_at(from),
                        to: cuda.memory_at(to),
                        bytes,
                    }));
                }
                Copy::Batch3d { list, count } => {
                    let copies = c_list(
                        self.word(list) as *const BatchCopy3d,
                        count.map_or(1, |count| self.word(count)),
                    );
                    self.transfers(copies.iter().map(|copy| cuda.transfer_batched(copy)));
                }
            }
        }
    }

    /// A batch is one copy of all its bytes, as it is one operation in its stream.
    fn transfers(&mut self, transfers: impl IntoIterator<Item = Transfer>) {
        let asynchronous = self.entry.stream.is_some();
        let (mut direction, mut bytes, mut blocking) = (None, 0, Blocking::No);
        for transfer in transfers.into_iter().filter(|transfer| transfer.bytes > 0) {
            let agrees = direction.is_none_or(|so_far| so_far == transfer.direction());
            direction = Some(if agrees {
                transfer.direction()
            } else {
                Direction::Unknown
            });
            bytes += transfer.bytes as u64;
            if blocking == Blocking::No {
                blocking = transfer.blocking(asynchronous);
            }
        }
        if let Some(direction) = direction {
            self.submit(
                Work::Copy {
                    direction,
                    bytes,
                    blocking,
                },
                self.stream_argument(),
            );
        }
    }
}
