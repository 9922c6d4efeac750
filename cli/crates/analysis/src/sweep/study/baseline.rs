//! Which configuration each of the others is set against.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use crate::sweep::plan::{ConfigurationId, Plan};

/// The values that make a configuration a baseline. Each configuration is set against the one that
/// has these values, and its own for the other parameters.
pub struct Baseline(BTreeMap<String, usize>);

impl Baseline {
    /// Takes `NAME=VALUE` pairs. Without any, every parameter has its first value.
    pub fn new(plan: &Plan, pairs: &[String]) -> Result<Self> {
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
        let firsts = plan
            .parameters
            .iter()
            .map(|parameter| (parameter.name.clone(), 0));
        Ok(Baseline(match pairs {
            [] => firsts.collect(),
            _ => pairs.iter().map(choice).collect::<Result<_>>()?,
        }))
    }

    pub fn of(&self, plan: &Plan, id: ConfigurationId) -> ConfigurationId {
        plan.varied(id, |parameter| self.0.get(&parameter.name).copied())
    }

    /// Whether all baselines have one value of this parameter.
    pub fn fixes(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }
}
