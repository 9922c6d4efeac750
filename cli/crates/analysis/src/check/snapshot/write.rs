//! A snapshot as text. Everything is sorted, so the order of calls in time leaves no mark.

use std::fmt::{self, Write};

use launchtrace_model::{Id, Table, repeats};

use super::contents::{Contents, Key, Section};
use super::glossary::Labels;
use crate::check::levels::{Names, word};
use crate::check::step::{Kind, Step, Steps};

/// A sequence up to this long is folded afresh, which makes its text follow from its steps alone.
const MAX_REFOLDED: u64 = 1 << 16;

struct Writer<'a> {
    out: String,
    steps: &'a Table<Step>,
    labels: Labels,
}

/// Everything after the header.
pub fn text(contents: &Contents, steps: &Table<Step>) -> String {
    let sections = contents.architectures.values().flat_map(|it| it.values());
    let used = sections.flat_map(Section::keys).flat_map(Steps::weighted);
    let kernels = used
        .map(|it| &steps[it.0])
        .filter(|it| it.kind == Kind::Kernel);
    let mut writer = Writer {
        out: String::new(),
        steps,
        labels: Labels::new(kernels.map(|step| &step.name).collect()),
    };
    writer.contents(contents).expect("a String takes any text");
    writer.out
}

impl Writer<'_> {
    fn contents(&mut self, contents: &Contents) -> fmt::Result {
        self.settings(contents)?;
        let all = &contents.architectures;
        let is_shared = |&(key, section): &(&Key, &Section)| {
            all.values().all(|other| other.get(key) == Some(section))
        };
        self.sections(all.values().take(1).flatten().filter(is_shared))?;
        for (name, sections) in all {
            let mut own = sections.iter().filter(|it| !is_shared(it)).peekable();
            if own.peek().is_some() {
                writeln!(self.out, "\n[{name}]")?;
                self.sections(own)?;
            }
        }
        self.labels.write(&mut self.out)
    }

    fn settings(&mut self, contents: &Contents) -> fmt::Result {
        let (out, settings) = (&mut self.out, contents.settings);
        writeln!(out, "strictness {}", word(settings.strictness))?;
        if settings.names != Names::default() {
            writeln!(out, "names {}", word(settings.names))?;
        }
        if settings.counts {
            writeln!(out, "counts")?;
        }
        if settings.by_test {
            writeln!(out, "by-test")?;
        }
        for line in contents.globs.lines() {
            writeln!(out, "{line}")?;
        }
        let names = Vec::from_iter(contents.architectures.keys().map(String::as_str));
        writeln!(out, "architectures {}", names.join(" "))?;
        if !contents.in_format_1.is_empty() {
            let names = Vec::from_iter(contents.in_format_1.iter().map(String::as_str));
            writeln!(out, "format-1 {}", names.join(" "))?;
        }
        Ok(())
    }

    fn sections<'s>(
        &mut self,
        sections: impl Iterator<Item = (&'s Key, &'s Section)>,
    ) -> fmt::Result {
        let (mut program, table) = (None, self.steps);
        for (key, section) in sections {
            if program.replace(&key.program) != Some(&key.program) {
                writeln!(self.out, "\nprogram {}", key.program)?;
            }
            let mut sequences: Vec<_> = section.iter().collect();
            sequences.sort_by(|(a, _), (b, _)| a.cmp_by(b, |a, b| table[a].cmp(&table[b])));
            for (steps, seen) in sequences {
                writeln!(self.out, "\n{} {}", key.topic.word(), key.title)?;
                if let Some(instances) = seen.instances {
                    writeln!(self.out, "  instances {instances}")?;
                }
                self.sequence(steps)?;
            }
        }
        Ok(())
    }

    fn sequence(&mut self, steps: &Steps) -> fmt::Result {
        if steps.len() > MAX_REFOLDED {
            let mut runs = steps.runs().iter();
            return runs.try_for_each(|run| self.block(&run.block, run.times));
        }
        let steps = steps.slice(0..steps.len());
        repeats::find(steps.len(), |a, b| steps[a] == steps[b])
            .try_for_each(|it| self.block(&steps[it.start..][..it.length], it.times as u64))
    }

    fn block(&mut self, block: &[Id<Step>], times: u64) -> fmt::Result {
        if times > 1 {
            writeln!(self.out, "  repeat {times}")?;
        }
        let indent = if times > 1 { "    " } else { "  " };
        for step in block.iter().map(|&id| &self.steps[id]) {
            let name = match step.kind {
                Kind::Kernel => self.labels.of(&step.name),
                _ => &step.name,
            };
            writeln!(self.out, "{indent}{}", step.line(name))?;
        }
        if times > 1 {
            writeln!(self.out, "  end")?;
        }
        Ok(())
    }
}
