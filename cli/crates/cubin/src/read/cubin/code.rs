//! Digests a function's instructions, with each address in them replaced by what lies there.

use object::LittleEndian as Le;
use object::read::elf::SectionHeader;

use super::layout::Section;
use super::operands::{
    DriverBank, FIRST_SM, INSTRUCTION_BYTES, Index, Instruction, Operand, Register,
};
use super::{Builder, LITERAL_BANK, USER_BANK};
use crate::fingerprint::{combine, digest};
use crate::read::error::Fault;
use crate::read::graph::Node;
use crate::span::little_endian;

/// How far before a load to look for the instruction that sets its index.
const MAX_LOOK_BACK: usize = 256;

const LITERAL_BYTES: usize = 4;

type Encoded = [u8; INSTRUCTION_BYTES];

/// What has been found so far in a function whose addresses are being taken out.
struct Scan<'n, 'd, 'l> {
    node: &'n mut Node<'d>,
    /// What stands for the addresses that were taken out.
    places: Vec<u64>,
    /// The shared banks that the function may read anywhere, by section.
    whole_banks: Vec<usize>,
    /// The function's own bank of numbers, as the file has it.
    literals: &'l [u8],
    /// Where the addresses that indices count from are kept. Several loads can share one.
    bases: Vec<Holder>,
}

/// A number that an index counts from.
#[derive(Clone, Copy)]
struct Base {
    holder: Holder,
    number: i64,
    /// Nothing is added to the number, as where `printf` or `assert` loads the address to call.
    is_whole_index: bool,
}

#[derive(Clone, Copy)]
enum Holder {
    /// The position of an instruction that moves the number into a register.
    Move(usize),
    /// An offset in the function's own bank.
    Literal(usize),
}

impl Builder<'_, '_> {
    /// Digests a function's code. It also takes the addresses out of `literals`, the function's own
    /// bank of numbers.
    pub(super) fn add_instructions(
        &mut self,
        node: &mut Node,
        section: &Section,
        literals: &mut [u8],
    ) -> Result<(), Fault> {
        let mut code = self.layout.contents(section)?.to_vec();
        self.claim(code.len())?;
        let mut scan = Scan {
            node,
            places: Vec::new(),
            whole_banks: Vec::new(),
            literals,
            bases: Vec::new(),
        };
        for relocation in &section.relocations {
            scan.places.push(relocation.offset);
            let at = relocation.offset as usize / INSTRUCTION_BYTES;
            let is_call =
                (code.as_chunks().0.get(at)).is_some_and(|&bytes| decode(bytes).is_call());
            scan.places
                .extend(self.follow(scan.node, relocation, !is_call)?);
        }
        if self.notes.target.sm >= FIRST_SM {
            self.take_out_addresses(&mut scan, code.as_chunks_mut().0)?;
        } else {
            // Older instructions are not decoded, so any of them might read any bank or call any function.
            scan.node.calls_by_pointer = true;
            let mut banks: Vec<_> = self.layout.shared_banks.iter().collect();
            banks.sort_unstable();
            scan.whole_banks = banks.into_iter().map(|(_, &section)| section).collect();
        }
        let Scan {
            node,
            mut places,
            whole_banks,
            bases,
            ..
        } = scan;
        for holder in bases {
            match holder {
                Holder::Move(at) => {
                    let encoded = &mut code.as_chunks_mut().0[at];
                    let mut instruction = decode(*encoded);
                    instruction.clear_moved_number();
                    *encoded = instruction.0.to_le_bytes();
                }
                Holder::Literal(at) => literals[at..][..LITERAL_BYTES].fill(0),
            }
        }
        places.push(digest(&code));
        node.instructions = combine(places);
        for index in whole_banks {
            if self.layout.shared_banks.get(&USER_BANK) == Some(&index) {
                node.read_constants_from(0);
                continue;
            }
            let bank = self.layout.section(index)?;
            // Each function of an image may do this, so it is not held against the image's size.
            let unclaimed = self.unclaimed;
            self.add_data(node, bank, 0, bank.header.sh_size(Le))?;
            self.unclaimed = unclaimed;
        }
        Ok(())
    }

    fn take_out_addresses(&mut self, scan: &mut Scan, code: &mut [Encoded]) -> Result<(), Fault> {
        let driver = DriverBank::of(self.notes.target.sm);
        let mut parameter_offsets = Vec::new();
        for at in 0..code.len() {
            let mut instruction = decode(code[at]);
            scan.node.calls_by_pointer |= instruction.is_call_by_pointer();
            let Some(operand) = instruction.constant_operand() else {
                continue;
            };
            let is_taken_out = if operand.bank != 0 {
                self.place(scan, &operand, &code[..at])?
            } else if operand.offset >= driver.parameters {
                parameter_offsets.extend([at as u64, operand.offset as u64]);
                true
            } else {
                if operand.offset == driver.constant_memory && !self.relocatable {
                    scan.node.read_constants_from(0);
                }
                false
            };
            if is_taken_out {
                instruction.clear_offset(&operand);
                code[at] = instruction.0.to_le_bytes();
            }
        }
        scan.node.parameter_offsets = combine(parameter_offsets);
        Ok(())
    }

    /// Notes what `operand` reads, and says whether that makes its offset needless. `before` is
    /// the code that precedes it.
    fn place(
        &mut self,
        scan: &mut Scan,
        operand: &Operand,
        before: &[Encoded],
    ) -> Result<bool, Fault> {
        // A function's own banks count whole, and until the link relocations name the variables.
        let section = self.layout.shared_banks.get(&operand.bank);
        let Some(&section) = section.filter(|_| !(self.relocatable && operand.bank == USER_BANK))
        else {
            return Ok(false);
        };
        let mut start = operand.offset;
        let base = base_of(operand.index, before, scan.literals);
        if operand.bank == USER_BANK && operand.index != Index::None {
            let table = base.and_then(|base| self.constants.get(&(section, base.number)));
            if let Some((base, table)) = base.zip(table) {
                scan.node.reads_any_constant = true;
                scan.node.references.push(table.node);
                scan.bases.push(base.holder);
                return Ok(false);
            }
            scan.node.read_constants_from(start);
        } else if operand.index != Index::None {
            let Some(base) = base.filter(|base| base.is_whole_index) else {
                if !scan.whole_banks.contains(&section) {
                    scan.whole_banks.push(section);
                }
                return Ok(false);
            };
            scan.bases.push(base.holder);
            start += base.number;
        }
        let end = start + operand.bytes;
        scan.places.push(before.len() as u64);

        // A wide load can take in several neighbours.
        let overlapping = (self
            .constants
            .range((section, i64::MIN)..(section, end))
            .rev())
        .take_while(|&(&(_, offset), each)| offset.saturating_add(each.bytes) > start);
        let mut is_known = false;
        for (&(_, offset), variable) in overlapping {
            scan.places.push(start.wrapping_sub(offset) as u64);
            scan.node.references.push(variable.node);
            is_known = true;
        }
        if is_known {
            return Ok(true);
        }
        // The bank of addresses has no symbols, but a relocation for each slot of eight bytes.
        let bank = self.layout.section(section)?;
        let slot = start as u64 & !7;
        let is_slot = !bank.relocations_in(slot, end as u64).is_empty();
        scan.places
            .push(start as u64 - if is_slot { slot } else { 0 });
        self.add_data(
            scan.node,
            bank,
            slot,
            end.abs_diff(slot as i64).next_multiple_of(8),
        )?;
        Ok(true)
    }
}

fn decode(bytes: Encoded) -> Instruction {
    Instruction(u128::from_le_bytes(bytes))
}

fn base_of(index: Index, before: &[Encoded], literals: &[u8]) -> Option<Base> {
    let Index::Register(register) = index else {
        return None;
    };
    let mut position = last_write(register, before)?;
    let literal = decode(before[position]).constant_addend();
    if let Some(literal) = literal.filter(|literal| literal.bank == LITERAL_BANK) {
        let at = literal.offset as usize;
        return Some(Base {
            holder: Holder::Literal(at),
            number: little_endian(literals.get(at..at + LITERAL_BYTES)?) as i64,
            is_whole_index: false,
        });
    }
    let addend = decode(before[position]).addend();
    if let Some(addend) = addend {
        position = last_write(addend, &before[..position])?;
    }
    Some(Base {
        holder: Holder::Move(position),
        number: decode(before[position]).moved_number()?,
        is_whole_index: addend.is_none(),
    })
}

fn last_write(register: Register, before: &[Encoded]) -> Option<usize> {
    let mut recent = (0..before.len()).rev().take(MAX_LOOK_BACK);
    recent.find(|&at| decode(before[at]).may_write(register))
}
