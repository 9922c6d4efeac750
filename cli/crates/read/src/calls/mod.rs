//! Decides which call each operation belongs to, and hands it on as a step of that call.
//! [`rules`] has the rules and their order.

mod between;
mod clock;
mod contents;
mod context;
mod events;
mod functions;
mod grouper;
mod handovers;
mod holdings;
mod last_steps;
mod legacy;
mod links;
mod loose;
mod naming;
mod nvtx;
mod open;
mod ordering;
mod parents;
mod places;
mod placing;
mod ranges;
mod replays;
mod rules;
mod script;
mod sharing;
mod stacks;
mod steady;
mod streaks;
mod succession;
mod switches;
mod thread;
mod unmarked;
mod usage;
mod weave;

pub use grouper::Grouper;
pub use links::Link;
pub use open::{Template, Templates};
pub use places::places_in_graph;
pub use placing::{Caller, Captured, Placed};
pub use ranges::Opening;
pub use replays::GraphRun;
pub use script::{NodeAllocation, Script, ScriptWriter};
pub use streaks::{Sort, Streak};
pub use thread::ThreadId;
