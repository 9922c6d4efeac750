//! Which configuration each of the others is set against.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use itertools::Itertools;

use crate::sweep::Results;
use crate::sweep::plan::{ConfigurationId, Plan};

/// The values that make a configuration a baseline. Each configuration is set against the one that
/// has these values, and its own for the other parameters.
pub struct Baseline(BTreeMap<String, usize>);

impl Baseline {
    /// Takes `NAME=VALUE` pairs, if there are any.
    pub fn new(plan: &Plan, pairs: &[String]) -> Result<Option<Self>> {
        let choice = |pair: &String| {
            let (name, value) = pair.split_once('=').context("--baseline is NAME=VALUE")?;
            let parameter = plan.parameters.iter().find(|known| known.name == name);
            let values = &parameter
                .with_context(|| format!("--baseline: {name} is not a parameter"))?
                .values;
            let position = values.iter().position(|known| known == value);
            let position = position
                .with_context(|| format!("--baseline: {name} is one of {}", values.join(", ")))?;
            Ok((name.to_owned(), position))
        };
        let chosen = pairs.iter().map(choice).collect::<Result<_>>()?;
        Ok((!pairs.is_empty()).then_some(Baseline(chosen)))
    }

    /// The first value of the parameter that most often changes which kernels run, by their base
    /// names. Of several such, or if none does, the first that varies is taken.
    pub fn like_with_like(plan: &Plan, results: &Results) -> Self {
        let kernels = BTreeMap::from_iter(results.runs.iter().map(|(&id, runs)| {
            let kernels = runs[0].trace.kernels.values().iter();
            (
                id,
                BTreeSet::from_iter(kernels.map(|kernel| &kernel.names.base_name)),
            )
        }));
        let varying = plan
            .parameters
            .iter()
            .filter(|parameter| parameter.varies());
        let candidates = varying.map(|parameter| Baseline([(parameter.name.clone(), 0)].into()));
        let unlike = |baseline: &Baseline| {
            let differs = |&(&id, own): &_| {
                kernels
                    .get(&baseline.of(plan, id))
                    .is_some_and(|other| other != own)
            };
            Reverse(kernels.iter().filter(differs).count())
        };
        candidates
            .min_by_key(unlike)
            .unwrap_or(Baseline(BTreeMap::new()))
    }

    /// `backend=lrb`: the values of the parameters that set a configuration apart from its baseline,
    /// and `bits=32`: the others that vary.
    pub fn labels(&self, plan: &Plan, id: ConfigurationId) -> [String; 2] {
        [true, false].map(|is_fixed| {
            let values = plan.values(id).zip(&plan.parameters);
            let own = values.filter(|((name, _), parameter)| {
                parameter.varies() && self.fixes(name) == is_fixed
            });
            own.map(|((name, value), _)| format!("{name}={value}"))
                .join(" ")
        })
    }

    pub fn of(&self, plan: &Plan, id: ConfigurationId) -> ConfigurationId {
        plan.varied(id, |parameter| self.0.get(&parameter.name).copied())
    }

    /// Whether all baselines have one value of this parameter.
    pub fn fixes(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }
}
