//! A snapshot as text. Everything is sorted, so the order of calls in time leaves no mark.

use std::fmt::{self, Write};

use itertools::Itertools;
use launchtrace_model::{Id, Table, repeats};

use super::contents::{Contents, Key, Section};
use super::glossary::Labels;
use super::parse::WITHOUT_USAGE;
use super::v1;
use crate::check::detail::Detail;
use crate::check::facts::{Fact, Names};
use crate::check::step::{Kind, Step, Steps, shared_stream};

/// A sequence up to this long is folded afresh, which makes its text follow from its steps alone.
const MAX_REFOLDED: u64 = 1 << 16;

struct Writer<'a> {
    out: String,
    steps: &'a Table<Step>,
    labels: Labels,
}

/// The file's text after its header.
pub fn text(contents: &Contents, steps: &Table<Step>) -> String {
    let sections = (contents.architectures.values()).flat_map(|listing| listing.sections.values());
    let sequences = sections.flat_map(|section| section.sequences.keys());
    let used = (sequences.flat_map(Steps::weighted)).map(|(step, _)| &steps[step]);
    let kernels = used.filter(|step| step.kind == Kind::Kernel);
    let mut writer = Writer {
        out: String::new(),
        steps,
        labels: Labels::new(kernels.map(|step| &step.name).collect()),
    };
    writer.contents(contents).expect("a String takes any text");
    writer.out
}

impl<'a> Writer<'a> {
    fn contents(&mut self, contents: &Contents) -> fmt::Result {
        self.settings(contents)?;
        // Only the sections of another GPU than the usual one give their SMs.
        let mut all = contents.architectures.clone();
        for (name, listing) in &mut all {
            let mut counts = listing.sections.values().counts_by(|section| section.sms);
            counts.remove(&0);
            if let Some((usual, _)) = counts.into_iter().max_by_key(|&(sms, count)| (count, sms)) {
                writeln!(self.out, "sms {usual} on {name}")?;
                for section in listing.sections.values_mut() {
                    if section.sms == usual {
                        section.sms = 0;
                    }
                }
            }
        }
        let all = &all;
        let is_shared = |&(key, section): &(&Key, &Section)| {
            (all.values()).all(|other| other.sections.get(key) == Some(section))
        };
        let first = all.values().take(1).flat_map(|listing| &listing.sections);
        self.sections(first.filter(is_shared))?;
        for (name, listing) in all {
            let own = listing.sections.iter().filter(|own| !is_shared(own));
            if own.clone().next().is_some() {
                writeln!(self.out, "\n[{name}]")?;
                self.sections(own)?;
            }
        }
        self.labels.write(&mut self.out)
    }

    fn settings(&mut self, contents: &Contents) -> fmt::Result {
        let settings = &contents.settings;
        let mut lines = vec![format!("strictness {}", settings.strictness)];
        lines.extend(
            (settings.names != Names::default()).then(|| format!("names {}", settings.names)),
        );
        lines.extend(settings.ignored.iter().map(|fact| format!("ignore {fact}")));
        lines.extend(settings.counts.then(|| "counts".to_owned()));
        lines.extend(settings.by_test.then(|| "by-test".to_owned()));
        lines.extend(contents.selection_lines());
        let architectures = contents.architectures.keys().join(" ");
        lines.push(format!("architectures {architectures}"));
        lines.extend(v1::line(contents));
        let old = (contents.architectures.iter())
            .filter(|(_, listing)| listing.omitted.contains(&Fact::Usage));
        lines.extend(old.map(|(name, _)| format!("{WITHOUT_USAGE} {name}")));
        writeln!(self.out, "{}", lines.join("\n"))
    }

    fn sections<'s>(
        &mut self,
        sections: impl Iterator<Item = (&'s Key, &'s Section)>,
    ) -> fmt::Result {
        let text_order = |step: &'a Step| {
            let details = step.details.iter().map(Detail::to_string);
            (step.kind, &step.name, Vec::from_iter(details))
        };
        let mut program = None;
        for (key, section) in sections {
            if program.replace(&key.program) != Some(&key.program) {
                writeln!(self.out, "\nprogram {}", key.program)?;
            }
            let mut heading = format!("\n{} {}", key.topic, key.title);
            if section.sms > 0 {
                write!(heading, "\n  sms {}", section.sms)?;
            }
            if !section.free.is_empty() {
                write!(heading, "\n  free {}", section.free.iter().format(", "))?;
            }
            if section.sequences.is_empty() {
                writeln!(self.out, "{heading}")?;
            }
            for (cause, quota) in &section.waits {
                writeln!(self.out, "  {} {cause}, {quota}", Kind::Sync)?;
            }
            let order = |a, b| text_order(&self.steps[a]).cmp(&text_order(&self.steps[b]));
            for (steps, seen) in (section.sequences.iter()).sorted_by(|a, b| a.0.cmp_by(b.0, order))
            {
                writeln!(self.out, "{heading}")?;
                if let Some(instances) = seen.instances {
                    writeln!(self.out, "  instances {instances}")?;
                }
                if seen.is_optional {
                    writeln!(self.out, "  optional")?;
                }
                self.sequence(steps)?;
            }
        }
        Ok(())
    }

    fn sequence(&mut self, steps: &Steps) -> fmt::Result {
        let shared = shared_stream(steps.weighted().map(|(id, _)| &self.steps[id]));
        if let Some(stream) = shared {
            writeln!(self.out, "  {stream}")?;
        }
        if steps.len() > MAX_REFOLDED {
            let mut runs = steps.runs().iter();
            return runs.try_for_each(|run| self.block(&run.block, run.times, shared));
        }
        let steps = steps.slice(0..steps.len());
        repeats::find(steps.len(), |a, b| steps[a] == steps[b]).try_for_each(|run| {
            self.block(&steps[run.start..][..run.length], run.times as u64, shared)
        })
    }

    fn block(&mut self, block: &[Id<Step>], times: u64, shared: Option<&Detail>) -> fmt::Result {
        if times > 1 {
            writeln!(self.out, "  repeat {times}")?;
        }
        let indent = if times > 1 { "    " } else { "  " };
        for step in block.iter().map(|&id| &self.steps[id]) {
            let name = match step.kind {
                Kind::Kernel => self.labels.of(&step.name),
                _ => &step.name,
            };
            writeln!(
                self.out,
                "{indent}{}",
                step.named(name).keeping(|detail| Some(detail) != shared)
            )?;
        }
        if times > 1 {
            writeln!(self.out, "  end")?;
        }
        Ok(())
    }
}
