//! Lists a kernel's instructions: machine code through one of NVIDIA's tools, and PTX directly.

use std::collections::BTreeMap;
use std::env;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use launchtrace_cubin::EntryCode;

pub enum Disassembler {
    Nvdisasm(PathBuf),
    Cuobjdump(PathBuf),
}

#[derive(Clone, serde::Serialize)]
pub struct Instruction {
    /// The offset in the function, in hexadecimal. PTX has none.
    pub address: Option<String>,
    pub text: String,
}

impl Disassembler {
    /// Looks on `PATH`, and then in the toolkit that `CUDA_HOME` or `CUDA_PATH` names.
    pub fn find() -> Option<Self> {
        let toolkits = ["CUDA_HOME", "CUDA_PATH"]
            .into_iter()
            .filter_map(env::var_os);
        let toolkits = env::join_paths(toolkits.map(|root| PathBuf::from(root).join("bin"))).ok();
        let find = |name| {
            let in_toolkit = || which::which_in_global(name, toolkits.as_ref()).ok()?.next();
            which::which_global(name).ok().or_else(in_toolkit)
        };
        (find("nvdisasm").map(Self::Nvdisasm)).or_else(|| find("cuobjdump").map(Self::Cuobjdump))
    }

    pub fn list(&self, entry: &EntryCode) -> Result<Vec<Instruction>> {
        let mut cubin = tempfile::Builder::new().suffix(".cubin").tempfile()?;
        cubin.write_all(&entry.image)?;
        let (Self::Nvdisasm(tool) | Self::Cuobjdump(tool)) = self;
        let functions = || entry.functions.iter();
        let (mode, chosen) = match self {
            Self::Nvdisasm(_) => (
                "--print-code",
                functions().map(|function| function.symbol_index).join(","),
            ),
            Self::Cuobjdump(_) => (
                "--dump-sass",
                functions().map(|function| &function.symbol).join(","),
            ),
        };
        let output = Command::new(tool)
            .args([mode, &format!("-fun={chosen}")])
            .arg(cubin.path())
            .stdin(Stdio::null())
            .output()
            .with_context(|| format!("cannot run {}", tool.display()))?;
        let text = String::from_utf8_lossy(&output.stdout);
        let mut listed = by_function(&text);
        let lines = functions()
            .filter_map(|function| listed.remove(&*function.symbol))
            .concat();
        if !output.status.success() || lines.is_empty() {
            let complaint = String::from_utf8_lossy(&output.stderr);
            let complaint = complaint
                .lines()
                .next()
                .unwrap_or("it listed no instruction");
            bail!("{} failed: {complaint}", tool.display());
        }
        Ok(lines)
    }
}

/// The instructions in either tool's output, by symbol, without the `NOP`s that pad a function.
fn by_function(output: &str) -> BTreeMap<&str, Vec<Instruction>> {
    let mut functions: BTreeMap<&str, Vec<Instruction>> = BTreeMap::new();
    let mut symbol = "";
    for line in output.lines().map(str::trim) {
        let label = || line.strip_prefix(".text.")?.strip_suffix(':');
        if let Some(next) = line.strip_prefix("Function : ").or_else(label) {
            symbol = next;
        }
        let instruction = line
            .strip_prefix("/*")
            .and_then(|rest| rest.split_once("*/"));
        let instruction = instruction.and_then(|(at, rest)| Some((at, rest.split_once(';')?.0)));
        if let Some((address, text)) = instruction {
            functions.entry(symbol).or_default().push(Instruction {
                address: Some(address.to_owned()),
                text: text.trim().to_owned(),
            });
        }
    }
    for lines in functions.values_mut() {
        while lines.pop_if(|line| line.text == "NOP").is_some() {}
    }
    functions
}

/// The statements of each function's body, without source lines or the declarations of registers.
pub fn list_ptx(entry: &EntryCode) -> Vec<Instruction> {
    let bodies =
        (entry.functions.iter()).filter_map(|function| Some(function.text.split_once('{')?.1));
    let code = bodies
        .flat_map(str::lines)
        .filter_map(|line| line.split("//").next());
    let code = code.filter(|line| {
        let start = line.trim_start();
        !(start.starts_with(".loc") && !start.starts_with(".local") || start.starts_with(".reg"))
    });
    let words = code.flat_map(str::split_whitespace);
    let text = words
        .filter(|word| !word.ends_with(':') && !["{", "}"].contains(word))
        .join(" ");
    let statements = text.split_terminator(';').map(|statement| Instruction {
        address: None,
        text: statement.trim().to_owned(),
    });
    statements.collect()
}
