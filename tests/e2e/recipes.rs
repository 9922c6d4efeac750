//! The recipes of `docs/ci.md`, run as they are written there.

use std::fs;
use std::path::Path;

use crate::sandbox::{LAUNCHTRACE, ROOT, Sandbox, assert_has, built, cupti};

/// The lines of the page from `first` up to `end`.
fn recipe(first: &str, end: &str) -> String {
    let page = fs::read_to_string(format!("{ROOT}/docs/ci.md")).unwrap();
    let from = &page[page.find(first).unwrap()..];
    from[..from.find(end).unwrap()].to_owned()
}

fn sandbox() -> Sandbox {
    let installed = Path::new(LAUNCHTRACE).parent().unwrap().display();
    Sandbox::new()
        .env("PATH", format!(".:{installed}:/usr/bin:/bin"))
        .env("LAUNCHTRACE_CUPTI", cupti())
        .env("SCRIPT", built("script"))
}

#[test]
fn a_ci_job_publishes_its_summary_and_junit_though_it_fails() {
    let sandbox = sandbox().env("GITHUB_STEP_SUMMARY", "summary");
    let prepare = r#"mkdir tests; echo 'exec $SCRIPT "range sort [ $STEPS ]"' >ctest; chmod +x ctest
        STEPS='launch alpha' launchtrace check --snapshot tests/launches.snap --update -- sh ctest"#;
    sandbox.run(&["sh", "-ec", prepare]).exits(0);
    fs::write(
        sandbox.path("ctest"),
        "#!/bin/sh\nexec $SCRIPT 'range sort [ launch bravo ]'\n",
    )
    .unwrap();
    let job = recipe("status=0", "- uses:");
    sandbox.run(&["bash", "-ec", &job]).exits(1);
    let read = |name| fs::read_to_string(sandbox.path(name)).unwrap();
    assert_has(&read("summary"), "bravo");
    assert_has(&read("launches.xml"), "<failure");
    assert!(sandbox.path("launches.ltrace").exists());
}

#[test]
fn bisect_skips_what_cannot_be_judged() {
    let history = r#"git init -q project; cd project
        git config user.name test; git config user.email test@example.org
        printf 'sort_test:\n\tcp source $@; chmod +x $@\n' >Makefile
        commit() { printf '#!/bin/sh\nexec $SCRIPT "%s"\n' "$2" >source; git add Makefile source; git commit -q --allow-empty -m "$1"; }
        good='range sort [ launch alpha ]'; bad='range sort [ launch alpha launch bravo ]'
        commit first "$good"; git tag good; make -B
        launchtrace check --snapshot ../sort.snap --update -- ./sort_test
        commit fails "$good exit 1"; commit crashes "$good raise 11"; commit idle "exit 0"
        commit last-good "$good"; commit culprit "$bad"; commit later "$bad"
        git bisect start HEAD good
    "#;
    let script = history.to_owned() + &recipe("git bisect run", "```") + "git bisect log";
    let done = sandbox().run(&["sh", "-ec", &script]).exits(0);
    let found = done.stdout.lines().last().unwrap();
    assert!(
        found.starts_with("# first bad commit") && found.ends_with("culprit"),
        "{found}"
    );
    assert_has(&done.stdout, "# skip:");
}
