//! What the functions on one stack stand for: operators, tests, and the user's own code.

use launchtrace_names::calls;

use crate::frames::Function;

/// The CUDA runtime's frames are among this many innermost ones.
const RUNTIME_DEPTH: usize = 24;
/// Parts of the paths of Python code that was installed or generated.
const NOT_THE_USERS: [&str; 5] = [
    "/site-packages/",
    "/dist-packages/",
    "/lib/python3.",
    "/lib64/python3.",
    "/torchinductor_",
];
/// Python code that only passes a call on, and so says nothing of why it was made.
const PASSES_ON: [&str; 3] = ["/torch/_tensor.py", "/torch/cuda/", "/torch/_ops.py"];

/// A function that may be a call, by its position on the stack.
pub struct Recognised {
    pub position: usize,
    pub name: String,
}

/// Where the CUDA runtime begins. `stub` is the name of the host function that nvcc makes for the
/// kernel.
pub fn runtime_start(stack: &[Function], stub: Option<&str>) -> usize {
    let near = stack.len().saturating_sub(RUNTIME_DEPTH);
    let is_runtime = |function: &Function| {
        !function.is_python && (function.is_runtime() || Some(&*function.name) == stub)
    };
    let inside = stack[near..].iter().position(is_runtime);
    inside.map_or(stack.len(), |position| near + position)
}

/// The outermost PyTorch operator, or the autograd node that runs it.
pub fn operator(stack: &[Function], callers: usize) -> Option<Recognised> {
    stack.iter().enumerate().find_map(|(position, function)| {
        let name = match calls::of_autograd_node(&function.name) {
            Some("PyNode") => {
                let mut own = stack[callers..position].iter();
                let written = own.find_map(|function| calls::of_python_node(&function.name));
                written.unwrap_or("PyNode".to_owned())
            }
            Some(node) => node.to_owned(),
            None => calls::of_operator(&function.name)?,
        };
        Some(Recognised { position, name })
    })
}

/// The position of the outermost public function of a library, if that does not call back.
pub fn library_entry(stack: &[Function]) -> Option<usize> {
    (0..stack.len()).find(|&position| {
        let (callers, inside) = stack.split_at(position);
        let is_callers = |function: &Function| {
            callers
                .iter()
                .any(|caller| caller.module == function.module)
        };
        inside[0].is_public && !inside.iter().any(is_callers)
    })
}

/// The GoogleTest or Catch2 case that is running.
pub fn test(stack: &[Function]) -> Option<String> {
    stack.iter().find_map(|function| {
        let catch = function.name.strip_prefix(calls::TEST_CASE);
        (catch.map(str::to_owned)).or_else(|| calls::of_google_test(&function.name))
    })
}

/// The innermost Python line that is the user's own. Where all are installed, it is the innermost
/// that does more than pass the call on.
pub fn python_line(stack: &[Function]) -> Option<&Function> {
    let python = || stack.iter().rev().filter(|function| function.is_python);
    let is_written = |function: &&Function| {
        let file = function.file();
        // An installed command is a script in `bin`, and has no extension.
        let is_command = file.rsplit('/').nth(1) == Some("bin") && !file.ends_with(".py");
        !file.starts_with('<')
            && !is_command
            && !NOT_THE_USERS.iter().any(|part| file.contains(part))
    };
    let is_typed = |function: &&Function| ["<string>", "<stdin>"].contains(&function.file());
    (python().find(is_written))
        .or_else(|| python().next_back().filter(is_typed))
        .or_else(|| innermost_python_line(stack))
}

pub fn innermost_python_line(stack: &[Function]) -> Option<&Function> {
    let python = || stack.iter().rev().filter(|function| function.is_python);
    let passes_on =
        |function: &Function| PASSES_ON.iter().any(|part| function.file().contains(part));
    python()
        .find(|function| !passes_on(function))
        .or(python().next())
}

/// Whether a function that Python called is worth naming a call after, unlike a binding's glue.
pub fn is_telling(function: &Function) -> bool {
    let is_glue = ["at::", "c10::", "torch::", "pybind11::", "nanobind::"];
    function.name.contains("::")
        && !is_glue
            .iter()
            .any(|prefix| function.name.starts_with(prefix))
}
