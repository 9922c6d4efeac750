//! A process's recorded host stacks, and the functions on them.

use launchtrace_format::SourceFrame;
use launchtrace_model::{Source, Text};
use rustc_hash::FxHashMap;

use super::tables::text;

/// The deepest stack. The tracer records less, but a damaged trace may have a cycle.
const MAX_DEPTH: usize = 8192;

const TEMPLATE_STUB: &str = "__wrapper__device_stub";
/// The module of a Python frame, whose address is its own id.
const PYTHON: u32 = u32::MAX;

/// A function on a stack, and the place in it that made the next call.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Function {
    pub name: Text,
    file: Text,
    line: u32,
    column: u32,
    /// The address, only where there is no line. A compiler may copy one line to many addresses.
    address: u64,
    pub is_python: bool,
    /// The id of the executable or library that holds it.
    pub module: u32,
    /// The function is a public one of a library, by [`public_function`].
    pub is_public: bool,
}

impl From<&SourceFrame<'_>> for Function {
    fn from(frame: &SourceFrame<'_>) -> Self {
        Function {
            name: text(frame.function).into(),
            file: text(frame.file).into(),
            line: frame.line,
            column: frame.column,
            ..Function::default()
        }
    }
}

impl Function {
    pub fn is_library(&self) -> bool {
        self.name.starts_with("cub::") || self.name.starts_with("thrust::")
    }

    pub fn is_runtime(&self) -> bool {
        let api = self.name.trim_start_matches('_').strip_prefix("cuda");
        api.is_some_and(|rest| rest.starts_with(|next: char| next.is_ascii_uppercase()))
            || ["libcudart", "cudart::"]
                .iter()
                .any(|start| self.name.starts_with(start))
            || self.name.contains("__device_stub")
    }

    /// Whether this is a stub that nvcc made, and `outer` the host function of the kernel's name
    /// that calls it. Where that was inlined, its name may lack its namespaces.
    pub fn is_stub_of(&self, outer: &Function) -> bool {
        let kernel = match self.name.contains(TEMPLATE_STUB) {
            true => outer.name.rsplit("::").next().unwrap_or_default(),
            false => &outer.name,
        };
        let stem = self.name.strip_suffix(kernel);
        stem.is_some_and(|stem| stem.ends_with("__device_stub_"))
    }

    pub fn file(&self) -> &str {
        &self.file
    }

    pub fn source(&self) -> Source {
        let file = (self.line != 0).then(|| self.file.to_string());
        Source {
            function: self.name.to_string(),
            file,
            line: Some(self.line).filter(|&line| line != 0),
        }
    }
}

/// A process's tree of stacks, as recorded.
#[derive(Default)]
pub struct Frames {
    modules: FxHashMap<u32, String>,
    nodes: FxHashMap<u32, Frame>,
    locations: FxHashMap<Place, Vec<Function>>,
}

/// An address in a module.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Place {
    pub module: u32,
    pub address: u64,
}

struct Frame {
    parent: u32,
    place: Place,
}

impl Frames {
    pub fn add_module(&mut self, id: u32, file_name: String) {
        self.modules.insert(id, file_name);
    }

    pub fn add_frame(&mut self, id: u32, parent: u32, place: Place) {
        self.nodes.insert(id, Frame { parent, place });
    }

    pub fn add_python_frame(&mut self, id: u32, parent: u32, frame: &SourceFrame<'_>) {
        let place = Place {
            module: PYTHON,
            address: id.into(),
        };
        let function = Function {
            is_python: true,
            ..frame.into()
        };
        self.add_frame(id, parent, place);
        self.add_location(place, vec![function]);
    }

    /// Each stack that launches a kernel template, as far as the template's stub.
    pub fn template_launches(&self) -> impl Iterator<Item = Vec<Function>> {
        let is_stub = |function: &Function| function.name.contains(TEMPLATE_STUB);
        self.nodes.iter().filter_map(move |(&id, frame)| {
            self.locations
                .get(&frame.place)?
                .iter()
                .find(|function| is_stub(function))?;
            let mut stack = self.stack(id);
            stack.truncate(stack.iter().rposition(is_stub)? + 1);
            Some(stack)
        })
    }

    pub fn add_location(&mut self, place: Place, functions: Vec<Function>) {
        self.locations.insert(place, functions);
    }

    /// The stack that ends at `leaf`, outermost first, with inlined functions.
    pub fn stack(&self, leaf: u32) -> Vec<Function> {
        let unknown = [Function::default()];
        let nodes =
            std::iter::successors(self.nodes.get(&leaf), |frame| self.nodes.get(&frame.parent));
        let functions = nodes.flat_map(|frame| {
            let Place { module, address } = frame.place;
            let known = self
                .locations
                .get(&frame.place)
                .filter(|functions| !functions.is_empty());
            known
                .map_or(&unknown[..], Vec::as_slice)
                .iter()
                .cloned()
                .map(move |mut function| {
                    let file = self.modules.get(&module).map_or("", String::as_str);
                    function.module = module;
                    if let Some(name) = public_function(file, &function.name) {
                        (function.name, function.is_public) = (name.into(), true);
                    }
                    if function.name.is_empty() {
                        function.name = format!("{file}+{address:#x}").into();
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

/// The name of a function without its version, if it is one that C libraries offer: `libNAME.so` has
/// `NAME` and then a capital, as `libcublas.so` has `cublasDdot_v2`.
fn public_function<'f>(library: &str, function: &'f str) -> Option<&'f str> {
    let stem = library.strip_prefix("lib")?.split(['.', '_', '-']).next()?;
    function
        .strip_prefix(stem)
        .filter(|rest| stem.len() > 1 && rest.starts_with(char::is_uppercase))?;
    let is_version = |suffix: &str| suffix.parse::<u8>().is_ok();
    let versioned = function
        .rsplit_once("_v")
        .filter(|(_, suffix)| is_version(suffix));
    Some(versioned.map_or(function, |(name, _)| name))
}
