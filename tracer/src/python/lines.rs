//! Finds an instruction's line in a code object's line table. Both functions give it counted from
//! the code's first line, and nothing for an instruction that has none.

/// Python 3.10: pairs of a length in bytes and a change of line.
pub fn in_pairs(table: &[u8], offset: u32) -> Option<i32> {
    const NO_LINE: i8 = -128;
    let (mut end, mut line) = (0, 0);
    for &[length, change] in table.as_chunks::<2>().0 {
        let change = Some(change as i8).filter(|&change| change != NO_LINE);
        line += i32::from(change.unwrap_or(0));
        end += u32::from(length);
        if offset < end {
            return change.map(|_| line);
        }
    }
    None
}

/// Python 3.11 and later: entries that each start with a byte whose top bit is set.
pub fn in_entries(table: &[u8], offset: u32) -> Option<i32> {
    let (mut end, mut line) = (0, 0_i32);
    for entry in table.chunk_by(|_, next| next & 0x80 == 0) {
        let (form, instructions) = (entry[0] >> 3 & 15, u32::from(entry[0] & 7) + 1);
        line = line.wrapping_add(match form {
            10..=12 => i32::from(form - 10),
            13 | 14 => signed_number(&entry[1..]),
            _ => 0,
        });
        end += 2 * instructions;
        if offset < end {
            return (form != 15).then_some(line);
        }
    }
    None
}

/// Six bits a byte from the lowest up, with the sign in the lowest of all.
fn signed_number(bytes: &[u8]) -> i32 {
    let length = bytes.iter().take_while(|&byte| byte & 0x40 != 0).count() + 1;
    let digits = bytes.iter().take(length).rev();
    let value = digits.fold(0_u32, |value, byte| value << 6 | u32::from(byte & 0x3f));
    (value >> 1) as i32 * if value & 1 == 0 { 1 } else { -1 }
}
