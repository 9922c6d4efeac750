//! What a sweep is to do.

use std::collections::BTreeSet;
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use launchtrace_text::units::number;
use serde::{Deserialize, Serialize};

use super::template;

const MAX_CONFIGURATIONS: usize = 1000;
/// The most runs of all configurations together.
const MAX_RUNS: usize = 10_000;
/// The longest that the values in a file's name may be.
const MAX_SLUG: usize = 60;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parameter {
    pub name: String,
    pub values: Vec<String>,
}

impl Parameter {
    pub fn varies(&self) -> bool {
        self.values.len() > 1
    }
}

/// `NAME=A,B`, in which `\,` is a comma.
impl FromStr for Parameter {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, list) = text.split_once('=').context("a parameter is NAME=A,B…")?;
        ensure!(
            template::names(&format!("{{{name}}}")).eq([name]),
            "a name has letters, digits, _ and -, and starts with a letter"
        );
        ensure!(!list.contains(['\n', '\0']), "a value is one line");
        let list = list.replace(r"\,", "\n");
        let values = Vec::from_iter(list.split(',').map(|value| value.replace('\n', ",")));
        ensure!(values.iter().all_unique(), "a value is given twice");
        let name = name.to_owned();
        Ok(Parameter { name, values })
    }
}

/// A position among the combinations, in which the last parameter changes fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct ConfigurationId(pub usize);

/// A build is known by the first configuration that uses it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BuildId(pub ConfigurationId);

#[derive(Clone, Copy)]
pub struct RunId {
    pub configuration: ConfigurationId,
    pub kind: RunKind,
}

/// Runs are numbered from 1.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RunKind {
    Traced(usize),
    Untraced(usize),
    Counters,
}

/// The build commands, the binaries and the program are templates.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub parameters: Vec<Parameter>,
    #[serde(with = "one_or_many")]
    pub build: Vec<String>,
    pub binaries: Vec<String>,
    pub program: Vec<String>,
    /// Options for `launchtrace run`.
    pub flags: Vec<String>,
    pub runs: usize,
    pub counters: bool,
    #[serde(default)]
    pub untraced: bool,
}

/// A list that is stored as `null` if it is empty, and as its text if it has just one.
mod one_or_many {
    use serde::{Deserializer, Serialize, Serializer};
    use serde_untagged::UntaggedEnumVisitor;

    pub fn serialize<S: Serializer>(list: &[String], serializer: S) -> Result<S::Ok, S::Error> {
        match list {
            [] | [_] => list.first().serialize(serializer),
            _ => list.serialize(serializer),
        }
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
        let visitor = UntaggedEnumVisitor::new().unit(|| Ok(Vec::new()));
        let visitor = visitor.string(|one| Ok(vec![one.to_owned()]));
        visitor.seq(|many| many.deserialize()).deserialize(from)
    }
}

impl Plan {
    /// Refuses a plan that cannot be run. The other methods take it that this has passed.
    pub fn check(&self) -> Result<()> {
        ensure!(
            self.builds_anything() || !self.program.is_empty() || !self.binaries.is_empty(),
            "there is nothing to sweep: give --build COMMAND, or a program after --"
        );
        let templates = self.build.iter().chain(&self.binaries).chain(&self.program);
        let used = BTreeSet::from_iter(templates.flat_map(|text| template::names(text)));
        let mut known = BTreeSet::new();
        for Parameter { name, values } in &self.parameters {
            ensure!(known.insert(&**name), "the parameter {name} is given twice");
            ensure!(!values.is_empty(), "the parameter {name} has no value");
        }
        if let Some(name) = used.difference(&known).next() {
            bail!(
                "{{{name}}} is not a parameter: add -p {name}=A,B, or write {{{{{name}}}}} for the text itself"
            );
        }
        if let Some(name) = known.difference(&used).next() {
            bail!(
                "the parameter {name} is unused: put {{{name}}} in the build command or the program"
            );
        }
        let count = self.configurations().len();
        ensure!(
            count <= MAX_CONFIGURATIONS,
            "the matrix has {} configurations, over the limit of {}",
            number(count as u64),
            number(MAX_CONFIGURATIONS as u64)
        );
        ensure!(
            self.program.is_empty() || count.saturating_mul(self.runs) <= MAX_RUNS,
            "{count} configurations of {} runs are over the limit of {} runs in all",
            self.runs,
            number(MAX_RUNS as u64)
        );
        Ok(())
    }

    pub fn builds_anything(&self) -> bool {
        !self.build.is_empty()
    }

    pub fn configurations(&self) -> impl ExactSizeIterator<Item = ConfigurationId> + Clone + use<> {
        let sizes = self
            .parameters
            .iter()
            .map(|parameter| parameter.values.len());
        (0..sizes.fold(1, usize::saturating_mul)).map(ConfigurationId)
    }

    /// The position of each parameter's value.
    fn choices(&self, ConfigurationId(mut rest): ConfigurationId) -> Vec<usize> {
        let mut choices = vec![0; self.parameters.len()];
        for (choice, parameter) in choices.iter_mut().zip(&self.parameters).rev() {
            (*choice, rest) = (rest % parameter.values.len(), rest / parameter.values.len());
        }
        choices
    }

    /// The configuration that is like `id`, but for the parameters that `choose` gives a value.
    pub fn varied(
        &self,
        id: ConfigurationId,
        choose: impl Fn(&Parameter) -> Option<usize>,
    ) -> ConfigurationId {
        let choices = self.parameters.iter().zip(self.choices(id));
        ConfigurationId(choices.fold(0, |id, (parameter, choice)| {
            id * parameter.values.len() + choose(parameter).unwrap_or(choice)
        }))
    }

    /// Each parameter's name and value.
    pub fn values(&self, id: ConfigurationId) -> impl Iterator<Item = (&str, &str)> {
        let choices = self.parameters.iter().zip(self.choices(id));
        choices.map(|(Parameter { name, values }, choice)| (&**name, &*values[choice]))
    }

    pub fn value(&self, id: ConfigurationId, name: &str) -> &str {
        let found = self.values(id).find(|(known, _)| *known == name);
        found.map_or("", |(_, value)| value)
    }

    /// The values that a build depends on. Without a command, it is whatever is there to be run.
    pub fn build_values(&self, build: BuildId) -> impl Iterator<Item = (&str, &str)> {
        self.values(build.0).filter(|(name, _)| self.rebuilds(name))
    }

    fn rebuilds(&self, name: &str) -> bool {
        let uses = |template: &String| template::names(template).any(|used| used == name);
        match self.builds_anything() {
            true => self.build.iter().any(uses),
            false => self.binaries.iter().chain(self.program.first()).any(uses),
        }
    }

    pub fn build_of(&self, id: ConfigurationId) -> BuildId {
        BuildId(self.varied(id, |parameter| {
            (!self.rebuilds(&parameter.name)).then_some(0)
        }))
    }

    pub fn builds(&self) -> Vec<BuildId> {
        self.configurations()
            .map(|id| self.build_of(id))
            .unique()
            .collect()
    }

    pub fn users(&self, build: BuildId) -> impl Iterator<Item = ConfigurationId> {
        self.configurations()
            .filter(move |&id| self.build_of(id) == build)
    }

    pub fn fill(&self, id: ConfigurationId, templates: &[String]) -> Vec<String> {
        let fill = |text: &String| template::fill(text, |name, _| self.value(id, name).to_owned());
        templates.iter().map(fill).collect()
    }

    /// `backend=lrb bits=32`
    pub fn label(&self, id: ConfigurationId) -> String {
        label(self.values(id), "the program")
    }

    pub fn build_label(&self, build: BuildId) -> String {
        label(self.build_values(build), "all")
    }

    pub fn build_name(&self, build: BuildId) -> String {
        format!("the build for {}", self.build_label(build))
    }

    pub fn run_name(&self, run: RunId) -> String {
        let label = self.label(run.configuration);
        match run.kind {
            RunKind::Traced(number) => format!("run {number} of {label}"),
            RunKind::Untraced(number) => format!("untraced run {number} of {label}"),
            RunKind::Counters => format!("the counters of {label}"),
        }
    }

    /// Every run: each round in turn, and then those that read counters.
    pub fn all_runs(&self) -> Vec<RunId> {
        let rounds = (1..=self.runs).flat_map(|number| {
            [RunKind::Traced(number)]
                .into_iter()
                .chain(self.untraced.then_some(RunKind::Untraced(number)))
        });
        let rounds = rounds.chain(self.counters.then_some(RunKind::Counters));
        let rounds = rounds.take_while(|_| !self.program.is_empty());
        let runs = rounds.cartesian_product(self.configurations());
        runs.map(|(kind, configuration)| RunId {
            configuration,
            kind,
        })
        .collect()
    }
}

fn label<'v>(values: impl Iterator<Item = (&'v str, &'v str)>, if_none: &str) -> String {
    let pairs = values.map(|(name, value)| format!("{name}={value}"));
    let label = pairs.reduce(|all, pair| format!("{all} {pair}"));
    label.unwrap_or_else(|| if_none.to_owned())
}

/// `003-lrb-32`: a name that is safe anywhere. Its number alone keeps it apart from the others.
pub fn file_stem<'v>(
    id: ConfigurationId,
    values: impl Iterator<Item = (&'v str, &'v str)>,
) -> String {
    let safe = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
    let slug = values.flat_map(|(_, value)| ['-'].into_iter().chain(value.chars().map(safe)));
    format!("{:03}{}", id.0, String::from_iter(slug.take(MAX_SLUG)))
}
