//! What `launchtrace show` says about a trace, in forms that are short to compare.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::sandbox::{Outcome, Sandbox};

pub struct Trace {
    pub sandbox: Sandbox,
    pub path: String,
    /// Of the command that made the trace.
    pub outcome: Outcome,
    pub report: Value,
}

pub fn list(value: &Value) -> &[Value] {
    value
        .as_array()
        .unwrap_or_else(|| panic!("{value} is no list"))
}

pub fn text(value: &Value) -> &str {
    value
        .as_str()
        .unwrap_or_else(|| panic!("{value} is no string"))
}

/// The different values of one field.
pub fn distinct(rows: &[Value], field: &str) -> BTreeSet<String> {
    rows.iter().map(|row| row[field].to_string()).collect()
}

/// Such as `outer/sort replay x3: alpha memset sync`.
fn outline(call: &Value) -> String {
    let path = list(&call["path"]).iter().chain([&call["name"]]).map(text);
    let steps = list(&call["steps"])
        .iter()
        .map(|step| match text(&step["kind"]) {
            "kernel" => text(&step["base_name"]),
            kind => kind,
        });
    format!(
        "{}{} x{}: {}",
        path.collect::<Vec<_>>().join("/"),
        if call["mode"] == "replay" {
            " replay"
        } else {
            ""
        },
        call["count"],
        steps.collect::<Vec<_>>().join(" ")
    )
}

impl Trace {
    #[track_caller]
    pub fn read(sandbox: Sandbox, path: &str, outcome: Outcome) -> Self {
        let trace = Trace {
            sandbox,
            path: path.into(),
            outcome,
            report: Value::Null,
        };
        trace.with(&[])
    }

    #[track_caller]
    pub fn show(&self, flags: &[&str]) -> String {
        self.sandbox
            .launchtrace(&[&["show", &self.path], flags].concat())
            .exits(0)
            .stdout
    }

    #[track_caller]
    fn json(&self, flags: &[&str]) -> Value {
        serde_json::from_str(&self.show(&[&["--json"], flags].concat())).unwrap()
    }

    /// The same trace, shown with these flags.
    #[track_caller]
    pub fn with(self, flags: &[&str]) -> Self {
        Trace {
            report: self.json(flags),
            ..self
        }
    }

    /// Every kernel launch, in order.
    pub fn launches(&self) -> Vec<Value> {
        let report = self.json(&["--launches"]);
        let rows = list(&report["launches"]).iter();
        rows.filter(|row| row["kind"] == "kernel")
            .cloned()
            .collect()
    }

    pub fn total(&self, what: &str) -> u64 {
        self.report["totals"][what].as_u64().unwrap()
    }

    pub fn processes(&self) -> &[Value] {
        list(&self.report["processes"])
    }

    pub fn problems(&self) -> Vec<&str> {
        let kinds = list(&self.report["problems"])
            .iter()
            .map(|problem| text(&problem["kind"]));
        kinds.collect::<BTreeSet<_>>().into_iter().collect()
    }

    #[track_caller]
    pub fn call(&self, name: &str) -> &Value {
        let found = list(&self.report["calls"])
            .iter()
            .find(|call| call["name"] == name);
        found.unwrap_or_else(|| panic!("no {name:?} in {:?}", self.outlines()))
    }

    pub fn outlines(&self) -> Vec<String> {
        let mut outlines: Vec<_> = list(&self.report["calls"]).iter().map(outline).collect();
        outlines.sort();
        outlines
    }

    /// Checks the calls, in any order.
    #[track_caller]
    pub fn has_calls(&self, expected: &[&str]) -> &Self {
        let mut expected = expected.to_vec();
        expected.sort();
        assert_eq!(self.outlines(), expected);
        self
    }

    #[track_caller]
    pub fn has_problem(&self, kind: &str, words: &str) -> &Self {
        let problems = &self.report["problems"];
        let fits =
            |problem: &Value| problem["kind"] == kind && text(&problem["message"]).contains(words);
        assert!(
            list(problems).iter().any(fits),
            "no {kind} with {words:?} in {problems}"
        );
        self
    }

    #[track_caller]
    pub fn is_complete(&self, complete: bool) -> &Self {
        assert_eq!(
            self.report["complete"], complete,
            "{}",
            self.report["problems"]
        );
        self
    }

    /// The count is known to be this one.
    #[track_caller]
    pub fn counts(&self, kernels: u64) -> &Self {
        assert_eq!(
            self.total("kernels"),
            kernels,
            "{}",
            self.report["problems"]
        );
        self.is_complete(true)
    }

    /// The count is this one, the GPU confirmed all of it, and nothing is amiss.
    #[track_caller]
    pub fn is_exact(&self, kernels: u64) -> &Self {
        assert!(self.problems().is_empty(), "{}", self.report["problems"]);
        assert_eq!(self.total("confirmed"), kernels);
        self.counts(kernels)
    }
}
