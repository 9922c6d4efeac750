//! Where each version of CPython keeps what a stack is read from. `tests/python` holds every row
//! against its real interpreter.

/// Offsets that all these versions share.
pub const OBJECT_TYPE: u64 = 8;
pub const OBJECT_LENGTH: u64 = 16;
pub const TYPE_MEMBERS: u64 = 240;
pub const TYPE_BASE: u64 = 256;
pub const MEMBER_BYTES: u64 = 40;
pub const MEMBER_OFFSET: u64 = 16;
pub const BYTES_DATA: u64 = 32;
pub const STRING_STATE: u64 = 32;
/// Frames with this owner or a higher one are the interpreter's own, and run no Python code.
pub const FIRST_INTERNAL_OWNER: u8 = 3;

/// Each field is an offset in bytes.
#[derive(Clone, Copy)]
pub struct Layout {
    /// In a thread's state. With `through`, it leads to a struct that points to the frame there.
    pub top: u64,
    pub through: Option<u64>,
    // In a frame.
    pub previous: u64,
    pub code: u64,
    pub instruction: u64,
    pub owner: Option<u64>,
    pub locals: u64,
    // In a code object.
    pub name: u64,
    pub file: u64,
    pub first_line: u64,
    pub line_table: u64,
    /// Absent in 3.10, whose frames count instructions and whose line table has an older form.
    pub bytecode: Option<u64>,
    /// A number that no other code object has had.
    pub version: Option<u64>,
    // In a string, where the characters start.
    pub ascii_data: u64,
    pub wide_data: u64,
}

const PYTHON_3_10: Layout = Layout {
    top: 24,
    through: None,
    previous: 24,
    code: 32,
    instruction: 96,
    owner: None,
    locals: 352,
    name: 112,
    file: 104,
    first_line: 40,
    line_table: 120,
    bytecode: None,
    version: None,
    ascii_data: 48,
    wide_data: 72,
};

const PYTHON_3_11: Layout = Layout {
    top: 56,
    through: Some(8),
    previous: 48,
    instruction: 56,
    locals: 72,
    name: 128,
    file: 112,
    first_line: 72,
    line_table: 136,
    bytecode: Some(184),
    ..PYTHON_3_10
};

const PYTHON_3_12: Layout = Layout {
    through: Some(0),
    previous: 8,
    code: 0,
    owner: Some(70),
    first_line: 68,
    bytecode: Some(192),
    version: Some(92),
    ascii_data: 40,
    wide_data: 56,
    ..PYTHON_3_11
};

const PYTHON_3_13: Layout = Layout {
    top: 72,
    through: None,
    bytecode: Some(200),
    ..PYTHON_3_12
};

const PYTHON_3_14: Layout = Layout {
    owner: Some(74),
    locals: 80,
    bytecode: Some(208),
    ..PYTHON_3_13
};

impl Layout {
    /// For a release such as `3.12.3`. Layouts still move in an alpha or a beta.
    pub fn of(release: &str) -> Option<Self> {
        let (minor, patch) = release.strip_prefix("3.")?.split_once('.')?;
        let layout = match minor {
            "10" => PYTHON_3_10,
            "11" => PYTHON_3_11,
            "12" => PYTHON_3_12,
            "13" => PYTHON_3_13,
            "14" | "15" => PYTHON_3_14,
            _ => return None,
        };
        (!patch.contains(['a', 'b'])).then_some(layout)
    }
}
