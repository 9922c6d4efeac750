//! Reads a thread's Python frames from the interpreter's memory.
//!
//! It takes no GIL and touches no reference count. A thread's frames cannot change while that thread
//! is inside the driver, and each of them keeps its code, names and line table alive.

use std::hash::Hasher;

use launchtrace_format::{MAX_TEXT, SourceFrame};
use rustc_hash::{FxHashMap, FxHasher};

use super::layout::{self, Layout};
use super::lines;
use crate::lock;
use crate::memory::Memory;
use crate::process::Process;

/// Frames kept of one stack, from the innermost.
pub const MAX_DEPTH: usize = 400;
/// Stacks whose ids a thread remembers.
const MAX_REMEMBERED: usize = 1 << 16;
const MAX_LINE_TABLE: usize = 16 << 20;

/// An interpreter whose layout is known, and a way to read its memory.
#[derive(Clone, Copy)]
pub struct Reader {
    pub layout: &'static Layout,
    /// The address of the type of code objects.
    pub code_type: u64,
    pub memory: Memory,
}

#[derive(Clone, Copy)]
pub struct Frame {
    address: u64,
    code: u64,
    /// Of the running instruction, in bytes.
    offset: u32,
}

impl Reader {
    #[inline]
    fn word(self, base: u64, offset: u64) -> Option<u64> {
        self.memory.read(base.wrapping_add(offset))
    }

    /// Fills `frames` with at most `limit`, innermost first. Fails if the memory holds no frames.
    #[inline]
    pub fn walk(self, state: u64, limit: usize, frames: &mut Vec<Frame>) -> Option<()> {
        let layout = self.layout;
        let mut at = self.word(state, layout.top)?;
        if let (1.., Some(through)) = (at, layout.through) {
            at = self.word(at, through)?;
        }
        frames.clear();
        // A frame of the interpreter's own may lie under each of the others.
        for _ in 0..2 * limit {
            if at == 0 || frames.len() == limit {
                break;
            }
            let owner = match layout.owner {
                Some(owner) => self.memory.read(at.wrapping_add(owner))?,
                None => 0,
            };
            if owner < layout::FIRST_INTERNAL_OWNER {
                frames.push(self.frame(at)?);
            }
            at = self.word(at, layout.previous)?;
        }
        Some(())
    }

    #[inline]
    fn frame(self, at: u64) -> Option<Frame> {
        // From 3.14 the lowest bits say how the reference is counted.
        let code = self.word(at, self.layout.code)? & !7;
        (self.word(code, layout::OBJECT_TYPE)? == self.code_type).then_some(())?;
        let instruction = self.word(at, self.layout.instruction)?;
        let offset = match self.layout.bytecode {
            Some(start) => instruction.wrapping_sub(code + start) as u32,
            None => (instruction as u32).wrapping_mul(2),
        };
        Some(Frame {
            address: at,
            code,
            offset,
        })
    }

    /// The address of a code object does not identify it, since the next one may get the same.
    #[inline]
    fn identify(self, Frame { code, offset, .. }: Frame, hasher: &mut FxHasher) -> Option<()> {
        let (layout, memory) = (self.layout, self.memory);
        hasher.write_u64(code);
        hasher.write_u32(offset);
        if let Some(version) = layout.version {
            hasher.write_u32(memory.read(code + version)?);
            return Some(());
        }
        hasher.write_u32(memory.read(code + layout.first_line)?);
        let parts = [
            (layout.file, layout.ascii_data),
            (layout.name, layout.ascii_data),
            (layout.line_table, layout::BYTES_DATA),
        ];
        // The ends of names differ most. A line table's start says where its code is in the file.
        for (field, data) in parts {
            let (object, mut piece) = (self.word(code, field)?, [0; 32]);
            let length = self.word(object, layout::OBJECT_LENGTH)?;
            let count = length.min(piece.len() as u64);
            let skipped = (length - count) * u64::from(field != layout.line_table);
            let start = object.wrapping_add(data).wrapping_add(skipped);
            memory.fill(start, &mut piece[..count as usize])?;
            hasher.write_u64(length);
            hasher.write(&piece);
        }
        Some(())
    }

    fn string(self, code: u64, field: u64) -> Option<String> {
        self.text(self.word(code, field)?, MAX_TEXT / 4)
    }

    /// The last `limit` characters of a string object.
    pub fn text(self, object: u64, limit: usize) -> Option<String> {
        const COMPACT: u32 = 0x20;
        const ASCII: u32 = 0x40;
        let length = self.word(object, layout::OBJECT_LENGTH)? as usize;
        let state: u32 = self.memory.read(object + layout::STRING_STATE)?;
        let width = (state >> 2 & 7) as usize;
        if state & COMPACT == 0 || ![1, 2, 4].contains(&width) {
            return None;
        }
        let data = match state & ASCII {
            0 => self.layout.wide_data,
            _ => self.layout.ascii_data,
        };
        let kept = length.min(limit);
        let start = (object + data).wrapping_add(((length - kept).wrapping_mul(width)) as u64);
        let letter = |unit: &[u8]| {
            let number = (unit.iter().rev()).fold(0, |sum, &byte| sum << 8 | u32::from(byte));
            char::from_u32(number).unwrap_or(char::REPLACEMENT_CHARACTER)
        };
        let units = self.memory.bytes(start, kept * width)?;
        Some(units.chunks(width).map(letter).collect())
    }

    pub fn file(self, frame: Frame) -> Option<String> {
        self.string(frame.code, self.layout.file)
    }

    pub fn function(self, frame: Frame) -> Option<String> {
        self.string(frame.code, self.layout.name)
    }

    pub fn first_argument(self, frame: Frame) -> Option<u64> {
        Some(self.word(frame.address, self.layout.locals)? & !7)
    }

    /// An attribute that the object's class, or a base of it, lists in `__slots__`.
    pub fn slot(self, object: u64, name: &str) -> Option<u64> {
        let base = |&class: &u64| self.word(class, layout::TYPE_BASE);
        let classes = std::iter::successors(self.word(object, layout::OBJECT_TYPE), base);
        let members = |class| {
            let first = self.word(class, layout::TYPE_MEMBERS).unwrap_or(0);
            let all = (0..).map(move |index| first.wrapping_add(index * layout::MEMBER_BYTES));
            all.map_while(|at| Some((self.memory.c_text(self.word(at, 0)?, MAX_TEXT)?, at)))
        };
        let mut all = classes.take(MAX_DEPTH).flat_map(members);
        let (_, member) = all.find(|(own_name, _)| own_name == name.as_bytes())?;
        self.word(object, self.word(member, layout::MEMBER_OFFSET)?)
    }

    fn line(self, Frame { code, offset, .. }: Frame) -> Option<u32> {
        let table = self.word(code, self.layout.line_table)?;
        let length = (self.word(table, layout::OBJECT_LENGTH)? as usize).min(MAX_LINE_TABLE);
        let table = self.memory.bytes(table + layout::BYTES_DATA, length)?;
        let below_first = match self.layout.bytecode {
            Some(_) => lines::in_entries(&table, offset),
            None => lines::in_pairs(&table, offset),
        };
        let first: u32 = self.memory.read(code + self.layout.first_line)?;
        first.checked_add_signed(below_first?)
    }
}

/// The stacks that one thread has journalled.
#[derive(Default)]
pub struct Stacks {
    frames: Vec<Frame>,
    /// By a hash of the frames.
    known: FxHashMap<u64, u32>,
}

impl Stacks {
    /// The id of the innermost frame of the thread with this state, which is 0 if it has none.
    #[inline]
    pub fn record(&mut self, process: &Process, reader: Reader, state: u64) -> Option<u32> {
        reader.walk(state, MAX_DEPTH, &mut self.frames)?;
        let mut hasher = FxHasher::default();
        for &frame in &self.frames {
            reader.identify(frame, &mut hasher)?;
        }
        let key = hasher.finish();
        let known = self.known.get(&key).copied();
        Some(known.unwrap_or_else(|| self.define(process, reader, key)))
    }

    #[cold]
    fn define(&mut self, process: &Process, reader: Reader, key: u64) -> u32 {
        let mut id = 0;
        for &frame in self.frames.iter().rev() {
            let name = reader.function(frame);
            // A frame without a line has not begun, or is a shim of the interpreter's.
            if let (Some(name), Some(file), Some(line)) =
                (name, reader.file(frame), reader.line(frame))
            {
                let source = SourceFrame {
                    function: name.as_bytes(),
                    file: file.as_bytes(),
                    line,
                    column: frame.offset,
                };
                id = lock(&process.definitions).python_frame(id, source);
            }
        }
        if self.known.len() == MAX_REMEMBERED {
            self.known.clear();
        }
        self.known.insert(key, id);
        id
    }
}
