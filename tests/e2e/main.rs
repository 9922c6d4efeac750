//! End-to-end tests of the real binary and the real tracer, on the stand-ins of `tests/standin`.
//! They prove nothing about a GPU: `tests/gpu` does that.

mod attaching;
mod endings;
mod graphs;
mod launches;
mod processes;
mod ranges;
mod running;
mod sandbox;
mod stacks;
mod trace;
