//! The options that several verbs share. A doc comment on one of these structs would replace the
//! help of the verb that includes it.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use launchtrace_analysis::findings::{FindingId, Policy};
use launchtrace_model::select::Selection;
use launchtrace_model::{Fold, Glob, Grouping, Request};
use launchtrace_report::render::Format;
use strum::{EnumMessage, VariantArray};

/// Parses a value of an enum from a crate that does not know clap. Its doc comments are the help.
pub fn choice<T>() -> impl TypedValueParser<Value = T>
where
    T: VariantArray + EnumMessage + Into<&'static str> + Copy + Send + Sync,
{
    let variants = || T::VARIANTS.iter().copied();
    let offer = |variant: T| PossibleValue::new(variant.into()).help(variant.get_documentation());
    PossibleValuesParser::new(variants().map(offer)).try_map(move |word| {
        let found = variants().find(|&variant| variant.into() == word);
        found.ok_or("no such value")
    })
}

/// Parses one of some values that need no help.
pub fn one_of<T>(values: &'static [T]) -> impl TypedValueParser<Value = T>
where
    T: Into<&'static str> + Copy + Send + Sync,
{
    PossibleValuesParser::new(values.iter().map(|&value| value.into())).try_map(|word| {
        let found = values.iter().find(|&&value| value.into() == word);
        found.copied().ok_or("no such value")
    })
}

#[derive(clap::Args)]
pub struct FindingArgs {
    /// Leave out this finding (repeatable)
    #[arg(
        long,
        value_name = "ID",
        value_delimiter = ',',
        hide_possible_values = true
    )]
    #[arg(value_parser = one_of(FindingId::VARIANTS))]
    allow: Vec<FindingId>,

    /// Fail on this finding, or with `warnings` on any (repeatable)
    #[arg(
        long,
        value_name = "ID",
        value_delimiter = ',',
        hide_possible_values = true
    )]
    #[arg(value_parser = PossibleValuesParser::new(FindingId::VARIANTS.iter().map(<&str>::from).chain([WARNINGS])))]
    deny: Vec<String>,
}

const WARNINGS: &str = "warnings";

impl FindingArgs {
    pub fn policy(&self) -> Policy {
        Policy {
            allowed: self.allow.clone(),
            denied: self.deny.iter().filter_map(|id| id.parse().ok()).collect(),
            denies_warnings: self.deny.iter().any(|word| word == WARNINGS),
        }
    }
}

// Which calls there are, and which of them a report is about.
#[derive(clap::Args)]
pub struct CallArgs {
    /// Make the outermost range or function with this name a call (repeatable)
    #[arg(long, value_name = "GLOB")]
    call: Vec<Glob>,

    /// Keep only calls with this name, or inside a range with it (repeatable)
    #[arg(long, value_name = "GLOB")]
    only: Vec<Glob>,

    /// Leave out calls with this name, or inside a range with it (repeatable)
    #[arg(long, value_name = "GLOB")]
    skip: Vec<Glob>,

    /// Make all ranges whose names match one range, named GLOB (repeatable)
    #[arg(long, value_name = "GLOB")]
    merge: Vec<Glob>,

    /// Keep only what lies between cudaProfilerStart and cudaProfilerStop
    #[arg(long)]
    profiler_window: bool,
}

impl CallArgs {
    pub fn selection(&self) -> Selection {
        Selection {
            call: self.call.clone(),
            only: self.only.clone(),
            skip: self.skip.clone(),
        }
    }

    pub fn grouping(&self) -> Grouping {
        Grouping {
            merge: self.merge.clone(),
            profiler_window: self.profiler_window,
        }
    }

    pub fn request(&self) -> Request {
        Request {
            calls: self.call.clone(),
            grouping: self.grouping(),
            ..Request::default()
        }
    }
}

/// The folding that `--split` asks for, or else the usual one.
pub fn fold(split: bool) -> Fold {
    if split { Fold::Sizes } else { Fold::Shapes }
}

#[derive(clap::Args)]
pub struct FormatArgs {
    /// The form of the report
    #[arg(long, value_parser = choice::<Format>(), default_value = "text")]
    format: Format,

    /// Short for --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
}

impl FormatArgs {
    pub fn format(&self) -> Format {
        if self.json { Format::Json } else { self.format }
    }
}
