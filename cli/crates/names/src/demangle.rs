//! Itanium demangling within fixed limits of stack and output.

use std::{fmt, panic, thread};

use cpp_demangle::{DemangleOptions, DemangleWrite, ParseOptions, Symbol};

const MAX_SYMBOL_BYTES: usize = 64 << 10;
/// Back-references let a short symbol expand exponentially.
const MAX_NAME_BYTES: usize = 256 << 10;
/// This depth is enough for most kernels, and safe on any caller's stack.
const SHALLOW_RECURSION: u32 = 96;
/// This depth is enough for Thrust's most nested iterators, but needs a stack of its own.
const DEEP_RECURSION: u32 = 1024;
const DEEP_STACK_BYTES: usize = 32 << 20;

/// The demangled name without its return type, or `None` if `symbol` is not a C++ symbol.
pub fn demangle(symbol: &str) -> Option<String> {
    // Without this check a C function named `f` would demangle as the type `float`.
    if !symbol.starts_with("_Z") || symbol.len() > MAX_SYMBOL_BYTES {
        return None;
    }
    attempt(symbol, SHALLOW_RECURSION).or_else(|| {
        thread::scope(|scope| {
            thread::Builder::new()
                .stack_size(DEEP_STACK_BYTES)
                .spawn_scoped(scope, || attempt(symbol, DEEP_RECURSION))
                .ok()?
                .join()
                .ok()?
        })
    })
}

fn attempt(symbol: &str, recursion: u32) -> Option<String> {
    let parse = ParseOptions::default().recursion_limit(recursion);
    let print = DemangleOptions::new()
        .no_return_type()
        .recursion_limit(recursion);
    panic::catch_unwind(|| {
        let mut name = BoundedName(String::new());
        Symbol::new_with_options(symbol, &parse)
            .ok()?
            .structured_demangle(&mut name, &print)
            .ok()?;
        Some(name.0)
    })
    .ok()?
}

struct BoundedName(String);

impl DemangleWrite for BoundedName {
    fn write_string(&mut self, text: &str) -> fmt::Result {
        if self.0.len() + text.len() > MAX_NAME_BYTES {
            return Err(fmt::Error);
        }
        self.0.push_str(text);
        Ok(())
    }
}
