//! Asks one version's headers for facts, by compiling and running a generated C++ program.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const PRELUDE: &str = r#"
#define __CUDA_API_VERSION_INTERNAL
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cupti_result.h>
#include <cupti_callbacks.h>
#include <cupti_activity.h>
#include <cupti_driver_cbid.h>
#include <cupti_version.h>
#include <cupti_profiler_target.h>
#include <cupti_target.h>
#if __has_include(<cupti_range_profiler.h>)
#include <cupti_profiler_host.h>
#include <cupti_range_profiler.h>
#endif
#include <generated_cuda_meta.h>
#include <nvtx3/nvToolsExt.h>
#if __has_include(<nvtx3/nvToolsExtPayload.h>)
#include <nvtx3/nvToolsExtPayload.h>
#endif
#define FIELD(type, field) []<class T>(T*) { \
  if constexpr (requires { &((T*)0)->field; }) \
    printf(" %zu %zu", offsetof(T, field), sizeof(((T*)0)->field)); \
}((type*)0)
template <class... A> void arguments(CUptiResult (*)(A...)) {
  printf("%zu", sizeof...(A));
  (printf(" %zu", sizeof(A)), ...);
}
"#;

/// Something that the headers can answer with numbers.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Question {
    /// The value.
    Constant(String),
    /// The size of a type.
    Size(String),
    /// The offset and size of a type's field.
    Field(String, String),
    /// The number of a CUPTI function's arguments, then the size of each.
    Arguments(String),
}

/// A member of one of the structs in which CUPTI passes a driver call's arguments.
#[derive(Debug)]
pub struct Parameter {
    pub name: String,
    /// The declared type, without spaces or `const`.
    pub c_type: String,
}

pub struct Headers {
    /// CUDA's major and minor version.
    pub version: (u32, u32),
    pub identifiers: BTreeSet<String>,
    parameters: BTreeMap<String, Vec<Parameter>>,
    include: PathBuf,
    scratch: PathBuf,
}

fn output(command: &mut Command) -> String {
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?} failed:\n{errors}");
    String::from_utf8_lossy(&output.stdout).into_owned()
}

fn compiler(scratch: &Path, include: &Path) -> Command {
    let mut command = Command::new(std::env::var_os("CXX").unwrap_or("c++".into()));
    command.args(["-std=c++20", "-w", "-I"]).arg(scratch);
    command.arg("-I").arg(include).current_dir(scratch);
    command
}

fn is_word(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}

fn parameters(source: &str) -> BTreeMap<String, Vec<Parameter>> {
    let parameter = |declaration: &str| {
        let c_type = declaration.trim_end_matches(is_word);
        Parameter {
            name: declaration[c_type.len()..].to_owned(),
            c_type: c_type.replace("const", "").split_whitespace().collect(),
        }
    };
    let structs = source.split("typedef struct ").filter_map(|text| {
        let (name, rest) = text.split_once('{')?;
        let members = rest.split_once('}')?.0.split(';').map(str::trim);
        let members = members.filter(|text| !text.is_empty()).map(parameter);
        let function = name.trim().strip_suffix("_params_st")?;
        Some((function.to_owned(), members.collect()))
    });
    structs.collect()
}

impl Headers {
    pub fn read(version: &str, include: PathBuf) -> Self {
        let scratch = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("headers-{version}"));
        fs::create_dir_all(&scratch).unwrap();
        // The runtime's types come with the compiler's wheel, and nothing here needs them.
        fs::write(scratch.join("builtin_types.h"), "").unwrap();
        fs::write(scratch.join("prelude.cpp"), PRELUDE).unwrap();
        let source = output(compiler(&scratch, &include).args(["-E", "-P", "-dD", "prelude.cpp"]));
        let (major, minor) = version.split_once('.').unwrap();
        let words: BTreeSet<&str> = source.split(|letter| !is_word(letter)).collect();
        Headers {
            version: (major.parse().unwrap(), minor.parse().unwrap()),
            identifiers: words.into_iter().map(str::to_owned).collect(),
            parameters: parameters(&source),
            include,
            scratch,
        }
    }

    pub fn parameters(&self, function: &str) -> Option<&[Parameter]> {
        self.parameters.get(function).map(Vec::as_slice)
    }

    /// The names of the driver's callbacks.
    pub fn callbacks(&self) -> impl Iterator<Item = &str> {
        let names = self.identifiers.iter();
        names.filter_map(|name| name.strip_prefix("CUPTI_DRIVER_TRACE_CBID_"))
    }

    /// The struct of that name, or for an activity record its highest-numbered successor.
    pub fn newest(&self, name: &str) -> String {
        let numbered = (2..100).rev().map(|number| format!("{name}{number}"));
        let mut numbered = numbered.filter(|_| name.starts_with("CUpti_Activity"));
        numbered
            .find(|name| self.identifiers.contains(name))
            .unwrap_or(name.to_owned())
    }

    /// The answers. A question about something that this version lacks has none.
    pub fn ask(&self, questions: BTreeSet<Question>) -> BTreeMap<Question, Vec<usize>> {
        let mut program = format!("{PRELUDE}int main() {{\n");
        for question in &questions {
            let (name, statement) = match question {
                Question::Constant(name) => (name, format!("printf(\"%zu\", size_t({name}))")),
                Question::Size(name) => (name, format!("printf(\"%zu\", sizeof({name}))")),
                Question::Field(name, field) => (name, format!("FIELD({name}, {field})")),
                Question::Arguments(name) => (name, format!("arguments(decltype(&{name})())")),
            };
            if self.identifiers.contains(name) {
                write!(program, "{statement}; ").unwrap();
            }
            program.push_str("puts(\"\");\n");
        }
        fs::write(self.scratch.join("probe.cpp"), program + "}\n").unwrap();
        output(compiler(&self.scratch, &self.include).args(["probe.cpp", "-o", "probe"]));
        let answers = output(&mut Command::new(self.scratch.join("probe")));
        assert_eq!(answers.lines().count(), questions.len());
        let numbers = |line: &str| -> Vec<usize> {
            let words = line.split_whitespace();
            words.map(|word| word.parse().unwrap()).collect()
        };
        let answers = questions.into_iter().zip(answers.lines().map(numbers));
        answers.filter(|(_, numbers)| !numbers.is_empty()).collect()
    }
}
