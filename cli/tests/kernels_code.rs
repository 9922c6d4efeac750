//! Whether code changed: `kernels --compare` and `kernels --snapshot`, on pairs of real builds.
//!
//! `fixtures/binary/edits` has the sources, which say what each pair's edit is.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;

const EDITS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/binary/edits");
const FLAVOURS: [&str; 3] = ["", "-rdc", "-linked"];

/// What `kernels` prints on both streams, with only `tools` on its path.
fn run_with(tools: &Path, arguments: &[&str], status: i32) -> String {
    let mut command = assert_cmd::Command::new(env!("CARGO_BIN_EXE_launchtrace"));
    command.current_dir(EDITS).env_clear().env("PATH", tools);
    let done = command.arg("kernels").args(arguments).assert().code(status);
    let output = done.get_output();
    String::from_utf8([&output.stdout[..], &output.stderr].concat()).unwrap()
}

fn run(arguments: &[&str], status: i32) -> String {
    run_with(Path::new(""), arguments, status)
}

fn compare(old: &str, new: &str, more: &[&str], status: i32) -> Value {
    let arguments = [&["--compare", old, new, "--exit-code", "--json"], more].concat();
    serde_json::from_str(&run(&arguments, status)).unwrap()
}

fn compare_pair(name: &str, more: &[&str], status: i32) -> Value {
    let [old, new] = ["old", "new"].map(|side| format!("{name}-{side}.fatbin"));
    compare(&old, &new, more, status)
}

fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

fn names(list: &Value) -> Vec<&str> {
    let names = items(list)
        .iter()
        .map(|each| each["name"].as_str().unwrap());
    BTreeSet::from_iter(names).into_iter().collect()
}

fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    items(list)
        .iter()
        .find(|each| each["name"] == name)
        .unwrap()
}

fn write(directory: &TempDir, name: &str, contents: impl AsRef<[u8]>) -> String {
    let path = directory.path().join(name);
    fs::write(&path, contents).unwrap();
    path.display().to_string()
}

#[test]
fn every_edit_is_found_for_every_target() {
    for (flavour, targets) in FLAVOURS.into_iter().zip([4, 2, 1]) {
        let diff = compare_pair(&format!("changed{flavour}"), &[], 1);
        assert_eq!(
            (items(&diff["changed"]).len(), &diff["unchanged"]),
            (18, &json!(1))
        );
        for change in items(&diff["changed"]) {
            assert_ne!(change["name"], "untouched");
            assert_eq!(items(&change["targets"]).len(), targets, "{change}");
        }
        assert_eq!(names(&diff["changed_outside_kernels"]), ["version"]);
    }
}

#[test]
fn a_change_says_what_differs() {
    let diff = compare_pair("changed", &["--target", "sm_80"], 1);
    let cases = [
        ("off_by_one", "instructions", true),
        ("callee", "instructions", true),
        ("swapped", "parameter_offsets", true),
        ("scalar", "data", false),
        ("indexed_from_before", "data", false),
        ("address_taken", "data", false),
        ("other_global", "data", false),
        ("bounds", "attributes", false),
        ("wider", "attributes", false),
        ("more_shared", "resources", false),
    ];
    for (kernel, difference, code_differs) in cases {
        let change = named(&diff["changed"], kernel);
        assert_eq!(
            change["targets"][0]["differences"],
            json!([difference]),
            "{kernel}"
        );
        assert_eq!(change["code_differs"], code_differs, "{kernel}");
    }
}

#[test]
fn moved_variables_new_names_and_another_directory_change_nothing() {
    for name in ["moved", "moved-rdc"] {
        let diff = compare_pair(name, &[], 1);
        assert_eq!(names(&diff["added"]), ["added"]);
        assert_eq!(diff["unchanged"], 5, "{}", diff["changed"]);
        let renamed = &diff["changed"][0];
        assert_eq!(renamed["renamed_from"], "old_name(int*)");
        assert_eq!(
            (&renamed["code_differs"], &renamed["targets"]),
            (&json!(false), &json!([]))
        );
    }
    for flavour in FLAVOURS {
        let kernels = ["--kernel=*_name", "--kernel=counts", "--kernel=prints"];
        assert_eq!(
            compare_pair(&format!("moved{flavour}"), &kernels, 0)["verdict"],
            "pass"
        );
    }
}

#[test]
fn a_managed_or_realigned_variable_changes_the_kernels_that_use_it() {
    let directory = TempDir::new().unwrap();
    let changed = [
        "aligned_constant",
        "less_aligned",
        "managed",
        "more_aligned",
    ];
    for name in ["declared", "declared-rdc"] {
        let diff = compare_pair(name, &["--target=sm_90"], 1);
        assert_eq!(names(&diff["changed"]), changed, "{name}");
        for change in items(&diff["changed"]) {
            assert_eq!(change["targets"][0]["differences"], json!(["data"]));
        }
        assert_eq!(names(&diff["changed_outside_kernels"]), ["flag", "scratch"]);

        let [old, new] = ["old", "new"].map(|side| format!("{name}-{side}.fatbin"));
        let snapshot = write(&directory, "code.snap", "");
        let rest = ["--snapshot", &snapshot, "--target=sm_90", "--json"];
        run(&[&[&old, "--update"], &rest[..]].concat(), 0);
        run(&[&[&*old], &rest[..]].concat(), 0);
        let broken: Value = serde_json::from_str(&run(&[&[&*new], &rest[..]].concat(), 1)).unwrap();
        assert_eq!(names(&broken["differences"]), changed, "{name}");
    }
}

#[test]
fn the_labels_of_lineinfo_change_nothing() {
    let directory = TempDir::new().unwrap();
    let labelled = fs::read_to_string(format!("{EDITS}/labelled.ptx")).unwrap();
    let plain = write(&directory, "a.ptx", labelled.replace("$L__func_end0:", ""));
    assert_eq!(compare(&plain, "labelled.ptx", &[], 0)["unchanged"], 1);
}

#[test]
fn a_call_is_followed_into_another_object() {
    let diff = compare("calls-old.a", "calls-new.a", &[], 1);
    assert_eq!(names(&diff["changed"]), ["calls"]);
    assert_eq!(names(&diff["changed_outside_kernels"]), ["for_users(int)"]);
}

/// Synthetic: an archive of PTX modules that each define `mark` to store a number.
fn marks(directory: &TempDir, name: &str, numbers: &[u8]) -> String {
    let mut archive = "!<arch>\n".to_owned();
    for (member, number) in numbers.iter().enumerate() {
        let ptx = format!(".version 8.0\n.target sm_80\n.entry mark() {{ st.u32 [0], {number}; }}");
        let fields = format!(
            "{:16}{:12}{:6}{:6}{:8}",
            format!("{member}.ptx/"),
            "0",
            "0",
            "0",
            "644"
        );
        archive += &format!("{fields}{:<10}`\n{ptx:100}", 100);
    }
    write(directory, name, archive)
}

#[test]
fn each_copy_of_a_kernel_counts() {
    let directory = TempDir::new().unwrap();
    let cases: [(&[u8], &[u8], i32); 6] = [
        (&[1, 1], &[1, 2], 1),
        (&[1, 2], &[2, 1], 1),
        (&[1, 2, 1], &[1, 2, 2], 1),
        (&[1, 2], &[1, 2, 2], 1),
        (&[1, 2], &[1, 2], 0),
        (&[1], &[1, 1], 0),
    ];
    let snapshot = write(&directory, "marks.snap", "");
    for (old, new, status) in cases {
        let (old, new) = (
            marks(&directory, "old.a", old),
            marks(&directory, "new.a", new),
        );
        compare(&old, &new, &[], status);
        run(&[&old, "--snapshot", &snapshot, "--update"], 0);
        run(&[&new, "--snapshot", &snapshot], status);
    }
}

/// Synthetic: `plain.fatbin` followed by the fatbin `unread`, with the bits `flip` of a byte flipped.
fn with_unread(directory: &TempDir, unread: &str, flip: u8) -> String {
    let [plain, mut unread] =
        ["plain.fatbin", unread].map(|name| fs::read(format!("{EDITS}/../{name}")).unwrap());
    let near_the_end = unread.len() - 32;
    unread[near_the_end] ^= flip;
    write(
        directory,
        &format!("{flip}.fatbin"),
        [plain, unread].concat(),
    )
}

#[test]
fn an_unread_image_is_unchanged_only_if_its_bytes_are() {
    let directory = TempDir::new().unwrap();
    let snapshot = write(&directory, "code.snap", "");
    for (name, kind) in [("lto.fatbin", "LTO IR"), ("tile.fatbin", "Tile IR")] {
        let alone = format!("../{name}");
        assert_eq!(compare(&alone, &alone, &[], 0)["verdict"], "pass");
        let [old, new] = [0, 1].map(|flip| with_unread(&directory, name, flip));
        assert_eq!(compare(&old, &old, &[], 0)["verdict"], "pass");
        assert!(!run(&["--compare", &old, &old], 0).contains("not compared"));
        compare(&old, &old, &["--kernel=misspelt"], 2);

        let message = |path| format!("1 image of {path} cannot be read: {kind}");
        let errors = |old, new| compare(old, new, &["--kernel=mark"], 2)["errors"].clone();
        assert_eq!(errors(&old, &new), json!([message(&old), message(&new)]));
        assert_eq!(errors("../plain.fatbin", &new), json!([message(&new)]));
        let update = run(&[&old, "--snapshot", &snapshot, "--update"], 2);
        assert!(update.contains(kind), "{update}");
        assert_eq!(fs::read(&snapshot).unwrap(), b"");
    }
}

#[test]
fn an_unread_image_has_a_target() {
    let directory = TempDir::new().unwrap();
    let snapshot = write(&directory, "code.snap", "");
    for (name, target) in [("lto.fatbin", "lto_90"), ("tile.fatbin", "tile_100")] {
        let [old, new] = [0, 1].map(|flip| with_unread(&directory, name, flip));
        compare(&old, &new, &["--target=sm_*"], 0);
        compare(&old, &new, &["--target=sm_*", "--target", target], 2);
        run(
            &[&old, "--target=sm_*", "--snapshot", &snapshot, "--update"],
            0,
        );
    }
}

#[test]
fn no_kernels_do_not_pass() {
    let directory = TempDir::new().unwrap();
    let snapshot = write(&directory, "code.snap", "");
    for (path, glob) in [("/bin/sh", "*"), ("../zstd.so", "misspelt")] {
        assert_eq!(
            compare(path, path, &["--kernel", glob], 2)["verdict"],
            "cannot_judge"
        );
        let plain = run(&["--compare", path, path, "--kernel", glob], 0);
        let update = run(
            &[path, "--kernel", glob, "--snapshot", &snapshot, "--update"],
            2,
        );
        let message = "there are no kernels";
        assert!(
            plain.contains(message) && update.contains(message),
            "{plain}{update}"
        );
        assert_eq!(fs::read(&snapshot).unwrap(), b"");
    }
    compare("../rdc.so", "../rdc.so", &[], 0);
}

const SOME_EDITS: [&str; 6] = [
    "--compare",
    "changed-old.fatbin",
    "changed-new.fatbin",
    "--kernel=direction",
    "--kernel=scalar",
    "--kernel=version",
];

#[test]
fn without_a_disassembler_it_says_what_it_cannot_tell() {
    insta::assert_snapshot!("no_disassembler", run(&SOME_EDITS, 0));
}

#[test]
fn ptx_is_shown_without_any_tool() {
    let arguments = [
        &SOME_EDITS[..],
        &["--target=compute_*", "--format=markdown"],
    ]
    .concat();
    insta::assert_snapshot!("ptx_markdown", run(&arguments, 0));
}

#[test]
fn a_broken_disassembler_leaves_the_verdict() {
    let tools = TempDir::new().unwrap();
    let tool = write(&tools, "nvdisasm", "#!/bin/sh\necho too old >&2\nexit 1\n");
    fs::set_permissions(tool, fs::Permissions::from_mode(0o755)).unwrap();
    let report = run_with(
        tools.path(),
        &[&SOME_EDITS[..], &["--exit-code"]].concat(),
        1,
    );
    assert!(
        report.contains("cannot be shown") && report.contains("too old"),
        "{report}"
    );
}

#[test]
fn a_snapshot_is_written_kept_and_broken() {
    let directory = TempDir::new().unwrap();
    let path = directory.path().join("new/code.snap").display().to_string();
    let check = |binary, more: &[&str], status| {
        run(&[&[binary, "--snapshot", &path], more].concat(), status)
    };
    let missing = check("changed-old.fatbin", &[], 2);
    assert!(
        missing.contains("no snapshot") && missing.contains("kernels --update"),
        "{missing}"
    );
    assert!(!Path::new(&path).exists());

    check("changed-old.fatbin", &["--update"], 0);
    assert!(check("changed-old.fatbin", &[], 0).contains("· pass · 76 lines"));
    let written = fs::read_to_string(&path).unwrap();
    let broken: Value = serde_json::from_str(&check("changed-new.fatbin", &["--json"], 1)).unwrap();
    assert_eq!(items(&broken["differences"]).len(), 76);
    assert!(!names(&broken["differences"]).contains(&"untouched"));
    assert_eq!(fs::read_to_string(&path).unwrap(), written);

    let saved_on_windows = format!("\u{feff}{}# mine\r\n", written.replace('\n', "\r\n"));
    fs::write(&path, &saved_on_windows).unwrap();
    check("changed-old.fatbin", &["--update"], 0);
    assert_eq!(fs::read_to_string(&path).unwrap(), saved_on_windows);

    assert!(check("changed-new.fatbin", &["--update"], 0).contains("changed: sm_90 bounds"));
    check("changed-new.fatbin", &[], 0);
}

#[test]
fn a_snapshot_is_free_of_addresses_and_directories() {
    let directory = TempDir::new().unwrap();
    let path = write(&directory, "code.snap", "");
    let rest = [
        "--snapshot",
        &path,
        "--kernel=counts",
        "--kernel=prints",
        "--kernel=reads_*",
    ];
    for flavour in ["", "-rdc"] {
        let [old, new] = ["old", "new"].map(|side| format!("moved{flavour}-{side}.fatbin"));
        run(&[&[&old, "--update"], &rest[..]].concat(), 0);
        run(&[&[&*new], &rest[..]].concat(), 0);
    }
}

#[test]
fn format_1_passes_with_labels_and_managed_variables_until_an_update_replaces_it() {
    let directory = TempDir::new().unwrap();
    let stored = fs::read_to_string(format!("{EDITS}/declared-v1.snapshot")).unwrap();
    let path = write(&directory, "code.snap", &stored);
    let check = |ptx, more: &[&str], status| {
        let arguments = [ptx, "declared-new.fatbin", "--snapshot", &path, "--json"];
        serde_json::from_str::<Value>(&run(&[&arguments, more].concat(), status)).unwrap()
    };
    check("labelled.ptx", &[], 0);
    let labelled = fs::read_to_string(format!("{EDITS}/labelled.ptx")).unwrap();
    let edited = write(&directory, "a.ptx", labelled.replacen("ret;", "trap;", 1));
    assert_eq!(
        names(&check(&edited, &[], 1)["differences"]),
        ["calls_helper"]
    );

    let updated = check("labelled.ptx", &["--update"], 0);
    assert_eq!(updated["updated"]["changed"], json!([]));
    let written = fs::read_to_string(&path).unwrap();
    assert!(written.starts_with("launchtrace kernels 2\n"), "{written}");
    check("labelled.ptx", &[], 0);
}

#[test]
fn a_bad_snapshot_is_named_and_another_file_is_never_replaced() {
    let directory = TempDir::new().unwrap();
    let line = "sm_90 00ff 1 2 kernel\n";
    let cases = [
        (
            "launchtrace kernels 1\nsm_90 oops\n".to_owned(),
            ":2: expected a target",
            0,
        ),
        (
            format!("launchtrace kernels 1\n{line}{line}"),
            ":3: this kernel and target",
            0,
        ),
        ("launchtrace kernels 9\n".to_owned(), "has format 9", 2),
        ("launchtrace snapshot 1\n".to_owned(), "another command", 2),
        ("int main() {}\n".to_owned(), "not a snapshot", 2),
    ];
    for (text, message, update_status) in cases {
        let path = write(&directory, "code.snap", &text);
        let error = run(&["../zstd.so", "--snapshot", &path], 2);
        assert!(error.contains(message), "{error}");
        run(
            &["../zstd.so", "--snapshot", &path, "--update"],
            update_status,
        );
        assert_eq!(
            fs::read_to_string(&path).unwrap() == text,
            update_status == 2
        );
    }
}

#[test]
fn a_replacement_is_set_against_the_kernel_that_it_replaces() {
    let directory = tempfile::tempdir().unwrap();
    let paths = [32, 64].map(|size| {
        let entry =
            format!(".visible .entry _Z4fillILi{size}EEvv() .maxntid {size}, 1, 1 {{ nanosleep.u32 {size}; ret; }}");
        let path = directory.path().join(format!("{size}.ptx"));
        let other =
            format!(".visible .entry _Z4fillILi{size}0EEvv() {{ nanosleep.u32 {size}0; ret; }}");
        std::fs::write(
            &path,
            format!(".version 8.0\n.target sm_90\n.address_size 64\n{entry}\n{other}\n"),
        )
        .unwrap();
        path
    });
    let mut command = assert_cmd::Command::new(env!("CARGO_BIN_EXE_launchtrace"));
    let done = command
        .args(["kernels", "--compare"])
        .args(paths)
        .output()
        .unwrap();
    let text = String::from_utf8(done.stdout).unwrap();
    for part in [
        "2 added · 2 removed",
        "argument 1 is 64, not 32",
        "launch bounds",
    ] {
        assert!(text.contains(part), "{text}");
    }
}
