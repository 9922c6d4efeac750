//! The functions and variables of a cubin, which is an ELF file with sections of NVIDIA's own.

mod alignment;
mod code;
mod layout;
mod notes;
mod operands;

use std::collections::BTreeMap;

use alignment::Extent;
use layout::{Layout, Purpose, Relocation, Section};
use notes::Notes;
use object::elf::{ET_REL, FileHeader64, SHT_SYMTAB, STB_LOCAL, STT_FUNC, STT_SECTION, Sym64};
use object::read::elf::{FileHeader, SectionHeader, Sym, SymbolTable};
use object::{LittleEndian as Le, SymbolIndex};
use rustc_hash::FxHashMap;

use super::error::{Fault, corrupt};
use super::graph::{Contents, Graph, Node, NodeId, Role};
use crate::binary::Resources;
use crate::fingerprint::{Alignment, Attribute, Scheme, combine, digest};

pub const MACHINE: u16 = 190;
/// The bit of `st_other` that marks a `__global__` function.
const SYMBOL_IS_KERNEL: u8 = 0x10;
/// The bit of `st_other` that marks a `__shared__` variable.
const SYMBOL_IS_SHARED: u8 = 0x40;
/// The bit of `st_other` that marks a `__managed__` variable.
const SYMBOL_IS_MANAGED: u8 = 0x04;
/// The stack size of a recursive kernel.
const UNBOUNDED: u32 = u32::MAX;
/// The bank of the `__constant__` variables.
const USER_BANK: u64 = 3;
/// The bank of a function's own numbers and jump tables.
const LITERAL_BANK: u64 = 2;

/// From sm_90, a kernel's shared section starts with the bytes that the system keeps for a block.
const RESERVED_SHARED_BYTES: u64 = 1024;
const FIRST_SM_WITH_RESERVED_SHARED: u32 = 90;

/// How many times its own size may be read of an image. Symbols that shared their bytes could
/// otherwise make the work quadratic.
const MAX_REREADING: usize = 8;

/// Builds the graph of one cubin.
struct Builder<'d, 'l> {
    layout: &'l Layout<'d>,
    notes: &'l Notes,
    symbols: SymbolTable<'d, FileHeader64<Le>>,
    relocatable: bool,
    scheme: Scheme,
    graph: Graph<'d>,
    by_symbol: FxHashMap<usize, NodeId>,
    /// The function that starts each code section. Its private helpers lie in the same section.
    by_code_section: FxHashMap<usize, NodeId>,
    /// The variables of the banks that all functions share, by section and offset.
    constants: BTreeMap<(usize, i64), Variable>,
    /// The alignments of the variables, by symbol index.
    alignments: FxHashMap<usize, Alignment>,
    /// The bytes that may still be read, of the allowance that [`MAX_REREADING`] sets.
    unclaimed: usize,
}

#[derive(Clone, Copy)]
struct Variable {
    node: NodeId,
    bytes: i64,
}

pub fn parse(data: &[u8], scheme: Scheme) -> Result<Contents<'_>, Fault> {
    let header = FileHeader64::<Le>::parse(data)?;
    if header.e_machine(Le) != MACHINE {
        return Err(corrupt("it is not a cubin"));
    }
    let notes = Notes::read(header, data)?;
    let layout = Layout::read(header, data)?;
    let relocatable = header.e_type(Le) == ET_REL;
    let builder = Builder {
        layout: &layout,
        notes: &notes,
        symbols: header.sections(Le, data)?.symbols(Le, data, SHT_SYMTAB)?,
        relocatable,
        scheme,
        graph: Graph::default(),
        by_symbol: FxHashMap::default(),
        by_code_section: FxHashMap::default(),
        constants: BTreeMap::new(),
        alignments: FxHashMap::default(),
        unclaimed: data.len() * MAX_REREADING,
    };
    Ok(Contents {
        graph: builder.build()?,
        target: notes.target,
        relocatable,
        compilers: notes.compilers,
    })
}

impl<'d> Builder<'d, '_> {
    fn build(mut self) -> Result<Graph<'d>, Fault> {
        self.add_definitions()?;
        // Describing a node adds those that it is the first to refer to.
        let mut next = 0;
        while let Some(index) = self.graph.nodes.get(next).map(|node| node.symbol_index) {
            self.graph.nodes[next] = self.describe(index)?;
            next += 1;
        }
        Ok(self.graph)
    }

    /// Gives a node to each kernel, function and variable, whether or not anything refers to it.
    fn add_definitions(&mut self) -> Result<(), Fault> {
        let mut by_section: BTreeMap<usize, Vec<Extent>> = BTreeMap::new();
        for (SymbolIndex(index), symbol) in self.symbols.enumerate().skip(1) {
            // A kernel that this unit only launches is defined in another.
            let Some(section) = self.section_of(index)? else {
                continue;
            };
            let (offset, bytes) = (symbol.st_value(Le) as i64, symbol.st_size(Le) as i64);
            if symbol.st_type() == STT_FUNC {
                if is_kernel(symbol) || offset == 0 {
                    let node = self.add(index);
                    self.by_code_section.entry(section).or_insert(node);
                }
                continue;
            }
            if symbol.st_type() == STT_SECTION || bytes <= 0 {
                continue;
            }
            match self.layout.section(section)?.purpose {
                Purpose::Bank(bank) if self.layout.shared_banks.get(&bank) == Some(&section) => {
                    let node = self.add(index);
                    (self.constants).insert((section, offset), Variable { node, bytes });
                    if bank == USER_BANK {
                        self.graph.constants.push((offset, node));
                    }
                }
                Purpose::InitialisedGlobals | Purpose::ZeroedGlobals => drop(self.add(index)),
                _ => continue,
            }
            by_section.entry(section).or_default().push(Extent {
                offset: offset as u64,
                bytes: bytes as u64,
                symbol_index: index,
            });
        }
        for (section, mut variables) in by_section {
            variables.sort_unstable();
            let bounds = alignment::bounds(self.layout.section(section)?, &variables);
            let symbols = variables.iter().map(|variable| variable.symbol_index);
            self.alignments.extend(symbols.zip(bounds));
        }
        Ok(())
    }

    fn add(&mut self, symbol_index: usize) -> NodeId {
        *self.by_symbol.entry(symbol_index).or_insert_with(|| {
            self.graph.nodes.push(Node {
                symbol_index,
                ..Node::default()
            });
            NodeId(self.graph.nodes.len() - 1)
        })
    }

    fn section_of(&self, index: usize) -> Result<Option<usize>, Fault> {
        let index = SymbolIndex(index);
        let section = (self.symbols).symbol_section(Le, self.symbols.symbol(index)?, index)?;
        Ok(section.map(|section| section.0))
    }

    fn claim(&mut self, bytes: usize) -> Result<(), Fault> {
        self.unclaimed =
            (self.unclaimed.checked_sub(bytes)).ok_or_else(|| corrupt("its symbols overlap"))?;
        Ok(())
    }

    fn describe(&mut self, index: usize) -> Result<Node<'d>, Fault> {
        let symbol = self.symbols.symbol(SymbolIndex(index))?;
        let mut node = Node {
            symbol: self.symbols.symbol_name(Le, symbol)?,
            symbol_index: index,
            ..Node::default()
        };
        self.claim(node.symbol.len())?;
        let is_shared = symbol.st_other() & 0xe0 == SYMBOL_IS_SHARED;
        let Some(section_index) = self.section_of(index)? else {
            if !is_shared {
                node.role = Role::Import;
            }
            return Ok(node);
        };
        node.exported = self.relocatable && symbol.st_bind() != STB_LOCAL;
        let section = self.layout.section(section_index)?;
        if symbol.st_type() == STT_FUNC {
            node.role = Role::Function;
            if is_kernel(symbol) {
                node.role = Role::Kernel {
                    code_bytes: section.header.sh_size(Le),
                    resources: self.resources(index, section_index)?,
                };
            }
            self.describe_function(&mut node, section_index)?;
        } else if symbol.st_type() == STT_SECTION {
            self.add_data(&mut node, section, 0, section.header.sh_size(Le))?;
        } else {
            let (start, bytes) = (symbol.st_value(Le), symbol.st_size(Le));
            let initialised = self.add_data(&mut node, section, start, bytes)?;
            if !is_shared {
                node.role = Role::Variable { initialised };
                node.alignment = self.alignments.get(&index).copied();
            } else if self.relocatable {
                // Until the link places a shared variable, its symbol's value is its alignment.
                let (least, most) = (start, start);
                node.alignment = Some(Alignment { least, most });
            }
            if symbol.st_other() & SYMBOL_IS_MANAGED != 0 && !self.scheme.ignores_managed {
                node.data = combine([node.data, SYMBOL_IS_MANAGED.into()]);
            }
        }
        Ok(node)
    }

    fn describe_function(&mut self, node: &mut Node, code_section: usize) -> Result<(), Fault> {
        let mut banks = Vec::new();
        for companion in self.layout.companions(code_section) {
            match companion.purpose {
                Purpose::Bank(bank) => banks.push((bank, companion)),
                Purpose::Attributes => {
                    let contents = self.layout.contents(companion)?;
                    self.claim(contents.len())?;
                    let all = notes::launch_attributes(contents)?;
                    node.attributes = digest(&all.concat());
                    node.each_attribute =
                        Attribute::digests(all.iter().map(|one| (notes::kind_of(one), &one[..])));
                }
                _ => {}
            }
        }
        banks.sort_by_key(|&(bank, _)| bank);
        let own = banks.iter().position(|&(bank, _)| bank == LITERAL_BANK);
        let own = own.map(|at| banks.remove(at).1);
        let mut literals = own
            .map_or(Ok(&[][..]), |own| self.layout.contents(own))?
            .to_vec();
        self.add_instructions(node, self.layout.section(code_section)?, &mut literals)?;
        if let Some(own) = own {
            self.add_contents(node, own, &literals, 0, literals.len() as u64)?;
        }
        for (bank, section) in banks {
            // Bank 0 is blank room for the parameters, unless the driver is to put something there.
            if bank != 0 || !section.relocations.is_empty() {
                self.add_data(node, section, 0, section.header.sh_size(Le))?;
            }
        }
        Ok(())
    }

    /// Adds a part of a section to the data of `node`, and says whether it holds more than zeros.
    fn add_data(
        &mut self,
        node: &mut Node,
        section: &Section,
        start: u64,
        bytes: u64,
    ) -> Result<bool, Fault> {
        self.add_contents(node, section, self.layout.contents(section)?, start, bytes)
    }

    /// Does what [`Self::add_data`] does, with `whole` as the section's contents.
    fn add_contents(
        &mut self,
        node: &mut Node,
        section: &Section,
        whole: &[u8],
        start: u64,
        bytes: u64,
    ) -> Result<bool, Fault> {
        let end = start.saturating_add(bytes);
        let within = |offset: u64| whole.len().min(offset as usize);
        let contents = &whole[within(start)..within(end)];
        self.claim(contents.len())?;
        let used = contents.iter().rposition(|&byte| byte != 0);
        let used = used.map_or(0, |last| last + 1);
        let mut words = vec![node.data, bytes, digest(&contents[..used])];
        let relocations = section.relocations_in(start, end);
        for relocation in relocations {
            words.push(relocation.offset - start);
            words.extend(self.follow(node, relocation, true)?);
        }
        node.data = combine(words);
        Ok(used > 0 || !relocations.is_empty())
    }

    /// Makes `node` refer to what `relocation` names, and returns the words that say how.
    fn follow(
        &mut self,
        node: &mut Node,
        relocation: &Relocation,
        takes_address: bool,
    ) -> Result<[u64; 2], Fault> {
        self.claim(1)?;
        let mut addend = relocation.addend as u64;
        // With no symbol, a relocation only marks an instruction for the driver.
        if relocation.symbol != 0 {
            let section = self.section_of(relocation.symbol)?;
            let target = match section.and_then(|section| self.by_code_section.get(&section)) {
                Some(&function) => {
                    let symbol = self.symbols.symbol(SymbolIndex(relocation.symbol))?;
                    addend = addend.wrapping_add(symbol.st_value(Le));
                    function
                }
                None => self.add(relocation.symbol),
            };
            node.references.push(target);
            // A function takes its own address to have somewhere to return to.
            if takes_address && self.by_symbol.get(&node.symbol_index) != Some(&target) {
                node.addresses.push(target);
            }
        }
        Ok([u64::from(relocation.kind), addend])
    }

    fn resources(&self, symbol: usize, code_section: usize) -> Result<Resources, Fault> {
        let reserved = if self.notes.target.sm >= FIRST_SM_WITH_RESERVED_SHARED {
            RESERVED_SHARED_BYTES
        } else {
            0
        };
        let mut companions = self.layout.companions(code_section);
        let shared = companions.find(|section| section.purpose == Purpose::Shared);
        let shared = shared.map_or(0, |section| section.header.sh_size(Le));
        let stack = self.notes.stack_bytes.get(&symbol).copied();
        // Before sm_90 the count is also in the top byte of the code section's `sh_info`.
        let in_section = self.layout.section(code_section)?.header.sh_info(Le) >> 24;
        let in_section = Some(in_section).filter(|&count| count > 0);
        // The device link lays out shared memory and the stack.
        Ok(Resources {
            registers: self.notes.registers.get(&symbol).copied().or(in_section),
            shared_bytes: (!self.relocatable).then(|| shared.saturating_sub(reserved)),
            stack_bytes: stack.filter(|&bytes| !self.relocatable && bytes != UNBOUNDED),
        })
    }
}

fn is_kernel(symbol: &Sym64<Le>) -> bool {
    symbol.st_other() & SYMBOL_IS_KERNEL != 0
}
