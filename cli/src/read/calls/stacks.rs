//! What a recorded host stack says about the call that an operation belongs to.

use std::rc::Rc;

use launchtrace_format::SourceFrame;
use rustc_hash::FxHashMap;

use crate::model::{Id, Interner, Kernel, Source, Text, Work};
use crate::names;
use crate::read::builder::Builder;
use crate::read::text;
use crate::select::Glob;

/// More than the tracer records, and an end to a cycle in a damaged trace.
const MAX_DEPTH: usize = 1024;
/// The CUDA runtime's frames are among this many innermost ones.
const RUNTIME_DEPTH: usize = 24;
/// CUB names the ranges of these after the class, not the method.
const NAMED_BY_CLASS: [&str; 4] = [
    "cub::DeviceRadixSort",
    "cub::DeviceMergeSort",
    "cub::DeviceSegmentedRadixSort",
    "cub::DeviceSegmentedSort",
];

/// A function on a stack, and the place in it that made the next call.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Function {
    name: Text,
    file: Text,
    line: u32,
    column: u32,
    /// Stands in for the line where there is none. A compiler may copy one line to many addresses.
    address: u64,
}

impl From<&SourceFrame<'_>> for Function {
    fn from(frame: &SourceFrame<'_>) -> Self {
        Function {
            name: text(frame.function).into(),
            file: text(frame.file).into(),
            line: frame.line,
            column: frame.column,
            address: 0,
        }
    }
}

impl Function {
    fn is_library(&self) -> bool {
        self.name.starts_with("cub::") || self.name.starts_with("thrust::")
    }

    fn is_runtime(&self) -> bool {
        let api = self.name.trim_start_matches('_').strip_prefix("cuda");
        api.is_some_and(|rest| rest.starts_with(|next: char| next.is_ascii_uppercase()))
            || ["libcudart", "cudart::"]
                .iter()
                .any(|start| self.name.starts_with(start))
            || self.name.contains("__device_stub")
    }

    fn source(&self) -> Rc<Source> {
        let file = (self.line != 0).then(|| self.file.to_string());
        Rc::new(Source {
            function: self.name.to_string(),
            file,
            line: Some(self.line).filter(|&line| line != 0),
        })
    }
}

/// A process's tree of stacks, as recorded.
#[derive(Default)]
pub struct Frames {
    modules: FxHashMap<u32, String>,
    /// Parent, module and address.
    nodes: FxHashMap<u32, (u32, u32, u64)>,
    locations: FxHashMap<(u32, u64), Vec<Function>>,
}

impl Frames {
    pub fn add_module(&mut self, id: u32, file_name: String) {
        self.modules.insert(id, file_name);
    }

    pub fn add_frame(&mut self, id: u32, parent: u32, module: u32, address: u64) {
        self.nodes.insert(id, (parent, module, address));
    }

    pub fn add_location(&mut self, module: u32, address: u64, functions: Vec<Function>) {
        self.locations.insert((module, address), functions);
    }

    /// Outermost first, with inlined functions.
    fn stack(&self, leaf: u32) -> Vec<Function> {
        let unknown = [Function {
            name: "".into(),
            file: "".into(),
            line: 0,
            column: 0,
            address: 0,
        }];
        let nodes =
            std::iter::successors(self.nodes.get(&leaf), |(parent, ..)| self.nodes.get(parent));
        let functions = nodes.flat_map(|&(_, module, address)| {
            let known = self
                .locations
                .get(&(module, address))
                .filter(|functions| !functions.is_empty());
            known
                .map_or(&unknown[..], Vec::as_slice)
                .iter()
                .cloned()
                .map(move |mut function| {
                    if function.name.is_empty() {
                        function.name = format!(
                            "{}+{address:#x}",
                            self.modules.get(&module).map_or("", String::as_str)
                        )
                        .into();
                    }
                    if function.line == 0 {
                        function.address = address;
                    }
                    function
                })
        });
        let mut stack: Vec<Function> = functions.take(MAX_DEPTH).collect();
        stack.reverse();
        stack
    }
}

/// A function on the stack that may be the call.
pub struct Found {
    pub name: Text,
    /// Equal for operations that were called from the same place, through the same callers.
    pub site: u32,
    /// Equal for operations that came from the same place within the call.
    pub step: u32,
    pub chosen: bool,
    pub is_launcher: bool,
    pub source: Option<Rc<Source>>,
}

pub struct Clues {
    /// The outermost function that matches `--call`.
    pub chosen: Option<Found>,
    /// The outermost function of CUB or Thrust.
    pub library: Option<Found>,
    /// The function that called the CUDA runtime or the driver.
    pub launcher: Option<Found>,
    /// The innermost line outside CUB, Thrust and CUDA.
    pub source: Option<Rc<Source>>,
}

pub struct Stacks<'a> {
    frames: &'a Frames,
    globs: &'a [Glob],
    known: FxHashMap<(u32, Option<Id<Kernel>>), Rc<Clues>>,
    sequences: Interner<(Vec<Function>, Text)>,
}

impl<'a> Stacks<'a> {
    pub fn new(frames: &'a Frames, globs: &'a [Glob]) -> Self {
        Stacks {
            frames,
            globs,
            known: FxHashMap::default(),
            sequences: Interner::default(),
        }
    }

    #[inline]
    pub fn clues(
        &mut self,
        builder: &Builder,
        stack: u32,
        work: Option<Id<Work>>,
    ) -> Option<Rc<Clues>> {
        if stack == 0 {
            return None;
        }
        let kernel = work.and_then(|work| Some(builder.works.table[work].launch()?.kernel));
        if !self.known.contains_key(&(stack, kernel)) {
            let stub = kernel
                .map(|kernel| names::function_name(&builder.trace.kernels[kernel].names.symbol));
            let clues = self.examine(self.frames.stack(stack), stub.as_deref());
            self.known.insert((stack, kernel), Rc::new(clues));
        }
        self.known.get(&(stack, kernel)).cloned()
    }

    /// `stub` is the name of the host function that nvcc makes for the kernel.
    fn examine(&mut self, mut stack: Vec<Function>, stub: Option<&str>) -> Clues {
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
        let source_before = |end: usize| {
            let callers = &stack[..end.min(library.unwrap_or(end))];
            callers
                .iter()
                .rfind(|function| !function.name.starts_with("std::"))
                .map(Function::source)
        };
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
                name: class
                    .filter(|_| !chosen)
                    .map_or_else(|| name.clone(), Text::from),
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
            source: source_before(own),
        }
    }
}
