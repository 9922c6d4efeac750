//! Finds the calls and the reads of constant banks, in the 16-byte instructions of sm_70 and later.
//!
//! NVIDIA does not document the encoding. These fields are where nvdisasm's output shows them to
//! be for sm_70 to sm_120. No other part of an instruction is interpreted.

use std::ops::Range;

pub const INSTRUCTION_BYTES: usize = 16;
pub const FIRST_SM: u32 = 70;

const OPCODE: Range<u32> = 0..12;
const PREDICATE: Range<u32> = 12..16;
const DESTINATION: Range<u32> = 16..24;
const FIRST_SOURCE: Range<u32> = 24..32;
const SECOND_SOURCE: Range<u32> = 32..40;
const THIRD_SOURCE: Range<u32> = 64..72;
const IMMEDIATE: Range<u32> = 32..64;
const BANK: Range<u32> = 54..59;
const LOAD_SIZE: Range<u32> = 73..76;

const LDC: u64 = 0xb82;
const ULDC: u64 = 0xab9;
const ULDC_INDEXED: u64 = 0xabb;
const LDCU: u64 = 0x7ac;
/// `MOV` and `UMOV` of a number.
const MOVES: [u64; 2] = [0x802, 0x882];
/// `IMAD` and two kinds of `HFMA2` that add a number, and so move it if both factors are zero.
const MULTIPLY_ADDS_OF_NUMBER: [u64; 3] = [0x424, 0x431, 0x435];
/// `CALL.ABS` and `CALL.REL` of a number.
const CALLS: [u64; 2] = [0x943, 0x944];
const CALL_OF_REGISTER: u64 = 0x343;
const LEA: u64 = 0x211;
const LEA_OF_UNIFORM: u64 = 0xc11;
const IMAD_OF_CONSTANT: u64 = 0x624;
const IMAD_BY_NUMBER: u64 = 0x824;
/// The top three bits of an arithmetic opcode say where its operands come from.
const FORMS_WITH_CONSTANT: [u64; 2] = [3, 5];
const ARITHMETIC_OPERATIONS: u64 = 0x118;
/// `WARPSYNC` and `NANOSLEEP` of a constant.
const OTHERS_WITH_CONSTANT: [u64; 2] = [0xb48, 0xb5d];

const ALWAYS: u64 = 7;
const ZERO_REGISTER: u64 = 0xff;
const ZERO_UNIFORM_REGISTER: u64 = 0x3f;

#[derive(Clone, Copy)]
pub struct Instruction(pub u128);

/// `c[bank][index + offset]`
pub struct Operand {
    pub bank: u64,
    pub offset: i64,
    pub bytes: i64,
    pub index: Index,
    /// The bits that hold the offset.
    field: Range<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Index {
    None,
    Register(Register),
    Uniform,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Register {
    number: u64,
    is_uniform: bool,
}

impl Instruction {
    fn bits(self, field: Range<u32>) -> u64 {
        (self.0 >> field.start) as u64 & ((1 << field.len()) - 1)
    }

    fn clear(&mut self, field: Range<u32>) {
        self.0 &= !(((1 << field.len()) - 1) << field.start);
    }

    fn register(self, field: Range<u32>) -> Register {
        Register {
            number: self.bits(field),
            is_uniform: false,
        }
    }

    pub fn constant_operand(self) -> Option<Operand> {
        let opcode = self.bits(OPCODE);
        let source = self.bits(FIRST_SOURCE);
        let (start, index) = match opcode {
            LDC if source != ZERO_REGISTER => (38, Index::Register(self.register(FIRST_SOURCE))),
            ULDC_INDEXED if source != ZERO_UNIFORM_REGISTER => (38, Index::Uniform),
            LDCU if source != ZERO_REGISTER => (37, Index::Uniform),
            LDC | ULDC | ULDC_INDEXED => (38, Index::None),
            LDCU => (37, Index::None),
            _ if OTHERS_WITH_CONSTANT.contains(&opcode) => (38, Index::None),
            _ if FORMS_WITH_CONSTANT.contains(&(opcode >> 9))
                && opcode & 0x1ff < ARITHMETIC_OPERATIONS =>
            {
                (38, Index::None)
            }
            _ => return None,
        };
        let is_load = [LDC, ULDC, ULDC_INDEXED, LDCU].contains(&opcode);
        // An arithmetic operand is one value, so its first byte finds its variable.
        let bytes = match self.bits(LOAD_SIZE) {
            size if is_load => [1, 1, 2, 2, 4, 8, 16, 32][size as usize],
            _ => 1,
        };
        let field = start..BANK.start;
        let mut offset = self.bits(field.clone()) as i64;
        // Beside an index the offset has a sign.
        if index != Index::None && offset >> (field.len() - 1) == 1 {
            offset -= 1 << field.len();
        }
        Some(Operand {
            bank: self.bits(BANK),
            offset,
            bytes,
            index,
            field,
        })
    }

    pub fn is_call(self) -> bool {
        CALLS.contains(&self.bits(OPCODE))
    }

    pub fn is_call_by_pointer(self) -> bool {
        self.bits(OPCODE) == CALL_OF_REGISTER
    }

    pub fn clear_offset(&mut self, operand: &Operand) {
        self.clear(operand.field.clone());
    }

    /// Whether `register` is in the place where most instructions name their result.
    pub fn may_write(self, register: Register) -> bool {
        let opcode = self.bits(OPCODE);
        let is_uniform = opcode & 0x180 == 0x80 || opcode == LDCU;
        self.bits(DESTINATION) == register.number && is_uniform == register.is_uniform
    }

    /// The register that this instruction adds to a scaled index, if it does so.
    pub fn addend(self) -> Option<Register> {
        match self.bits(OPCODE) {
            LEA => Some(self.register(SECOND_SOURCE)),
            LEA_OF_UNIFORM => Some(Register {
                is_uniform: true,
                ..self.register(SECOND_SOURCE)
            }),
            IMAD_BY_NUMBER => Some(self.register(THIRD_SOURCE)),
            _ => None,
        }
    }

    /// The constant that this instruction adds to a scaled index, if it does so.
    pub fn constant_addend(self) -> Option<Operand> {
        (self.constant_operand()).filter(|_| self.bits(OPCODE) == IMAD_OF_CONSTANT)
    }

    /// The number that this instruction always moves into a register, if it does so.
    pub fn moved_number(self) -> Option<i64> {
        let opcode = self.bits(OPCODE);
        let factors = [FIRST_SOURCE, THIRD_SOURCE].map(|field| self.bits(field));
        let is_move = MOVES.contains(&opcode)
            || MULTIPLY_ADDS_OF_NUMBER.contains(&opcode) && factors == [ZERO_REGISTER; 2];
        (is_move && self.bits(PREDICATE) == ALWAYS).then(|| self.bits(IMMEDIATE) as i64)
    }

    pub fn clear_moved_number(&mut self) {
        self.clear(IMMEDIATE);
    }
}

/// What the driver keeps in bank 0.
pub struct DriverBank {
    /// The generic address of constant memory, which a kernel reads to make a pointer into it.
    pub constant_memory: i64,
    /// Where the kernel's parameters start.
    pub parameters: i64,
}

impl DriverBank {
    pub fn of(sm: u32) -> Self {
        let (constant_memory, parameters) = match sm {
            ..90 => (0x50, 0x160),
            90..100 => (0xd0, 0x210),
            _ => (0x120, 0x380),
        };
        Self {
            constant_memory,
            parameters,
        }
    }
}
