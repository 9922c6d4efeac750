//! `launchtrace kernels`, from the command line.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use assert_cmd::assert::Assert;
use launchtrace_analysis::code::modules::Modules;
use launchtrace_analysis::gate::Doubt;
use launchtrace_files::same_file::describe;
use launchtrace_model::Module;
use serde_json::{Value, json};
use tempfile::TempDir;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/binary");
const SORTS: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../samples/traces/sorts.ltrace"
);
const INCOMPLETE: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../tests/traces/device_kernels-direct.ltrace"
);

fn launchtrace(arguments: &[&str]) -> Assert {
    let mut command = assert_cmd::Command::new(env!("CARGO_BIN_EXE_launchtrace"));
    command
        .current_dir(FIXTURES)
        .env_clear()
        .env("NO_COLOR", "1");
    command.args(arguments).assert()
}

fn kernels(arguments: &[&str], status: i32) -> String {
    let done = launchtrace(&[&["kernels"], arguments].concat()).code(status);
    let output = done.get_output();
    let text = if status == 2 {
        &output.stderr
    } else {
        &output.stdout
    };
    String::from_utf8(text.clone()).unwrap()
}

fn report(arguments: &[&str]) -> Value {
    serde_json::from_str(&kernels(&[arguments, &["--json"]].concat(), 0)).unwrap()
}

fn write(directory: &TempDir, name: &str, contents: impl AsRef<[u8]>) -> String {
    let path = directory.path().join(name);
    fs::write(&path, contents).unwrap();
    path.display().to_string()
}

#[test]
fn reports_as_text_and_markdown() {
    insta::assert_snapshot!("text", kernels(&["zstd.so"], 0));
    insta::assert_snapshot!(
        "markdown",
        kernels(&["rdc.a", "lto.fatbin", "--format=markdown"], 0)
    );
    insta::assert_snapshot!(
        "compare",
        kernels(&["--compare", "plain.fatbin", "rdc.so"], 0)
    );
}

#[test]
fn json_lists_each_entry() {
    let report = report(&["lz4-cuda12.fatbin", "--kernel", "look*"]);
    assert_eq!(report["schema"], 1);
    let [kernel] = report["kernels"].as_array().unwrap().as_slice() else {
        panic!("one kernel: {report}");
    };
    assert_eq!(
        (&kernel["name"], &kernel["launches"]),
        (&json!("lookup"), &Value::Null)
    );
    let fields = ["symbol", "target", "kind", "registers"];
    let entries = kernel["entries"].as_array().unwrap().iter();
    let entries: Vec<_> = entries
        .map(|entry| fields.map(|field| &entry[field]))
        .collect();
    let expected = json!([
        ["lookup", "sm_60", "sass", 22],
        ["lookup", "sm_90a", "sass", 23],
        ["lookup", "sm_90a", "ptx", null],
    ]);
    assert_eq!(json!(entries), expected);
}

#[test]
fn json_compares_registers() {
    let diff = report(&["--compare", "plain.fatbin", "rdc.a", "--kernel", "lookup"]);
    let sass = &diff["changed"][0]["targets"][0];
    assert_eq!(
        json!([sass["old"]["registers"], sass["new"]["registers"]]),
        json!([23, 26])
    );
}

#[test]
fn a_file_named_twice_has_no_duplicates() {
    assert_eq!(
        report(&["plain.fatbin", "./plain.fatbin"])["totals"]["entries"],
        8
    );
}

#[test]
fn a_file_without_device_code_says_so() {
    assert!(kernels(&["/bin/sh"], 0).ends_with("· no device code\n"));
}

#[test]
fn bad_input_is_named() {
    let cases: [(&[&str], &str); 7] = [
        (&["absent"], "cannot read absent: No such file"),
        (&["first.cu"], "not a 64-bit ELF file"),
        (&["."], "not a regular file"),
        (&[SORTS], "give it as --trace"),
        (&["--compare", "zstd.so"], "needs two binaries"),
        (&["zstd.so", "--only", "scale"], "--kernel chooses kernels"),
        (&["zstd.so", "--rules", "first.cu"], "first.cu:"),
    ];
    for (arguments, message) in cases {
        let error = kernels(arguments, 2);
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn a_hostile_symbol_stays_text() {
    let directory = TempDir::new().unwrap();
    let mut fatbin = fs::read(Path::new(FIXTURES).join("plain.fatbin")).unwrap();
    while let Some(at) = fatbin.windows(8).position(|text| text == b"\0lookup\0") {
        fatbin[at + 1..][..6].copy_from_slice(b"\x1b[2J|`");
    }
    let path = write(&directory, "hostile", fatbin);
    assert!(kernels(&[&path], 0).contains("\\u{1b}[2J|`"));
    assert!(kernels(&[&path, "--format=markdown"], 0).contains("| `` \\u{1b}[2J\\|` `` |"));
}

#[test]
fn a_broken_budget_exits_1() {
    let directory = TempDir::new().unwrap();
    let rules = "[[call]]\nname = 'sort'\n[[binary]]\npath = '*.so'\nduplicates = 0\n";
    let rules = write(&directory, "rules.toml", rules);
    assert!(kernels(&["rdc.so", "--rules", &rules], 0).ends_with("1 budget kept\n"));
    let failed = kernels(&["zstd.so", "--rules", &rules], 1);
    assert!(failed.ends_with("failed: zstd.so: duplicates is 3, expected 0\n"));
}

/// Synthetic PTX with an empty kernel for each merge sort kernel in the recording, and one more.
fn merge_sort_ptx(directory: &TempDir) -> String {
    let shown = launchtrace(&["show", "--json", SORTS]).success();
    let shown: Value = serde_json::from_slice(&shown.get_output().stdout).unwrap();
    let calls = shown["calls"].as_array().unwrap().iter();
    let steps = calls.flat_map(|call| call["steps"].as_array().unwrap());
    let symbols = steps.filter_map(|step| step["symbol"].as_str());
    let mut symbols: std::collections::BTreeSet<_> = symbols.collect();
    symbols.retain(|symbol| symbol.contains("MergeSort"));
    let mut ptx = ".version 8.0\n.target sm_80\n.entry unused() {}\n".to_owned();
    for symbol in symbols {
        writeln!(ptx, ".entry {symbol}() {{}}").unwrap();
    }
    write(directory, "merge.ptx", ptx)
}

#[test]
fn a_trace_gives_each_kernel_its_launches_and_calls() {
    let directory = TempDir::new().unwrap();
    let ptx = merge_sort_ptx(&directory);
    let report = report(&[&ptx, "--trace", SORTS, "--trace", SORTS]);
    let kernel = |name: &str| {
        let mut kernels = report["kernels"].as_array().unwrap().iter();
        kernels.find(|kernel| kernel["name"] == name).unwrap()
    };
    // Each recording sorts once directly and replays that three times, with eight merge passes.
    let calls = json!([{"name": "cub::DeviceMergeSort", "launches": 64}]);
    assert_eq!(kernel("DeviceMergeSortMergeKernel")["calls"], calls);
    assert_eq!(kernel("DeviceMergeSortBlockSortKernel")["launches"], 8);
    assert_eq!(kernel("unused")["launches"], 0);
    assert_eq!(
        report["usage"]["never_launched"],
        json!({"kernels": 1, "code_bytes": 11})
    );
    assert_eq!(report["usage"]["not_found"].as_array().unwrap().len(), 6);

    let text = kernels(&[&ptx, "--trace", SORTS, "--skip", "*RadixSort"], 0);
    insta::assert_snapshot!("traced", text.replace(&ptx, "merge.ptx"));
}

#[test]
fn an_incomplete_trace_is_doubted() {
    assert!(kernels(&["zstd.so", "--trace", INCOMPLETE], 0).contains("not complete"));
}

fn copy_of(fixture: &str, directory: &TempDir, name: &str) -> PathBuf {
    write(
        directory,
        name,
        fs::read(Path::new(FIXTURES).join(fixture)).unwrap(),
    )
    .into()
}

#[test]
fn loaded_binaries_are_found_and_watched_for_changes() {
    let directory = TempDir::new().unwrap();
    let [library, driver, gone] =
        ["lib.so", "libcuda.so.1", "gone.so"].map(|name| copy_of("zstd.so", &directory, name));
    let mut modules = Modules::default();
    for path in [&library, &driver, &gone, Path::new("/bin/sh")] {
        modules.insert(&describe(path).unwrap());
    }
    let gone = gone.canonicalize().unwrap();
    fs::remove_file(&gone).unwrap();
    let (binaries, doubts) = modules.read(|_| true);
    assert!(matches!(&binaries[..], [only] if only.path.ends_with("lib.so")));
    assert_eq!(doubts, [Doubt::BinariesMissing(vec![gone])]);

    assert_eq!(modules.doubt(&library), None);
    assert_eq!(
        modules.doubt(&copy_of("zstd.so", &directory, "copy.so")),
        None
    );
    let doubt = |name| modules.doubt(&copy_of("rdc.so", &directory, name)).unwrap();
    assert_eq!(doubt("lib.so"), Doubt::BinaryChanged(library));
    assert!(matches!(doubt("other.so"), Doubt::BinaryNotLoaded(_)));
}

#[test]
fn another_machine_s_system_libraries_raise_no_doubt() {
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let paths = maps.split_whitespace().map(Path::new);
    let mut loaded = paths.filter(|path| path.starts_with("/usr/lib") || path.starts_with("/lib"));
    let here = describe(loaded.next().unwrap()).unwrap();
    let elsewhere = |path: &Path| Module {
        path: path.to_owned(),
        build_id: vec![1],
        ..here.clone()
    };
    let directory = TempDir::new().unwrap();
    let rebuilt = PathBuf::from(write(&directory, "libm.so", fs::read(&here.path).unwrap()));
    let mut modules = Modules::default();
    for path in [
        &here.path,
        &here.path.with_file_name("libstdc++.so.6.0.999"),
        &here.path.with_file_name("libnccl.so.2.999"),
        &rebuilt.canonicalize().unwrap(),
    ] {
        modules.insert(&elsewhere(path));
    }
    let (binaries, doubts) = modules.read(|_| true);
    assert!(binaries.is_empty());
    let changed = Doubt::BinaryChanged(rebuilt.canonicalize().unwrap());
    let missing = Doubt::BinariesMissing(vec![here.path.with_file_name("libnccl.so.2.999")]);
    assert_eq!(doubts, [changed, missing]);
}

#[test]
fn a_program_that_is_not_here_is_named_and_nothing_else() {
    let error = kernels(&["--trace", INCOMPLETE], 2);
    let advice = "/device_kernels is not here; name the binary";
    assert!(error.contains(advice), "{error}");
    assert_eq!(error.lines().count(), 1, "{error}");
}

#[test]
fn identical_code_is_grouped_and_has_a_budget() {
    let report = report(&["identical.fatbin"]);
    let waste = json!({"entries": 1, "wasted_bytes": 384});
    assert_eq!(report["totals"]["identical"], waste);
    assert_eq!(report["identical"][0]["arguments"], json!(["float", "int"]));
    insta::assert_snapshot!("identical", kernels(&["identical.fatbin"], 0));

    let directory = TempDir::new().unwrap();
    let rules = write(
        &directory,
        "rules.toml",
        "[[binary]]\npath = '*'\nidentical = 0\n",
    );
    let judge = |binary, status| kernels(&[binary, "--rules", &rules], status);
    assert!(judge("identical.fatbin", 1).ends_with("identical is 1, expected 0\n"));
    // Copies of one kernel are duplicates, and PTX says nothing of machine code.
    judge("zstd.so", 0);
    judge("second.ptx", 1);
    for unread in ["tile.fatbin", "lto.fatbin"] {
        assert!(judge(unread, 1).contains("cannot be read"));
    }
}

#[test]
fn each_binary_has_a_row() {
    let binaries = [
        "zstd.so",
        "identical.fatbin",
        "lz4-cuda12.fatbin",
        "tile.fatbin",
        "/bin/sh",
    ];
    let arguments = [&["--each"], &binaries[..]].concat();
    insta::assert_snapshot!("each", kernels(&arguments, 0));
    let row = &report(&arguments)["binaries"][1];
    assert_eq!(row["totals"]["sass_bytes"], 4 * 384);
    let ptxas = json!({"tool": "ptxas", "version": "13.0.88", "flags": "-O 2 -arch sm_90 -m 64"});
    assert_eq!(row["compilers"][1], ptxas);
}

#[test]
fn budgets_hold_or_say_what_broke() {
    #[rustfmt::skip]
    let cases: [(&str, &[&str]); 8] = [
        ("path = 'zstd.so'\nkernels = 5\nfamily = [{ name = 'scale', specialisations = 3 }]", &[]),
        ("path = 'binary/*.so'\ntarget = 'sm_90'\nduplicates = 1\nduplicate_bytes = 512", &[]),
        ("path = '*'\nduplicates = 0", &["zstd.so: duplicates is 3, expected 0"]),
        ("path = '*'\nfamily = [{ name = '*', specialisations = { max = 2 } }]", &["zstd.so › scale: specialisations is 3, expected at most 2"]),
        ("path = '*'\ntarget = 'sm_80'\nfamily = [{ name = 'lookup', code_bytes = { max = 100 } }]", &["zstd.so › lookup: code_bytes is 896, expected at most 100"]),
        ("path = 'std.so'", &["std.so: no binary has this path"]),
        ("path = '*'\ntarget = 'sm_75'\nduplicates = 0", &["zstd.so: no kernels for the budget to count"]),
        ("path = '*'\nfamily = [{ name = 'scal' }]", &["zstd.so › scal: no kernel has this name"]),
    ];
    let directory = TempDir::new().unwrap();
    let path = directory.path().join("rules.toml");
    let arguments = ["../binary/zstd.so", "--rules", path.to_str().unwrap()];
    for (rules, expected) in cases {
        fs::write(&path, format!("[[binary]]\n{rules}")).unwrap();
        let text = kernels(&arguments, i32::from(!expected.is_empty()));
        assert!(expected.iter().all(|line| text.contains(line)), "{text}");
    }
    fs::write(&path, "[[binary]]\npath = '*'\nduplicate = 0").unwrap();
    assert!(kernels(&arguments, 2).contains("`duplicate`"));
}
