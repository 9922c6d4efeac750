//! The ranges that XLA opens, such as `XlaModule:#hlo_module=jit_step,program_id=7#`.

/// Starts the name of the call in which XLA compiles a function, and tries kernels for it.
pub const COMPILING: &str = "compiling ";

const JITTED: &str = "XlaModule:#";
const COMPILATION: &str = "XlaCompile:#module=";
/// XLA's numbers for a compilation and for an instruction in it.
const COUNTERS: [&str; 2] = ["program_id=", "unique_hlo_op_id="];

/// A range's name without its counters, or `None` if the range is not XLA's.
pub fn without_counters(range: &str) -> Option<String> {
    if let Some(fields) = range.strip_prefix(COMPILATION) {
        return Some(format!("{COMPILING}{}", fields.split([',', '#']).next()?));
    }
    let (kind, fields) = range.strip_suffix('#')?.split_once(":#")?;
    let module = fields
        .split(',')
        .find_map(|field| field.strip_prefix("hlo_module="));
    if let Some(module) = module.filter(|_| is_jitted(range)) {
        return Some(module.to_owned());
    }
    let is_kept = |field: &&str| !COUNTERS.iter().any(|counter| field.starts_with(counter));
    let kept = Vec::from_iter(fields.split(',').filter(is_kept));
    Some(format!("{kind}:#{}#", kept.join(",")))
}

/// Whether a range is one run of a function that XLA compiled.
pub fn is_jitted(range: &str) -> bool {
    range.starts_with(JITTED)
}

/// Whether a jitted range runs a function of the program's, and no trial of the compiler's.
pub fn is_jitted_by_user(jitted: &str) -> bool {
    ["=jit_", "=pjit_", "=pmap_"]
        .iter()
        .any(|start| jitted.contains(start))
}

pub fn is_compilation(range: &str) -> bool {
    range.starts_with(COMPILATION)
}
