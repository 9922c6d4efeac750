//! Resolves the addresses in recorded stacks to functions, files and lines, while the binaries are
//! still at hand. The result goes into the trace, which then reads the same on any machine.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use addr2line::Loader;
use launchtrace_files::same_file::{describe, is_same};
use launchtrace_format::source::{Part, Reader, Source};
use launchtrace_format::{Lane, Record, SourceFrame, clip};
use launchtrace_model::Module;
use launchtrace_names as names;
use object::{Object, ObjectSection, ObjectSymbol, ReadCache, SymbolKind};

use super::test_cases;

/// Inlined functions kept at one address, and bytes kept of a symbol. Together they fit a record.
const MAX_INLINED: usize = 48;
const MAX_NAME: usize = 512;

#[derive(Default)]
struct Frame {
    function: String,
    file: String,
    line: u32,
    column: u32,
}

struct Function {
    start: u64,
    end: u64,
    symbol: String,
}

/// Adds the locations to each process that has stacks and lacks them.
pub fn resolve(source: &mut Source) -> io::Result<()> {
    let mut binaries = BTreeMap::new();
    for part in source
        .processes
        .iter_mut()
        .filter(|part| part.journal().is_some())
    {
        for (module, (described, addresses)) in wanted(part)? {
            let key = (
                described.path.clone(),
                described.build_id.clone(),
                described.modified,
            );
            let Some(binary) = binaries
                .entry(key)
                .or_insert_with(|| Binary::open(&described))
            else {
                continue;
            };
            let found: Vec<_> = addresses
                .into_iter()
                .map(|address| (address, binary.frames(address)))
                .collect();
            part.note(found.iter().map(|(address, frames)| {
                let frames = frames.iter().map(|frame| SourceFrame {
                    function: clip(frame.function.as_bytes(), MAX_NAME),
                    file: &frame.file.as_bytes()[frame.file.len().saturating_sub(MAX_NAME)..],
                    line: frame.line,
                    column: frame.column,
                });
                Record::Location {
                    module,
                    address: *address,
                    frames: frames.collect(),
                }
            }));
        }
    }
    Ok(())
}

/// The addresses in each module of a process.
fn wanted(part: &Part) -> io::Result<BTreeMap<u32, (Module, BTreeSet<u64>)>> {
    let mut modules = BTreeMap::new();
    Reader::new(part, &|| ())?
        .lane(Lane::DEFINITIONS)
        .for_each(|_, record| match record {
            Record::Module(module) => {
                drop(modules.insert(module.id, (Module::from(&module), BTreeSet::new())))
            }
            Record::Frame {
                module, address, ..
            } => {
                modules
                    .entry(module)
                    .and_modify(|(_, addresses)| addresses.extend([address]));
            }
            _ => {}
        });
    modules.retain(|_, (_, addresses)| !addresses.is_empty());
    Ok(modules)
}

struct Binary {
    debug: Option<Loader>,
    /// The symbol table's functions, in order of address.
    functions: Vec<Function>,
    data: ReadCache<File>,
}

impl Binary {
    /// `None` if the file is gone, or is not the one that was loaded.
    fn open(module: &Module) -> Option<Self> {
        describe(&module.path).filter(|now| is_same(module, now))?;
        let data = ReadCache::new(File::open(&module.path).ok()?);
        let file = object::File::parse(&data).ok()?;
        let symbols = file
            .symbols()
            .chain(file.dynamic_symbols())
            .filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.size() > 0);
        let function = |symbol: object::Symbol<'_, '_, _>| {
            Some(Function {
                start: symbol.address(),
                end: symbol.address().checked_add(symbol.size())?,
                symbol: symbol.name().ok()?.to_owned(),
            })
        };
        let mut functions: Vec<_> = symbols.filter_map(function).collect();
        // Of two names for one function the shorter is its own, as with `ncclSend` and `pncclSend`.
        functions.sort_unstable_by(|a, b| {
            (a.start, a.end, b.symbol.len(), &a.symbol).cmp(&(
                b.start,
                b.end,
                a.symbol.len(),
                &b.symbol,
            ))
        });
        let debug = if file.has_debug_symbols() {
            Some(module.path.clone())
        } else {
            separate_debug_file(&file, module)
        };
        Some(Binary {
            debug: debug.and_then(|path| Loader::new(path).ok()),
            functions,
            // A new cache holds only the strings that a test's name may need.
            data: ReadCache::new(data.into_inner()),
        })
    }

    /// The frames at an address, innermost first. Their names are already shortened, which keeps a
    /// template's thousands of bytes out of the trace.
    fn frames(&self, address: u64) -> Vec<Frame> {
        let mut frames = Vec::new();
        if let Some(mut found) = self
            .debug
            .as_ref()
            .and_then(|debug| debug.find_frames(address).ok())
        {
            while let Ok(Some(frame)) = found.next() {
                let name = frame
                    .function
                    .as_ref()
                    .and_then(|function| function.raw_name().ok())
                    .unwrap_or_default();
                let (file, line, column) = frame
                    .location
                    .map_or((None, None, None), |at| (at.file, at.line, at.column));
                frames.push(Frame {
                    function: name.into_owned(),
                    file: file.unwrap_or_default().to_owned(),
                    line: line.unwrap_or(0),
                    column: column.unwrap_or(0),
                });
            }
        }
        // Debug information leaves a static function's name unqualified, and the symbol does not.
        let before = &self.functions[..self
            .functions
            .partition_point(|function| function.start <= address)];
        let holder = before.last().filter(|function| address < function.end);
        if let Some(holder) = holder {
            let outermost = frames.pop().unwrap_or_default();
            frames.push(Frame {
                function: holder.symbol.clone(),
                ..outermost
            });
        }
        if frames.len() > MAX_INLINED {
            frames.drain(MAX_INLINED / 2..frames.len() - MAX_INLINED / 2);
        }
        for frame in frames.iter_mut().filter(|frame| !frame.function.is_empty()) {
            frame.function = names::function_name(&frame.function);
        }
        frames.extend(
            holder.and_then(|holder| self.test_case(&frames.last()?.function, holder.start)),
        );
        frames
    }

    /// A frame that names the test case, if the function that begins at `start` is the body of one.
    fn test_case(&self, function: &str, start: u64) -> Option<Frame> {
        if test_cases::is_ambiguous(function) {
            let file = object::File::parse(&self.data).ok()?;
            let strings = file.section_by_name(".rodata")?.data().ok()?;
            let name = test_cases::in_strings(function, strings)?;
            return Some(Frame {
                function: format!("{}{name}", names::calls::TEST_CASE),
                ..Frame::default()
            });
        }
        let debug = (self.debug.as_ref()).filter(|_| names::calls::is_test_body(function))?;
        let (mut frames, mut place) = (debug.find_frames(start).ok()?, None);
        while let Ok(Some(outer)) = frames.next() {
            place = outer.location.and_then(|at| at.file.zip(at.line));
        }
        let (file, line) = place?;
        let name = test_cases::name(file, line);
        Some(Frame {
            function: format!("{}{name}", names::calls::TEST_CASE),
            file: file.to_owned(),
            line,
            column: 0,
        })
    }
}

fn checksum(path: &Path) -> io::Result<u32> {
    let (mut file, mut sum) = (BufReader::new(File::open(path)?), crc32fast::Hasher::new());
    while let bytes @ [_, ..] = file.fill_buf()? {
        sum.update(bytes);
        let length = bytes.len();
        file.consume(length);
    }
    Ok(sum.finalize())
}

/// Where `objcopy --add-gnu-debuglink` or a distribution's debug package puts it.
fn separate_debug_file<'d>(file: &impl Object<'d>, module: &Module) -> Option<PathBuf> {
    let linked = file
        .gnu_debuglink()
        .ok()
        .flatten()
        .and_then(|(name, expected)| {
            // A file that is left from an earlier build would give wrong lines.
            let path = module.path.with_file_name(OsStr::from_bytes(name));
            (checksum(&path).ok()? == expected).then_some(path)
        });
    let packaged = module.build_id.split_first().map(|(first, rest)| {
        let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
        Path::new("/usr/lib/debug/.build-id").join(format!("{first:02x}/{rest}.debug"))
    });
    linked
        .into_iter()
        .chain(packaged)
        .find(|path| path.is_file())
}
