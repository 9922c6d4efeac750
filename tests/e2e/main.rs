//! End-to-end tests of the real binary and the real tracer, on the stand-ins of `tests/standin`.
//! They prove nothing about a GPU: `tests/gpu` does that.

mod attaching;
mod bodies;
mod counters;
mod descendants;
mod endings;
mod findings;
mod graphs;
mod grouping;
mod hazards;
mod identities;
mod launches;
mod outputs;
mod processes;
mod ranges;
mod recipes;
mod running;
mod sampling;
mod sandbox;
mod stable;
mod stable_streams;
mod stable_weave;
mod stacks;
mod sweep;
mod trace;
mod transfers;
mod unknowns;
mod usage;
mod waits;
