//! The names that frameworks give their ranges, operators and tests, and what calls are named after them.

mod numbers;
mod test_cases;
mod torch;
mod xla;

use std::borrow::Cow;

pub use numbers::{numbered_pattern, without_numbers};
pub use test_cases::*;
pub use torch::{is_annotated, of_autograd_node, of_operator, of_python_node};
pub use xla::{COMPILING, is_compilation, is_jitted, is_jitted_by_user};

/// A range's name without the counters that would keep its instances apart.
pub fn without_counters(name: &str) -> Cow<'_, str> {
    if !name.contains([',', '#']) {
        return name.into();
    }
    let bare = xla::without_counters(name).unwrap_or_else(|| torch::without_counters(name));
    bare.into()
}

/// Whether a kernel is the second half of a matrix product, which cuBLAS launches from the same place
/// as the first.
pub fn finishes_split_product(kernel: &str) -> bool {
    kernel.contains("_split_k_kernel") || kernel.starts_with("splitKreduce")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counters_are_dropped_and_nothing_else() {
        for (raw, name) in [
            ("aten::mm, seq = 12, op_id = 340", "aten::mm"),
            (
                "aten::mm, op_id = 3, sizes = [[4, 4]], input_op_ids = [(2,0)]",
                "aten::mm, sizes = [[4, 4]]",
            ),
            ("XlaModule:#hlo_module=jit_step,program_id=7#", "jit_step"),
            (
                "Thunk:#hlo_op=add.1,unique_hlo_op_id=42#",
                "Thunk:#hlo_op=add.1#",
            ),
            (
                "XlaCompile:#module=jit_step,program_id=7#",
                "compiling jit_step",
            ),
            ("ProfilerStep#12", "ProfilerStep"),
            ("sort, n = 1024", "sort, n = 1024"),
            ("Optimizer.step#SGD.step", "Optimizer.step#SGD.step"),
        ] {
            assert_eq!(without_counters(raw), name);
        }
    }
}
