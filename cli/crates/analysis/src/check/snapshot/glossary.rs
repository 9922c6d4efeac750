//! Keeps a step's line short. A long kernel name is written once, at the end of the file, and its
//! steps carry a label that follows from that name alone.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Write};

use launchtrace_model::Text;
use launchtrace_names::KernelName;
use rustc_hash::FxHashMap;
use twox_hash::XxHash3_64;

/// The first word of an entry, and of each line of its name.
pub const ENTRY: &str = "where";
pub const PART: &str = "|";
/// The longest name that stands in its steps.
const INLINE: usize = 60;
const WIDTH: usize = 96;

/// The label of each name that has one, such as `DeviceScanKernel #3fa29c1d`.
pub struct Labels(FxHashMap<Text, String>);

fn is_label(name: &str) -> bool {
    let is_digest = |text: &str| {
        [8, 16].contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    name.rsplit_once(" #")
        .is_some_and(|(_, digest)| is_digest(digest))
}

impl Labels {
    pub fn new(names: BTreeSet<&Text>) -> Self {
        let mut sharing: BTreeMap<String, Vec<(&Text, u64)>> = BTreeMap::new();
        for name in names {
            let base = KernelName::from_identity(name).base_name;
            if is_label(name) || (name.len() > INLINE && base != **name) {
                let digest = XxHash3_64::oneshot(name.as_bytes());
                let label = format!("{} #{:08x}", base.trim(), digest >> 32);
                sharing.entry(label).or_default().push((name, digest));
            }
        }
        let mut labels = FxHashMap::default();
        for (label, names) in sharing {
            for &(name, digest) in &names {
                // Names whose labels collide get the rest of their digests too.
                let rest = (names.len() > 1).then(|| format!("{:08x}", digest as u32));
                labels.insert(name.clone(), format!("{label}{}", rest.unwrap_or_default()));
            }
        }
        Labels(labels)
    }

    pub fn of<'a>(&'a self, name: &'a Text) -> &'a str {
        self.0.get(name).map_or(name, String::as_str)
    }

    pub fn write(&self, out: &mut String) -> fmt::Result {
        let sorted: BTreeMap<&String, &Text> =
            self.0.iter().map(|(name, label)| (label, name)).collect();
        for (label, name) in sorted {
            writeln!(out, "\n{ENTRY} {label}")?;
            for part in parts(name) {
                writeln!(out, "  {PART} {part}")?;
            }
        }
        Ok(())
    }
}

/// The name in lines, each of which ends in `<` or in a comma that a space followed.
fn parts(name: &str) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for piece in name
        .split_inclusive(", ")
        .flat_map(|part| part.split_inclusive('<'))
    {
        match lines.last_mut() {
            Some(line) if line.len() + piece.len() <= WIDTH || piece.starts_with(' ') => {
                line.push_str(piece);
            }
            _ => lines.push(piece.to_owned()),
        }
    }
    lines
        .iter()
        .map(|line| line.trim_end().to_owned())
        .collect()
}

/// The names behind a file's labels, as they are read.
#[derive(Default)]
pub struct Glossary {
    names: FxHashMap<String, String>,
    /// The label whose name is being read.
    open: Option<String>,
}

impl Glossary {
    pub fn line(&mut self, key: &str, value: &str) -> Result<(), String> {
        if key == ENTRY {
            self.names.insert(value.to_owned(), String::new());
            self.open = Some(value.to_owned());
        } else if key == PART {
            let name = self
                .open
                .as_ref()
                .and_then(|label| self.names.get_mut(label));
            let name = name.ok_or(format!("`{PART}` needs a `{ENTRY}` line before it"))?;
            name.extend([if name.ends_with(',') { " " } else { "" }, value]);
        } else {
            self.open = None;
        }
        Ok(())
    }

    /// The whole name, if `name` is a label.
    pub fn resolve<'a>(&'a self, name: &'a str) -> Result<&'a str, String> {
        if !is_label(name) {
            return Ok(name);
        }
        let whole = self.names.get(name).filter(|whole| !whole.is_empty());
        whole.map(String::as_str).ok_or_else(|| {
            format!("no `{ENTRY}` entry gives the name of `{name}`; restore it, or delete the file and run with --update")
        })
    }
}
