//! What the page is given. `page/report.d.ts` is generated from these types, and times are in
//! nanoseconds.

use launchtrace_analysis::compare::{Change, Summary, TimeChange};
use launchtrace_model::{Stats, Totals};
use serde::Serialize;

/// Derives each type's JSON, and for the test below its TypeScript.
macro_rules! page_types {
    ($($(#[$doc:meta])* pub struct $name:ident $fields:tt)*) => {
        $(
            $(#[$doc])*
            #[derive(Serialize)]
            #[cfg_attr(test, derive(ts_rs::TS))]
            #[serde(rename_all = "camelCase")]
            pub struct $name $fields
        )*

        #[cfg(test)]
        fn declarations(config: &ts_rs::Config) -> Vec<String> {
            vec![$(<$name as ts_rs::TS>::decl(config)),*]
        }
    };
}

/// A position in [`Report::texts`]. Names can be kilobytes long, so each text is written once.
#[derive(Clone, Copy, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Text(pub usize);

page_types! {
    pub struct Report {
        pub version: &'static str,
        pub sides: Vec<Side>,
        pub warnings: Vec<String>,
        pub columns: Vec<StepColumn>,
        pub rows: Vec<Row>,
        pub rows_left_out: usize,
        pub texts: Vec<String>,
    }

    pub struct Side {
        pub letter: String,
        pub label: String,
        pub facts: Vec<String>,
        /// Sentences on the program as a whole.
        pub remarks: Vec<String>,
        pub failure: Option<String>,
        pub complete: bool,
        pub problems: Vec<Problem>,
        pub crash: Option<Crash>,
    }

    pub struct Crash {
        pub causes: Vec<String>,
        /// The rest is the table of last launches.
        pub heading: String,
        pub columns: Vec<String>,
        pub rows: Vec<Vec<String>>,
    }

    pub struct Problem {
        pub text: String,
        pub affects_counts: bool,
    }

    pub struct StepColumn {
        pub heading: &'static str,
        pub in_diff: bool,
        pub if_measured: bool,
        pub states: Option<Change>,
    }

    pub struct Row {
        /// The calls that stand for each other, one for each side.
        pub calls: Vec<Option<Call>>,
        /// For each side, against the first call that is present.
        pub diffs: Vec<Option<Diff>>,
        pub paired_by: Option<&'static str>,
    }

    pub struct Call {
        pub title: String,
        pub remarks: Vec<String>,
        /// What a search looks in, which covers the steps that are left out too.
        pub terms: Vec<Text>,
        /// It made the last launch before a crash.
        pub launched_last: bool,
        pub contents: String,
        pub count: u64,
        pub totals: Totals,
        pub span: Option<Stats>,
        pub busy: Option<Stats>,
        pub host: Option<Stats>,
        pub span_is_lower_bound: bool,
        pub waits: Option<Stats>,
        pub phases: Option<Phases>,
        pub blocks: Vec<Block>,
        pub steps_left_out: usize,
        pub timeline: Option<Timeline>,
        pub histogram: Option<Histogram>,
    }

    pub struct Phases {
        /// From the least of their median spans to the most.
        pub spans: Option<String>,
        pub count: usize,
        pub first: Vec<Phase>,
    }

    pub struct Phase {
        pub count: u64,
        pub span: Option<Stats>,
        pub largest_grid: Option<String>,
    }

    /// How a span has changed.
    pub struct Verdict {
        pub change: Option<TimeChange>,
        /// Why it is neither faster nor slower.
        pub doubt: Option<&'static str>,
    }

    pub struct Block {
        pub repeats: usize,
        pub steps: Vec<Step>,
    }

    pub struct Step {
        pub number: usize,
        pub kind: &'static str,
        pub name: Text,
        pub full_name: Option<Text>,
        pub notes: Vec<String>,
        /// Its line, unless that is its call's.
        pub source: Option<Text>,
        /// One for each of the report's columns.
        pub figures: Vec<Option<Figure>>,
        pub limited_by: Text,
        pub time: Option<Stats>,
    }

    pub struct Figure {
        pub text: Text,
        /// What it is sorted by.
        pub value: Option<f64>,
        /// Its value is from 0 to 1.
        pub is_fraction: bool,
    }

    pub struct Timeline {
        pub instance: u64,
        pub instances: u64,
        pub on_gpu: bool,
        pub length: u64,
        pub marks: Vec<Mark>,
        pub untimed: usize,
        pub left_out: usize,
    }

    pub struct Mark {
        pub number: usize,
        pub lane: Text,
        pub name: Text,
        pub kind: &'static str,
        pub start: i64,
        pub time: u64,
    }

    pub struct Histogram {
        pub on_gpu: bool,
        pub stats: Stats,
        pub limit: u64,
        /// Of equal width, from the least time to the limit.
        pub bins: Vec<u64>,
        pub beyond: u64,
    }

    pub struct Diff {
        pub summary: Summary,
        pub span: Verdict,
        /// Empty unless the calls have equally many. `span` is then of the one that changed most.
        pub phases: Vec<Verdict>,
        pub blocks: Vec<DiffBlock>,
        pub approximate: bool,
        pub only_differences: bool,
        pub cut: bool,
    }

    pub struct DiffBlock {
        pub repeats: usize,
        pub lines: Vec<Line>,
    }

    pub struct Line {
        pub before: Option<Step>,
        pub after: Option<Step>,
        pub changes: Vec<Change>,
        pub attributes: Vec<String>,
        pub time: Option<TimeChange>,
        pub other_types: bool,
    }
}

#[test]
fn the_typescript_is_current() {
    use ts_rs::TS;

    let config = ts_rs::Config::new().with_large_int("number");
    let shared = [
        Text::decl,
        Stats::decl,
        Totals::decl,
        Change::decl,
        Summary::decl,
    ];
    let times = [TimeChange::decl, launchtrace_analysis::compare::Trend::decl];
    let shared = shared.iter().chain(&times).map(|declare| declare(&config));
    let how = "UPDATE_TYPESCRIPT=1 cargo test --lib typescript";
    let mut text = format!("// Generated from ../report.rs by `{how}`.\n");
    for declaration in declarations(&config).into_iter().chain(shared) {
        text += &format!("\nexport {}\n", declaration.replace(" \n", "\n"));
    }
    let path = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/src/export/html/page/report.d.ts"
    );
    if std::env::var_os("UPDATE_TYPESCRIPT").is_some() {
        std::fs::write(path, &text).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == text, "run {how}");
}
