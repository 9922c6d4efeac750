//! `docs/cub-vs-lrb.md` is what its own commands print, from the sweeps recorded on an H200.

use std::fs;

use assert_cmd::Command;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

#[test]
fn the_study_is_the_output_of_its_commands() {
    let directory = tempfile::tempdir().unwrap();
    let mut unpack = Command::new("tar");
    unpack.args(["xf", &format!("{ROOT}/samples/traces/study.tar.gz")]);
    unpack.current_dir(&directory).assert().success();

    let page = fs::read_to_string(format!("{ROOT}/docs/cub-vs-lrb.md")).unwrap();
    let reports = Vec::from_iter(page.lines().filter(|it| it.ends_with("--format markdown")));
    assert_eq!(reports.len(), 2);
    for line in reports {
        let mut command = Command::new(env!("CARGO_BIN_EXE_launchtrace"));
        command.args(&shlex::split(line).unwrap()[1..]);
        let done = command.current_dir(&directory).assert().success();
        let report = String::from_utf8_lossy(&done.get_output().stdout);
        assert!(page.contains(&*report), "{line} now prints:\n{report}");
    }
}
