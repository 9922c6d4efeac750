//! The one table of step columns: what each says of a step, and which outputs have it.
//!
//! To add a column, define it here and name it in the lists of the outputs that should have it.

mod exports;
mod figure;

pub use exports::{COUNTER_ROWS, PLACEMENT_ROWS, ROWS, TIMELINE};
pub use figure::{Figure, Kind, Plain, StepFacts};
use launchtrace_analysis::compare::Change;
use launchtrace_model::Bounds;

use super::words;
use crate::render::Column;

#[derive(Clone, Copy)]
pub struct StepColumn {
    /// The heading in a table for people, or the name in an export.
    pub name: &'static str,
    pub figure: for<'t> fn(&StepFacts<'t>) -> Option<Figure<'t>>,
    /// The type of the column's figures in a typed export.
    pub kind: Kind,
    /// The column gives way when a table is too wide.
    pub optional: bool,
    /// A table leaves the column out unless it has been measured for some step.
    pub if_measured: bool,
    /// The difference between two steps that the column states, if any.
    pub states: Option<Change>,
    /// Other differences that alter the column, for which it does not give way in a diff.
    pub follows: &'static [Change],
}

/// The steps of a call in `show`, the table that counters add, and the two that `--details` adds.
pub const STEPS: &[StepColumn] = &[
    GRID, BLOCK, REGISTERS, SHARED, OCCUPANCY, ACHIEVED, WAVES, MEDIAN,
];
/// The columns that a call on several streams has before its [`STEPS`].
pub const STREAMS: &[StepColumn] = &[STREAM, AFTER];
pub const COUNTERS: &[StepColumn] = &[
    OCCUPANCY,
    ACHIEVED,
    SM_ACTIVE,
    IMBALANCE,
    INSTRUCTIONS,
    DRAM,
    DRAM_RATE,
    SAMPLES,
];
/// The column that leads the counters, if a step was measured at only one of its sizes.
pub const MEASURED_GRID: StepColumn = GRID.named("measured grid");
pub const SPREAD: &[StepColumn] = &[GAP, FIRST, MIN, MEDIAN, P95, SHARE];
pub const LIMITS: &[StepColumn] = &[BLOCKS_PER_SM, LIMITED_BY, GRID_PER_SM, MAX_BLOCK, LOCAL];
/// A diff, which sets the two sides' [`MEDIAN`]s after these.
pub const DIFF: &[StepColumn] = &[
    GRID, BLOCK, REGISTERS, SHARED, OCCUPANCY, ACHIEVED, EXCESS, WAVES,
];
/// The page's table of steps, and each half of its diff.
pub const PAGE: &[StepColumn] = &[
    GRID,
    BLOCK,
    REGISTERS,
    SHARED,
    OCCUPANCY.named("occupancy"),
    ACHIEVED,
    SM_ACTIVE,
    IMBALANCE,
    INSTRUCTIONS,
    DRAM,
    DRAM_RATE,
    WAVES,
    MIN,
    MEDIAN,
    P95,
    SHARE.named("share of span"),
];
pub const PAGE_DIFF: &[StepColumn] = &[
    GRID,
    BLOCK,
    REGISTERS,
    SHARED,
    OCCUPANCY.named("occupancy"),
    ACHIEVED,
    EXCESS,
    MEDIAN,
];
/// The stages of a call in `sweep`, which sets each mode's time after these.
pub const STAGES: &[StepColumn] = &[
    GRID,
    WAVES,
    OCCUPANCY,
    ACHIEVED.optional(),
    IMBALANCE.optional(),
    EXCESS,
];
/// Single operations: `show --launches`, and the last launches before a crash.
pub const OPERATIONS: &[StepColumn] = &[GRID, BLOCK, MEDIAN.named("time")];

const fn column(
    name: &'static str,
    figure: for<'t> fn(&StepFacts<'t>) -> Option<Figure<'t>>,
) -> StepColumn {
    StepColumn {
        name,
        figure,
        kind: Kind::Integer,
        optional: false,
        if_measured: false,
        states: None,
        follows: &[],
    }
}

const fn measured(
    name: &'static str,
    figure: for<'t> fn(&StepFacts<'t>) -> Option<Figure<'t>>,
) -> StepColumn {
    StepColumn {
        if_measured: true,
        ..column(name, figure)
    }
}

pub const STREAM: StepColumn = StepColumn {
    kind: Kind::Text,
    states: Some(Change::Stream),
    ..column("stream", |facts| {
        Figure::text(facts.step.placement.role?.to_string())
    })
};
const AFTER: StepColumn = StepColumn {
    kind: Kind::Text,
    ..measured("after", |facts| {
        let steps = facts.step.placement.after(facts.step.position);
        Figure::text(words::joined(
            steps.map(|at| Some((at + 1).to_string())),
            " ",
        )?)
    })
};
const GRID: StepColumn = StepColumn {
    states: Some(Change::Grid),
    ..column("grid", |facts| facts.step.grids.map(Figure::Extent))
};
const BLOCK: StepColumn = StepColumn {
    states: Some(Change::Block),
    ..column("block", |facts| Some(Figure::extent(facts.launch()?.block)))
};
const REGISTERS: StepColumn = StepColumn {
    optional: true,
    states: Some(Change::Registers),
    ..column("regs", |facts| Figure::count(facts.launch()?.registers?))
};
const SHARED: StepColumn = StepColumn {
    optional: true,
    states: Some(Change::Shared),
    ..column("shared", |facts| facts.step.shared.map(Figure::Bytes))
};
const OCCUPANCY: StepColumn = StepColumn {
    kind: Kind::Real,
    optional: true,
    follows: &[Change::Block, Change::Registers, Change::Shared],
    ..column("occ", |facts| {
        Some(Figure::Fraction(facts.fit()?.occupancy))
    })
};
const ACHIEVED: StepColumn = StepColumn {
    kind: Kind::Real,
    ..measured("achieved", |facts| {
        Some(Figure::Fraction(facts.counters()?.achieved_occupancy))
    })
};
const SM_ACTIVE: StepColumn = StepColumn {
    kind: Kind::Real,
    ..measured("SMs active", |facts| {
        Some(Figure::Fraction(facts.counters()?.sm_active))
    })
};
const IMBALANCE: StepColumn = StepColumn {
    kind: Kind::Real,
    ..measured("imbalance", |facts| {
        Some(Figure::Real(Bounds::only(facts.counters()?.imbalance?)))
    })
};
const INSTRUCTIONS: StepColumn = measured("instructions", |facts| {
    Some(Figure::Many(facts.counters()?.instructions?))
});
pub const EXCESS: StepColumn = StepColumn {
    kind: Kind::Real,
    ..measured("excess", |facts| {
        Some(Figure::Fraction(facts.counters()?.excess_instructions?))
    })
};
const DRAM: StepColumn = measured("DRAM", |facts| {
    Some(Figure::bytes(facts.counters()?.dram_bytes?))
});
const DRAM_RATE: StepColumn = measured("DRAM rate", |facts| {
    Some(Figure::Rate(facts.counters()?.dram_bytes_per_second?))
});
const SAMPLES: StepColumn =
    measured("samples", |facts| Figure::count(facts.counters()?.samples)).optional();
const WAVES: StepColumn = StepColumn {
    kind: Kind::Real,
    optional: true,
    follows: &[Change::Grid],
    ..column("waves", |facts| {
        (facts.step.by_grid(|launch| launch.waves(facts.trace))).map(Figure::Real)
    })
};
pub const MEDIAN: StepColumn = measured("median", |facts| match facts.step.time {
    Some(time) => Some(Figure::Median(time)),
    None => (facts.step.untimed > 0).then_some(Figure::Untimed),
});
/// Takes the place of [`MEDIAN`] in a call that has phases, or whose times are spread.
pub const MIN_TO_P95: StepColumn = measured("min–p95", |facts| match facts.step.time {
    Some(time) => Figure::text(words::between(time.min, time.p95)),
    None => (MEDIAN.figure)(facts),
});
const FIRST: StepColumn = column("first", |facts| facts.step.time?.first.map(Figure::Time));
const MIN: StepColumn = column("min", |facts| Some(Figure::Time(facts.step.time?.min)));
const P95: StepColumn = column("p95", |facts| Some(Figure::Time(facts.step.time?.p95)));
const SHARE: StepColumn = column("share", |facts| facts.share.map(Figure::Fraction));
const GAP: StepColumn = column("gap before", |facts| {
    let mark = if facts.step.gap_holds_untimed {
        "* "
    } else {
        ""
    };
    Figure::text(format!("{mark}{}", words::median(facts.step.gap)))
});
const BLOCKS_PER_SM: StepColumn = column("blocks/SM", |facts| {
    Figure::count(facts.fit()?.blocks_per_sm)
});
pub const LIMITED_BY: StepColumn = column("limited by", |facts| {
    let limits = facts.fit()?.limited_by;
    Figure::text(Vec::from_iter(limits.iter().map(ToString::to_string)).join(", "))
});
const GRID_PER_SM: StepColumn = column("grid/SM", |facts| {
    (facts.step.by_grid(|launch| launch.grid_per_sm(facts.trace))).map(Figure::Real)
});
const MAX_BLOCK: StepColumn = column("max block", |facts| {
    Figure::count(facts.launch()?.max_threads?)
});
const LOCAL: StepColumn = column("local", |facts| Some(Figure::bytes(facts.launch()?.local?)));

impl StepColumn {
    const fn named(self, name: &'static str) -> Self {
        StepColumn { name, ..self }
    }

    const fn optional(self) -> Self {
        StepColumn {
            optional: true,
            ..self
        }
    }

    /// The `columns` that a table of these steps has.
    pub fn present<'s, 't: 's>(
        columns: &[Self],
        steps: impl Iterator<Item = &'s StepFacts<'t>> + Clone,
    ) -> Vec<Self> {
        let is_present = |column: &Self| {
            let mut figures = steps.clone().filter_map(column.figure);
            !column.if_measured || figures.any(|figure| !matches!(figure, Figure::Untimed))
        };
        columns.iter().copied().filter(is_present).collect()
    }

    pub fn column(&self) -> Column {
        let column = match self.kind {
            Kind::Text => Column::left(self.name),
            _ => Column::right(self.name),
        };
        if self.optional {
            column.optional()
        } else {
            column
        }
    }

    /// The column's cell for programs.
    pub fn plain<'t>(&self, step: &StepFacts<'t>) -> Option<Plain<'t>> {
        (self.figure)(step)?.into_plain()
    }

    /// The column's cell for people, which is blank if the step has no such figure.
    pub fn text(&self, step: &StepFacts<'_>) -> String {
        (self.figure)(step).map_or(String::new(), |figure| figure.to_text())
    }
}
