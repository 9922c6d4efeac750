//! What a recorded host stack says about the call that an operation belongs to.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::model::{Glob, Id, Interner, Kernel, Name, Source, Text, Work};
use crate::names;
use crate::read::definitions::Definitions;
use crate::read::frames::Function;
use crate::read::tables::Tables;

/// The CUDA runtime's frames are among this many innermost ones.
const RUNTIME_DEPTH: usize = 24;
/// CUB names the ranges of these after the class, not the method.
const NAMED_BY_CLASS: [&str; 4] = [
    "cub::DeviceRadixSort",
    "cub::DeviceMergeSort",
    "cub::DeviceSegmentedRadixSort",
    "cub::DeviceSegmentedSort",
];

/// A function on the stack that may be the call.
pub struct Found {
    pub name: Id<Name>,
    /// Equal for operations that were called from the same place, through the same callers.
    pub site: u32,
    /// Equal for operations that came from the same place within the call.
    pub step: u32,
    pub chosen: bool,
    pub is_launcher: bool,
    pub source: Option<Id<Source>>,
}

pub struct Clues {
    /// The outermost function that matches `--call`.
    pub chosen: Option<Found>,
    /// The outermost function of CUB or Thrust.
    pub library: Option<Found>,
    /// The function that called the CUDA runtime or the driver.
    pub launcher: Option<Found>,
    /// The innermost line outside CUB, Thrust and CUDA.
    pub source: Option<Id<Source>>,
}

pub struct Stacks<'a> {
    definitions: Rc<Definitions>,
    globs: &'a [Glob],
    known: FxHashMap<(u32, Option<Id<Kernel>>), Rc<Clues>>,
    sequences: Interner<(Vec<Function>, Text)>,
}

impl<'a> Stacks<'a> {
    pub fn new(definitions: Rc<Definitions>, globs: &'a [Glob]) -> Self {
        Stacks {
            definitions,
            globs,
            known: FxHashMap::default(),
            sequences: Interner::default(),
        }
    }

    #[inline]
    pub fn clues(
        &mut self,
        tables: &mut Tables,
        stack: u32,
        work: Option<Id<Work>>,
    ) -> Option<Rc<Clues>> {
        if stack == 0 {
            return None;
        }
        let kernel = work.and_then(|work| Some(tables.work(work).launch()?.kernel));
        if !self.known.contains_key(&(stack, kernel)) {
            let stub =
                kernel.map(|kernel| names::function_name(&tables.kernels[kernel].names.symbol));
            let clues = self.examine(
                tables,
                self.definitions.frames.stack(stack),
                stub.as_deref(),
            );
            self.known.insert((stack, kernel), Rc::new(clues));
        }
        self.known.get(&(stack, kernel)).cloned()
    }

    /// `stub` is the name of the host function that nvcc makes for the kernel.
    fn examine(
        &mut self,
        tables: &mut Tables,
        mut stack: Vec<Function>,
        stub: Option<&str>,
    ) -> Clues {
        let near = stack.len().saturating_sub(RUNTIME_DEPTH);
        let inside = stack[near..]
            .iter()
            .position(|function| function.is_runtime() || Some(&*function.name) == stub);
        let own = inside.map_or(stack.len(), |position| near + position);
        // The runtime's first frame stays: it tells apart two operations on one line.
        stack.truncate(own + 1);

        let chosen = stack[..own]
            .iter()
            .position(|function| self.globs.iter().any(|glob| glob.matches(&function.name)));
        let library = stack[..own].iter().position(Function::is_library);
        let mut source_before = |end: usize| {
            let callers = &stack[..end.min(library.unwrap_or(end))];
            callers
                .iter()
                .rfind(|function| !function.name.starts_with("std::"))
                .map(|function| tables.sources.id(function.source()))
        };
        let source = source_before(own);
        let mut found = |position: usize, chosen: bool, is_launcher: bool| {
            let name = &stack[position].name;
            let class = name
                .rsplit_once("::")
                .map(|(class, _)| class)
                .filter(|class| NAMED_BY_CLASS.contains(class));
            let mut sequence =
                |part: &[Function]| self.sequences.id((part.to_vec(), name.clone())).index() as u32;
            Found {
                site: sequence(&stack[..position]),
                step: sequence(&stack[position..]),
                name: tables
                    .names
                    .id_of(class.filter(|_| !chosen).unwrap_or(name)),
                chosen,
                is_launcher,
                source: source_before(position + usize::from(is_launcher)),
            }
        };
        Clues {
            chosen: chosen.map(|position| found(position, true, false)),
            library: library.map(|position| found(position, false, false)),
            launcher: own
                .checked_sub(1)
                .map(|position| found(position, false, true)),
            source,
        }
    }
}
