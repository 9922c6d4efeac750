//! What a recorded host stack says about the call that an operation belongs to.

use std::cell::OnceCell;
use std::rc::Rc;

use launchtrace_model::{Id, Interner, Kernel, Lines, Name, Request, Source, Text, Work};
use launchtrace_names as names;
use rustc_hash::{FxHashMap, FxHashSet};

use super::functions::{self, Recognised};
use crate::definitions::Definitions;
use crate::frames::Function;
use crate::tables::Tables;

/// CUB names the ranges of these after the class, not the method.
const NAMED_BY_CLASS: [&str; 4] = [
    "cub::DeviceRadixSort",
    "cub::DeviceMergeSort",
    "cub::DeviceSegmentedRadixSort",
    "cub::DeviceSegmentedSort",
];

/// A function on the stack that may be the call.
pub struct StackCallSite {
    pub name: Id<Name>,
    /// The call is to be named after its first kernel, and this operation is none.
    pub is_unnamed: bool,
    /// A number that is equal for operations called from the same place, through the same callers.
    pub site: u32,
    /// A number that is equal for operations that came from the same place within the call.
    pub step: u32,
    /// The function is on the stack of the thread that called `backward()`.
    pub is_callers: bool,
    /// The function is a public one of a C library.
    pub is_public: bool,
    pub source: Option<Id<Source>>,
}

/// What each [rule](super::rules::Rule) finds on a stack.
pub struct StackFacts {
    pub chosen: Option<StackCallSite>,
    pub library: Option<StackCallSite>,
    pub operator: Option<StackCallSite>,
    pub launcher: Option<StackCallSite>,
    pub test: Option<Id<Name>>,
    pub lines: Lines,
}

/// What the [`StackFacts`] of an operation depend on.
#[derive(PartialEq, Eq, Hash)]
struct Key {
    /// The stack of the thread that called `backward()` or 0, and the operation's own.
    stacks: [u32; 2],
    kernel: Option<Id<Kernel>>,
}

pub struct Stacks<'a> {
    definitions: Rc<Definitions>,
    request: &'a Request,
    known: FxHashMap<Key, Rc<StackFacts>>,
    sequences: Interner<(Vec<Function>, Text)>,
    helpers: OnceCell<FxHashSet<Source>>,
}

/// One stack, outermost first, as far as the runtime's first frame. That one stays, since it tells
/// apart two operations on one line.
struct Examined {
    stack: Vec<Function>,
    /// How many of its functions are the caller's of `backward()`, Python's, and not the runtime's.
    callers: usize,
    python: usize,
    own: usize,
    library: Option<usize>,
    /// The position of the public function by which the user's code entered a C library.
    entry: Option<usize>,
}

impl Examined {
    /// The user's line among the first `end` functions, past CUB, Thrust and installed packages.
    fn source_before(&self, tables: &mut Tables, end: usize) -> Option<Id<Source>> {
        let callers = &self.stack[..[self.library, self.entry]
            .into_iter()
            .flatten()
            .fold(end, usize::min)];
        let native = || {
            callers
                .iter()
                .rfind(|function| !function.name.starts_with("std::"))
        };
        let function = functions::python_line(callers).or_else(native)?;
        Some(tables.sources.id(function.source()))
    }
}

impl<'a> Stacks<'a> {
    pub fn new(definitions: Rc<Definitions>, request: &'a Request) -> Self {
        Stacks {
            definitions,
            request,
            known: FxHashMap::default(),
            sequences: Interner::default(),

            helpers: OnceCell::new(),
        }
    }

    #[inline]
    pub fn stack_facts(
        &mut self,
        tables: &mut Tables,
        stacks: [u32; 2],
        work: Option<Id<Work>>,
    ) -> Option<Rc<StackFacts>> {
        if stacks[1] == 0 {
            return None;
        }
        let kernel = work.and_then(|work| Some(tables.work(work).launch()?.kernel));
        let key = Key { stacks, kernel };
        if let Some(known) = self.known.get(&key) {
            return Some(Rc::clone(known));
        }
        let stack_facts = Rc::new(self.examine(tables, &key, work));
        self.known.insert(key, Rc::clone(&stack_facts));
        Some(stack_facts)
    }

    fn functions(&self, tables: &Tables, key: &Key) -> Examined {
        let [mut stack, own] = key.stacks.map(|leaf| self.definitions.frames.stack(leaf));
        let callers = stack.len();
        stack.extend(own);
        let stub =
            (key.kernel).map(|kernel| names::function_name(&tables.kernels[kernel].names.symbol));
        let mut own = functions::runtime_start(&stack, stub.as_deref());
        if let [.., kernel, stub] = &stack[..(own + 1).min(stack.len())]
            && stub.is_stub_of(kernel)
        {
            own -= 1;
        }
        stack.truncate(own + 1);
        Examined {
            callers,
            python: stack
                .iter()
                .take_while(|function| function.is_python)
                .count(),
            own,
            library: stack[..own].iter().position(Function::is_library),
            entry: functions::library_entry(&stack[..own]),
            stack,
        }
    }

    #[cold]
    fn examine(&mut self, tables: &mut Tables, key: &Key, work: Option<Id<Work>>) -> StackFacts {
        let (seen, request) = (self.functions(tables, key), self.request);
        let own = &seen.stack[..seen.own];
        let as_named = |position: usize| Recognised {
            position,
            name: own[position].name.to_string(),
        };
        let is_chosen = |name: &str| request.calls.iter().any(|glob| glob.matches(name));
        let operator = || functions::operator(own, seen.callers);
        let chosen = own.iter().position(|function| is_chosen(&function.name));
        let chosen = [
            chosen.map(as_named),
            operator().filter(|found| is_chosen(&found.name)),
        ];
        let chosen = chosen
            .into_iter()
            .flatten()
            .min_by_key(|found| found.position);
        let by_class = |mut found: Recognised| {
            let class = found.name.rsplit_once("::").map(|(class, _)| class);
            if let Some(class) = class.filter(|class| NAMED_BY_CLASS.contains(class)) {
                found.name = class.to_owned();
            }
            found
        };

        let is_in_helper = own.last().is_some_and(|function| self.is_helper(function));
        let inner = functions::innermost_python_line(own).map(Function::source);
        let lines = Lines {
            own: seen.source_before(tables, seen.own - usize::from(is_in_helper)),
            inner: inner.map(|source| tables.sources.id(source)),
        };
        let launcher = match (own.last(), seen.entry) {
            (_, Some(entry)) => Some(self.found(tables, &seen, entry, &own[entry].name)),
            (Some(last), _) if seen.python > 0 && !functions::is_telling(last) => {
                let mut line = self.found(tables, &seen, seen.python, "");
                line.is_unnamed = key.kernel.is_none();
                line.name = work.map_or(line.name, |work| tables.name_of(work));
                Some(line)
            }
            (Some(_), _) => {
                let Recognised { position, name } = by_class(as_named(seen.own - 1));
                Some(self.found(tables, &seen, position, &name))
            }
            (None, _) => None,
        };
        let base_name = |kernel| &*tables.kernels[kernel].names.base_name;
        let goes_on = (key.kernel.map(base_name)).is_some_and(names::calls::finishes_split_product);
        let mut found =
            |function: Recognised| self.found(tables, &seen, function.position, &function.name);
        StackFacts {
            chosen: chosen.map(&mut found),
            library: seen.library.map(as_named).map(by_class).map(&mut found),
            operator: operator().map(&mut found).map(|found| StackCallSite {
                step: if goes_on { u32::MAX } else { found.step },
                ..found
            }),
            launcher: launcher.map(|found| StackCallSite {
                source: lines.own,
                ..found
            }),
            test: (functions::test(own)).map(|test| tables.names.id_of(&*test)),
            lines,
        }
    }

    fn found(
        &mut self,
        tables: &mut Tables,
        seen: &Examined,
        position: usize,
        name: &str,
    ) -> StackCallSite {
        let (outer, inner) = seen.stack.split_at(position);
        let function = inner.first().filter(|_| !name.is_empty());
        let function = function.map_or("".into(), |function| function.name.clone());
        let mut sequence =
            |part: &[Function]| self.sequences.id((part.to_vec(), function.clone())).index() as u32;
        StackCallSite {
            name: tables.names.id_of(name),
            is_unnamed: false,
            site: sequence(outer),
            step: sequence(inner),
            is_callers: position < seen.callers,
            is_public: seen.entry == Some(position),
            source: seen.source_before(tables, position),
        }
    }

    /// Whether this line launches other instances of a kernel template for other callers. The
    /// caller's line is then the one that tells those launches apart.
    fn is_helper(&self, launcher: &Function) -> bool {
        let helpers = self.helpers.get_or_init(|| {
            let (mut first, mut helpers) = (FxHashMap::default(), FxHashSet::default());
            for stack in self.definitions.frames.template_launches() {
                let [.., caller, launcher, _kernel, stub] = &stack[..] else {
                    continue;
                };
                let this = (caller.source(), stub.clone());
                let known = first.entry(launcher.source()).or_insert(this.clone());
                if known.0 != this.0 && known.1 != this.1 && this.0.line.is_some() {
                    helpers.insert(launcher.source());
                }
            }
            helpers
        });
        helpers.contains(&launcher.source())
    }
}
