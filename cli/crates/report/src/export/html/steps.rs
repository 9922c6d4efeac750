//! A step as the page is given it: its cells of the table of columns, with their texts shared.
//!
//! A step of the JSON reports has some forty keys and three whole names, which is too much for a
//! page of a hundred thousand.

use launchtrace_analysis::compare::Change;
use launchtrace_model::{Call, Stats, Step};
use serde::Serialize;

use super::texts::{Text, Texts};
use crate::views::columns::{Figure, LIMITED_BY, PAGE, PAGE_DIFF, StepFacts};

#[derive(Serialize)]
pub struct ColumnJson {
    heading: &'static str,
    in_diff: bool,
    if_measured: bool,
    states: Option<Change>,
}

pub fn columns() -> Vec<ColumnJson> {
    let columns = PAGE.iter().map(|column| ColumnJson {
        heading: column.name,
        in_diff: PAGE_DIFF.iter().any(|other| other.name == column.name),
        if_measured: column.if_measured,
        states: column.states,
    });
    columns.collect()
}

#[derive(Serialize)]
pub struct StepCells {
    position: usize,
    kind: &'static str,
    name: Text,
    full_name: Option<Text>,
    pub notes: Vec<String>,
    /// The step's line, unless that is its call's.
    source: Option<Text>,
    /// A cell for each of the [`columns`].
    figures: Vec<Option<FigureJson>>,
    limited_by: Text,
    time_ns: Option<Stats>,
}

#[derive(Serialize)]
struct FigureJson {
    text: Text,
    /// What the figure is sorted by.
    value: Option<f64>,
    is_fraction: bool,
}

impl StepCells {
    pub fn new(call: Call<'_>, facts: &StepFacts<'_>, texts: &Texts) -> Self {
        // Only the first instance's lines are known, and the call's heading has those of all.
        let lines = call.sources();
        let source =
            (facts.step.source).filter(|own| own.line.is_some() && lines.first() != Some(own));
        let source = source.map(|source| match lines.len() {
            ..2 => source.to_string(),
            _ => format!("first at {source}"),
        });
        let figure = |figure: Figure| FigureJson {
            text: texts.add(figure.to_text()),
            is_fraction: matches!(figure, Figure::Fraction(_)),
            value: figure.magnitude(),
        };
        let placement = placement(&facts.step).filter(|_| call.has_several_streams());
        StepCells {
            position: facts.step.position,
            kind: facts.step.work.kind(),
            name: texts.add(facts.label()),
            full_name: facts
                .kernel()
                .map(|kernel| texts.add(&kernel.names.full_name)),
            notes: facts.notes().into_iter().chain(placement).collect(),
            source: source.map(|source| texts.add(source)),
            figures: PAGE
                .iter()
                .map(|column| (column.figure)(facts).map(figure))
                .collect(),
            limited_by: texts.add(LIMITED_BY.text(facts)),
            time_ns: facts.step.time,
        }
    }
}

/// `on side 1, after 2`
pub fn placement(step: &Step<'_>) -> Option<String> {
    let after = step.placement.after(step.position);
    let after = String::from_iter(after.map(|at| format!(", after {}", at + 1)));
    Some(format!("on {}{after}", step.placement.role?))
}
