//! The functions and variables of one image, and what each refers to.
//!
//! Cubins and PTX both come down to this graph. A kernel's fingerprint is a walk of it, in which a
//! reference counts by the order of first use rather than by address.

use std::cell::OnceCell;
use std::sync::Arc;

use launchtrace_names::KernelName;
use rustc_hash::FxHashMap;

use super::symbols::Symbols;
use crate::binary::{Compiler, Definition, Entry, Resources};
use crate::fingerprint::{Alignment, AnyConstant, ConstantBank, Fingerprint, combine, digest};
use crate::target::Target;

/// What an image says of itself.
pub struct Contents<'a> {
    pub target: Target,
    pub relocatable: bool,
    pub graph: Graph<'a>,
    pub compilers: Vec<Compiler>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NodeId(pub usize);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    Kernel {
        code_bytes: u64,
        resources: Resources,
    },
    Function,
    /// A variable in global or constant memory. Two with equal contents are still two variables.
    Variable {
        initialised: bool,
    },
    /// Shared memory or a piece of a section, of which the name says nothing.
    #[default]
    Storage,
    /// A symbol that is defined in another unit, or by the driver.
    Import,
}

#[derive(Default)]
pub struct Node<'a> {
    pub symbol: &'a [u8],
    pub role: Role,
    /// Whether other units can link to the node.
    pub exported: bool,
    /// The node's index in a cubin's symbol table, by which nvdisasm selects it.
    pub symbol_index: usize,
    /// The node's definition, if the image is PTX.
    pub text: &'a [u8],
    /// The four digests of a [`Fingerprint`], for this node alone.
    pub instructions: u64,
    pub parameter_offsets: u64,
    pub data: u64,
    pub attributes: u64,
    pub each_attribute: [u64; 3],
    /// The alignment of a variable in a cubin.
    pub alignment: Option<Alignment>,
    pub references: Vec<NodeId>,
    /// The references that are not calls.
    pub addresses: Vec<NodeId>,
    pub calls_by_pointer: bool,
    /// Whether the function works out addresses in constant memory as it runs.
    pub reads_any_constant: bool,
    /// The function's own [`AnyConstant::base`].
    pub constant_base: Option<i64>,
}

#[derive(Default)]
pub struct Graph<'a> {
    pub nodes: Vec<Node<'a>>,
    /// The variables that [`Node::reads_any_constant`] can lead to, with their offsets.
    pub constants: Vec<(i64, NodeId)>,
}

impl Node<'_> {
    /// Notes an address in constant memory that counts from `offset`, and could lead anywhere.
    pub fn read_constants_from(&mut self, offset: i64) {
        self.reads_any_constant = true;
        self.constant_base.get_or_insert(offset);
    }
}

/// The nodes that one node leads to, itself first, in order of first use.
pub struct Reach {
    pub nodes: Vec<NodeId>,
    ordinals: FxHashMap<NodeId, u64>,
}

impl<'a> Graph<'a> {
    pub fn node(&self, id: NodeId) -> &Node<'a> {
        &self.nodes[id.0]
    }

    /// Makes each call through a pointer refer to every function whose address is taken.
    pub fn connect_pointer_calls(&mut self) {
        let taken = self.nodes.iter().flat_map(|node| &node.addresses);
        let mut references: Vec<_> = taken.copied().collect();
        references.retain(|&id| self.node(id).role == Role::Function);
        references.sort_by_key(|&id| self.node(id).instructions);
        references.dedup();
        if references.is_empty() {
            return;
        }
        let any_function = NodeId(self.nodes.len());
        for node in self.nodes.iter_mut().filter(|node| node.calls_by_pointer) {
            node.references.push(any_function);
        }
        self.nodes.push(Node {
            references,
            ..Node::default()
        });
    }

    pub fn reach(&self, root: NodeId) -> Reach {
        let mut nodes = vec![root];
        let mut ordinals = FxHashMap::from_iter([(root, 0)]);
        let mut next = 0;
        while let Some(&id) = nodes.get(next) {
            for &reference in &self.node(id).references {
                ordinals.entry(reference).or_insert_with(|| {
                    nodes.push(reference);
                    nodes.len() as u64 - 1
                });
            }
            next += 1;
        }
        Reach { nodes, ordinals }
    }

    /// The kernels, and the other definitions that either no kernel here reaches or another unit
    /// might. The entries' digests are left for `link` to fill in.
    pub fn list(&self, symbols: &Symbols) -> (Vec<Entry>, Vec<Definition>) {
        let fingerprinter = Fingerprinter {
            graph: self,
            symbols,
            names: vec![OnceCell::new(); self.nodes.len()],
            bank: OnceCell::new(),
        };
        let ids = || (0..self.nodes.len()).map(NodeId);
        let mut reached = vec![false; self.nodes.len()];
        let mut entries = Vec::new();
        for id in ids() {
            let Role::Kernel {
                code_bytes,
                resources,
            } = self.node(id).role
            else {
                continue;
            };
            let reach = self.reach(id);
            reach.nodes.iter().for_each(|id| reached[id.0] = true);
            entries.push(Entry {
                symbol: symbols.intern(self.node(id).symbol),
                code_bytes,
                digest: 0,
                resources,
                fingerprint: fingerprinter.fingerprint(&reach),
            });
        }
        if fingerprinter.bank.get().is_some() {
            (self.constants.iter()).for_each(|(_, id)| reached[id.0] = true);
        }
        let definitions = ids().filter_map(|id| {
            let node = self.node(id);
            let is_blank = match node.role {
                Role::Function => false,
                Role::Variable { initialised } => !initialised,
                _ => return None,
            };
            let stands_alone = !reached[id.0] && !is_generated(node.symbol);
            (stands_alone || node.exported).then(|| Definition {
                symbol: symbols.intern(node.symbol),
                is_blank,
                exported: node.exported,
                stands_alone,
                // Thrust leaves dozens of empty objects in every image, which are not worth naming.
                fingerprint: if is_blank && !node.exported {
                    Fingerprint {
                        data: node.data,
                        alignments: Vec::from_iter(node.alignment),
                        ..Fingerprint::default()
                    }
                } else {
                    fingerprinter.fingerprint(&self.reach(id))
                },
            })
        });
        (entries, definitions.collect())
    }
}

/// Works out fingerprints, and remembers what they share.
struct Fingerprinter<'g> {
    graph: &'g Graph<'g>,
    symbols: &'g Symbols,
    /// The digest of each variable's name.
    names: Vec<OnceCell<u64>>,
    bank: OnceCell<Arc<ConstantBank>>,
}

impl Fingerprinter<'_> {
    fn fingerprint(&self, reach: &Reach) -> Fingerprint {
        let nodes = || reach.nodes.iter().map(|&id| self.graph.node(id));
        let any_constant = || AnyConstant {
            bank: Arc::clone(self.bank.get_or_init(|| Arc::new(self.constant_bank()))),
            base: nodes().find_map(|node| node.constant_base),
        };
        Fingerprint {
            any_constant: nodes()
                .any(|node| node.reads_any_constant)
                .then(any_constant),
            ..self.direct_fingerprint(reach)
        }
    }

    fn constant_bank(&self) -> ConstantBank {
        let digest_of = |id| self.direct_fingerprint(&self.graph.reach(id)).digest();
        let constants = self.graph.constants.iter();
        ConstantBank::new(constants.map(|&(at, id)| (at, digest_of(id))).collect())
    }

    fn direct_fingerprint(&self, reach: &Reach) -> Fingerprint {
        let [mut instructions, mut offsets, mut data] = [const { Vec::new() }; 3];
        let (mut alignments, mut imports) = (Vec::new(), Vec::new());
        for &id in &reach.nodes {
            let node = self.graph.node(id);
            let references = node.references.iter().map(|id| reach.ordinals[id]);
            data.push(node.data);
            alignments.extend(node.alignment);
            match node.role {
                Role::Kernel { .. } | Role::Function => {
                    instructions.push(node.instructions);
                    instructions.extend(references);
                    offsets.push(node.parameter_offsets);
                }
                Role::Variable { .. } => {
                    data.push(*self.names[id.0].get_or_init(|| name_digest(node.symbol)));
                    data.extend(references);
                }
                Role::Storage => data.extend(references),
                Role::Import => {
                    data.push(reach.ordinals[&id]);
                    imports.push(self.symbols.intern(node.symbol));
                }
            }
        }
        Fingerprint {
            instructions: combine(instructions),
            parameter_offsets: combine(offsets),
            data: combine(data),
            attributes: self.graph.node(reach.nodes[0]).attributes,
            each_attribute: self.graph.node(reach.nodes[0]).each_attribute,
            any_constant: None,
            alignments,
            imports,
        }
    }
}

/// A digest of a symbol without its build accidents.
pub fn name_digest(symbol: &[u8]) -> u64 {
    if is_generated(symbol) {
        return 0;
    }
    let name = KernelName::new(&String::from_utf8_lossy(symbol));
    digest(name.signature().as_bytes())
}

/// The compiler names strings and tables by counting them, as in `$str$3` and `__unnamed_2`.
fn is_generated(symbol: &[u8]) -> bool {
    let marks: [&[u8]; 4] = [b"$", b".const_opt.", b"__unnamed_", b"__ocg_const"];
    (marks.iter()).any(|mark| memchr::memmem::find(symbol, mark).is_some())
}
