//! Short names that tell kernels apart.
//!
//! Kernels with one base name are split by a template argument in which they differ, and each part
//! is split again until every kernel stands alone. A kernel shows the arguments that split it off.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::hash::Hash;

use indexmap::IndexMap;
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::KernelName;
use super::signature::Signature;
use super::tree::{Node, pointee};

/// Between arguments that split equally well, one that fits in this many bytes is preferred.
const READABLE_LABEL: usize = 24;
/// Fewer names than this take less time than starting threads does.
const WORTH_THREADS: usize = 200;

/// What reports call kernels: for each, its base name and only the template arguments that tell it
/// from the others. A generic kernel begins with its purpose.
///
/// Two of these names are equal just when the [signatures](KernelName::signature) are.
pub fn report_names(names: &[&KernelName]) -> Vec<String> {
    shorten(names, Show::InPlace)
}

/// The base names with every argument that varies among kernels of one base name. An argument that
/// always repeats another is shown once.
pub fn varying_arguments(names: &[&KernelName]) -> Vec<String> {
    shorten(names, Show::AllVarying)
}

/// The names that snapshots of format 1 store. A part of an argument stands there as an argument.
pub fn format_1_names(names: &[&KernelName]) -> Vec<String> {
    shorten(names, Show::Fewest)
}

/// Which arguments a short name has, and how it sets them.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Show {
    /// The fewest that tell the kernels apart, each at its own depth.
    InPlace,
    /// The same arguments as a plain list.
    Fewest,
    AllVarying,
}

/// Argument indices from the kernel's own name, which is the empty path, down to one argument.
type Path = Vec<usize>;

/// One position at which some kernels differ, with each kernel's text there.
struct Column<'a> {
    path: Path,
    labels: Vec<&'a str>,
    /// Each kernel's whole text there, of which its label is a part.
    texts: Vec<&'a str>,
}

impl Column<'_> {
    fn name_lambdas_by_parameters(&mut self) {
        let labels: Option<Vec<&str>> = self
            .texts
            .iter()
            .map(|text| innermost_lambda(text))
            .collect();
        let parts = |labels: &[&str]| FxHashSet::from_iter(labels).len();
        if let Some(labels) = labels.filter(|labels| parts(labels) == parts(&self.labels)) {
            self.labels = labels;
        }
    }
}

/// One of the kernels that share a base name, with the labels that it has been given so far.
struct Member<'a> {
    base_name: &'a str,
    parameters: &'a str,
    root: &'a Node,
    labels: BTreeMap<Path, &'a str>,
    is_overload: bool,
}

fn shorten(names: &[&KernelName], show: Show) -> Vec<String> {
    let stem = |name: &&KernelName| match show {
        Show::InPlace => name.plain_name(),
        _ => name.base_name.clone(),
    };
    let stems = Vec::from_iter(names.iter().map(stem));
    let families = classes(0..names.len(), |index| &stems[index]);
    let name_all = |family: &Vec<usize>| {
        let signatures: Vec<String> = family.iter().map(|&at| names[at].signature()).collect();
        let kernels = classes(0..family.len(), |row| &signatures[row]);
        let distinct: Vec<&str> = kernels.iter().map(|same| &*signatures[same[0]]).collect();
        let named = name_family(&stems[family[0]], &distinct, show);
        let mut short = Vec::with_capacity(family.len());
        for (same, name) in kernels.iter().zip(named) {
            short.extend(same.iter().map(|&row| (family[row], name.clone())));
        }
        short
    };
    let named: Vec<_> = if names.len() < WORTH_THREADS {
        families.iter().map(name_all).collect()
    } else {
        families.par_iter().map(name_all).collect()
    };
    let mut short = vec![String::new(); names.len()];
    for (index, name) in named.into_iter().flatten() {
        short[index] = name;
    }
    short
}

/// Names kernels that share `base_name` and have distinct signatures.
fn name_family(base_name: &str, signatures: &[&str], show: Show) -> Vec<String> {
    if signatures.len() == 1 {
        return vec![base_name.to_owned()];
    }
    let parse = |text| {
        let signature = Signature::split(text);
        (Node::parse(signature.name), signature.parameters)
    };
    let parsed: Vec<_> = signatures.iter().copied().map(parse).collect();
    let mut members: Vec<Member> = parsed
        .iter()
        .map(|(root, parameters)| Member {
            base_name,
            parameters,
            root,
            labels: BTreeMap::new(),
            is_overload: false,
        })
        .collect();
    let mut pending = vec![(0..members.len()).collect::<Vec<_>>()];
    while let Some(set) = pending.pop() {
        if set.len() > 1 {
            pending.extend(split(&mut members, &set, show));
        }
    }
    let mut names = Vec::from_iter(members.iter().map(|member| member.name(show)));
    // Labels from different positions can happen to read alike.
    let alike = classes(0..names.len(), |index| &names[index]);
    for index in alike.into_iter().filter(|set| set.len() > 1).flatten() {
        signatures[index].clone_into(&mut names[index]);
    }
    names
}

/// Labels the members in `set` with what they differ in, and returns the parts that still agree.
fn split(members: &mut [Member], set: &[usize], show: Show) -> Vec<Vec<usize>> {
    let roots: Vec<_> = set.iter().map(|&at| Some(members[at].root)).collect();
    let mut columns = Vec::new();
    find_columns(&roots, &mut Path::new(), &mut columns);
    // PyTorch makes a lambda for each type of element, whose numbers say nothing.
    if show == Show::InPlace && members[set[0]].base_name.contains(": ") {
        columns
            .iter_mut()
            .for_each(Column::name_lambdas_by_parameters);
        if columns.iter().any(|column| !is_value(column.labels[0])) {
            columns.retain(|column| !is_value(column.labels[0]));
        }
    }
    let columns = choose(columns, show);
    if columns.is_empty() {
        set.iter().for_each(|&at| members[at].is_overload = true);
        return Vec::new();
    }
    for column in &columns {
        for (&at, label) in set.iter().zip(&column.labels) {
            let labels = &mut members[at].labels;
            labels.insert(column.path.clone(), label);
        }
    }
    let labels_of = |row: usize| columns.iter().map(|c| c.labels[row]).collect::<Vec<_>>();
    classes(0..set.len(), labels_of)
        .into_iter()
        .map(|rows| rows.into_iter().map(|row| set[row]).collect::<Vec<_>>())
        .filter(|part| part.len() < set.len())
        .collect()
}

/// Descends while all `nodes` agree, and reports each outermost position where they do not.
fn find_columns<'a>(nodes: &[Option<&'a Node>], path: &mut Path, columns: &mut Vec<Column<'a>>) {
    let texts: Vec<&str> = nodes.iter().map(|n| n.map_or("", |n| &n.text)).collect();
    if !all_equal(&texts) {
        let short = |node: &Option<&'a Node>| node.map_or("", Node::short_text);
        let mut labels: Vec<&str> = nodes.iter().map(short).collect();
        if all_equal(&labels) {
            labels = without_common_scope(&texts);
        }
        let path = path.clone();
        columns.push(Column {
            path,
            labels,
            texts,
        });
        return;
    }
    let arity = nodes.iter().flatten().map(|n| n.arguments.len()).max();
    for index in 0..arity.unwrap_or(0) {
        let arguments: Vec<_> = nodes.iter().map(|&n| n?.arguments.get(index)).collect();
        path.push(index);
        find_columns(&arguments, path, columns);
        path.pop();
    }
}

fn choose(mut columns: Vec<Column>, show: Show) -> Vec<Column> {
    match show {
        Show::Fewest | Show::InPlace => {
            let rank = |column: &Column| {
                let parts = column.labels.iter().collect::<FxHashSet<_>>().len();
                let is_long = column.labels.iter().any(|text| text.len() > READABLE_LABEL);
                (Reverse(parts), is_long, column.path.len())
            };
            columns.into_iter().min_by_key(rank).into_iter().collect()
        }
        Show::AllVarying => {
            columns.sort_by_key(|column| column.path.len());
            let mut seen = FxHashSet::default();
            columns.retain(|column| {
                let pointees = column.labels.iter().copied().map(pointee);
                seen.insert(pointees.collect::<Vec<_>>())
            });
            columns
        }
    }
}

fn without_common_scope<'a>(texts: &[&'a str]) -> Vec<&'a str> {
    let first = texts[0];
    let common = first
        .match_indices("::")
        .map(|(at, _)| &first[..at + 2])
        .take_while(|scope| texts.iter().all(|text| text.starts_with(scope)))
        .last()
        .map_or(0, str::len);
    texts.iter().map(|text| &text[common..]).collect()
}

impl Member<'_> {
    fn name(&self, show: Show) -> String {
        let scoped = self.labels.get(&Path::new());
        let stem = scoped.copied().unwrap_or(self.base_name);
        let arguments = match show {
            Show::InPlace => {
                (self.tag()).map_or_else(|| self.in_place(self.root, &[]), |tag| format!("<{tag}>"))
            }
            _ => self.listed(),
        };
        let parameters = if self.is_overload {
            self.parameters
        } else {
            ""
        };
        format!("{stem}{arguments}{parameters}")
    }

    /// The arguments of the node at `path` that have a label or hold one.
    fn labelled(&self, path: &[usize]) -> Vec<usize> {
        let labelled = self.labels.iter().filter(|(_, label)| !label.is_empty());
        let inside = labelled.filter_map(|(other, _)| other.strip_prefix(path)?.first());
        let mut indices = Vec::from_iter(inside.copied());
        indices.dedup();
        indices
    }

    /// The node's list of arguments with just the labels in it: `<int>`, `<..int..>` for one that is
    /// inside an argument, or `<array<.., 3>>`.
    fn in_place(&self, node: &Node, path: &[usize]) -> String {
        let (indices, is_inner) = (self.labelled(path), !path.is_empty());
        let (mut items, mut next) = (Vec::new(), 0);
        for &index in &indices {
            let (item, is_direct) = self.item(&node.arguments[index], [path, &[index]].concat());
            items.extend((is_inner && is_direct && index > next).then(|| "..".to_owned()));
            items.push(if is_direct {
                item
            } else {
                format!("..{item}..")
            });
            next = index + 1;
        }
        let has_more = is_inner && next > indices.len() && next < node.arguments.len();
        if has_more && items.last().is_some_and(|last| !last.ends_with("..")) {
            items.push("..".to_owned());
        }
        match items.is_empty() {
            true => String::new(),
            false => format!("<{}>", items.join(", ")),
        }
    }

    /// What stands for an argument, and whether that is the argument and no part of it. A number
    /// means nothing without the template that takes it.
    fn item(&self, node: &Node, path: Path) -> (String, bool) {
        let own = self.labels.get(&path).copied();
        if let (None, &[only]) = (own, &self.labelled(&path)[..]) {
            let inner = [&path[..], &[only]].concat();
            if !self.labels.get(&inner).is_some_and(|label| is_value(label)) {
                return (self.item(&node.arguments[only], inner).0, false);
            }
        }
        let name = own.unwrap_or(node.template());
        (format!("{name}{}", self.in_place(node, &path)), true)
    }

    /// A class that is all that tells the kernel apart, and that begins or ends each list around it.
    /// Such a tag says by its name what it is.
    fn tag(&self) -> Option<&str> {
        let (path, label) = self
            .labels
            .first_key_value()
            .filter(|_| self.labels.len() == 1)?;
        let tag = path.iter().try_fold(self.root, |node, &index| {
            let is_at_an_end = index == 0 || index + 1 == node.arguments.len();
            node.arguments.get(index).filter(|_| is_at_an_end)
        })?;
        let is_class = label.starts_with(char::is_uppercase) && tag.built_in_type().is_none();
        (is_class && !path.is_empty()).then_some(label)
    }

    /// The labels in source order, each inside the brackets of the nearest labelled parent.
    fn listed(&self) -> String {
        let mut name = String::new();
        let mut open: Vec<&[usize]> = Vec::new();
        let mut previous: &[usize] = &[];
        for (path, label) in &self.labels {
            if path.is_empty() || label.is_empty() {
                continue;
            }
            if path.starts_with(previous) {
                open.push(previous);
                name.push('<');
            } else {
                while open.pop_if(|parent| !path.starts_with(parent)).is_some() {
                    name.push('>');
                }
                name.push_str(", ");
            }
            name.push_str(label);
            previous = path;
        }
        name + &">".repeat(open.len())
    }
}

/// Whether an argument is a number, a truth value or one of an enumeration.
fn is_value(label: &str) -> bool {
    label.starts_with(|c: char| c.is_ascii_digit() || "-(".contains(c))
        || ["true", "false"].contains(&label)
}

/// `lambda(float)` for a lambda in any others.
fn innermost_lambda(text: &str) -> Option<&str> {
    let lambda = &text[text.rfind("{lambda(")? + 1..];
    Some(&lambda[..lambda.find('#')?]).filter(|lambda| lambda.len() <= 2 * READABLE_LABEL)
}

fn all_equal<T: PartialEq>(values: &[T]) -> bool {
    values.windows(2).all(|pair| pair[0] == pair[1])
}

/// Groups `items` by `key`, in order of first appearance.
fn classes<K: Hash + Eq>(
    items: impl IntoIterator<Item = usize>,
    key: impl Fn(usize) -> K,
) -> Vec<Vec<usize>> {
    let mut classes: IndexMap<K, Vec<usize>> = IndexMap::new();
    for item in items {
        classes.entry(key(item)).or_default().push(item);
    }
    classes.into_values().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named<const N: usize>(identities: [&str; N]) -> Vec<String> {
        let names = identities.map(KernelName::from_identity);
        report_names(&names.each_ref())
    }

    #[test]
    fn a_part_of_an_argument_never_passes_for_an_argument() {
        for (one, other, name) in [
            (
                "k<4, array<char*, 3>>()",
                "k<4, array<char*, 2>>()",
                "k<array<.., 3>>",
            ),
            (
                "k<tuple<int, long, int>>()",
                "k<tuple<int, char, int>>()",
                "k<..long..>",
            ),
            ("k<list<A, B, C>>()", "k<list<A, D, C>>()", "k<..B..>"),
            (
                "k<a<b<1, 2, 3>>>()",
                "k<a<b<1, 7, 3>>>()",
                "k<..b<.., 2, ..>..>",
            ),
            (
                "k<Policy<int, WarpTier>>()",
                "k<Policy<int, LargeTier>>()",
                "k<WarpTier>",
            ),
            ("k<Policy, int>()", "k<Policy, long>()", "k<int>"),
        ] {
            assert_eq!(named([one, other])[0], name);
        }
    }
}
