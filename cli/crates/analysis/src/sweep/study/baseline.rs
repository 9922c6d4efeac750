//! Which configuration each of the others is set against.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use crate::sweep::{ConfigurationId, Plan};

/// The values that make a configuration a baseline. Each configuration is set against the one that
/// has these values, and its own for the other parameters.
pub struct Baseline(BTreeMap<String, usize>);

impl Baseline {
    /// From `NAME=VALUE` pairs. Without any, every parameter has its first value.
    pub fn new(plan: &Plan, pairs: &[String]) -> Result<Self> {
        let choice = |pair: &String| {
            let (name, value) = pair.split_once('=').context("--baseline is NAME=VALUE")?;
            let parameter = plan.parameters.iter().find(|it| it.name == name);
            let values = &parameter
                .with_context(|| format!("--baseline: {name} is not a parameter"))?
                .values;
            let position = values.iter().position(|it| it == value);
            let position = position
                .with_context(|| format!("--baseline: {name} is one of {}", values.join(", ")))?;
            Ok((name.to_owned(), position))
        };
        Ok(Baseline(match pairs {
            [] => plan
                .parameters
                .iter()
                .map(|it| (it.name.clone(), 0))
                .collect(),
            _ => pairs.iter().map(choice).collect::<Result<_>>()?,
        }))
    }

    pub fn of(&self, plan: &Plan, id: ConfigurationId) -> ConfigurationId {
        plan.varied(id, |parameter| self.0.get(&parameter.name).copied())
    }

    /// `backend=cub, with the same bits`
    pub fn describe(&self, plan: &Plan) -> String {
        let (mut chosen, mut others) = (Vec::new(), Vec::new());
        for it in plan.parameters.iter().filter(|it| it.values.len() > 1) {
            match self.0.get(&it.name) {
                Some(&at) => chosen.push(format!("{}={}", it.name, it.values[at])),
                None => others.push(&*it.name),
            }
        }
        match &others[..] {
            [] => chosen.join(" "),
            _ => format!("{} with the same {}", chosen.join(" "), others.join(", ")),
        }
    }
}
