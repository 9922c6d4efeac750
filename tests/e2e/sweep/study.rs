//! What makes a sweep's report a study: its baseline, its idle work, its untraced runs and its builds.

use serde_json::json;

use super::{each, report, sandbox, sweep};
use crate::sandbox::{assert_has, built};

#[test]
fn like_is_set_against_like() {
    let (sandbox, script) = (sandbox(), built("script"));
    let program = format!("{script} 'grid {{n}} range sort [ launch {{kernel}} ]'");
    let words = format!("-p n=1,2 -p kernel=alpha,bravo --runs 1 -o out -- {program}");
    assert_has(
        &sweep(&sandbox, &words).exits(0).stdout,
        "kernel=alpha with the same n",
    );
}

#[test]
fn a_stage_shows_its_excess_and_a_steady_one_is_folded() {
    let (sandbox, script) = (sandbox(), built("script"));
    let program = format!(
        "{script} 'repeat 6 [ range sort [ grid 1 launch alpha grid {{n}} launch bravo ] ]'"
    );
    let text = sweep(
        &sandbox,
        &format!("-p n=30,10 --counters --runs 1 -o out -- {program}"),
    )
    .exits(0)
    .stdout;
    assert_has(&text, "Steady: alpha 1.0 µs");
    let excess = each(
        &report(&sandbox, ""),
        "/direct/stages/1/counters/excess_instructions",
    );
    assert_eq!(excess, json!([0.5, 0.0]));
}

#[test]
fn untraced_runs_give_the_programs_own_figures() {
    let sandbox = sandbox();
    let program =
        r#"sh -c 'echo "traced: ${CUDA_INJECTION64_PATH:+yes}."; exec $SCRIPT "launch {k}"'"#;
    let extract = "--extract 'traced: (?<traced>.*)'";
    let text = sweep(
        &sandbox,
        &format!("-p k=alpha --untraced --runs 2 {extract} -o out -- {program}"),
    )
    .exits(0)
    .stdout;
    assert_has(&text, "From the program's output, untraced");
    let configuration = &report(&sandbox, extract)["configurations"][0];
    assert_eq!(configuration["extracted"], json!([{"traced": "yes."}]));
    assert_eq!(
        configuration["extracted_untraced"],
        json!([{"traced": "."}])
    );
}

#[test]
fn each_build_command_is_timed_and_a_failure_ends_the_build() {
    let sandbox = sandbox();
    let builds = "--build 'test {n} = 1' --build 'cp $FIXTURES/plain.fatbin {n}.fatbin'";
    assert_has(
        &sweep(&sandbox, &format!("-p n=1,2 {builds} -o out"))
            .exits(1)
            .stdout,
        "wall 2",
    );
    let build = &report(&sandbox, "")["builds"][0];
    let wall = |cost: &serde_json::Value| cost["wall_ns"].as_u64().unwrap();
    assert_eq!(
        wall(&build["costs"][0]) + wall(&build["costs"][1]),
        wall(&build["cost"])
    );
    assert!(!sandbox.path("2.fatbin").exists());
}

#[test]
fn an_added_specialisation_is_set_beside_its_sibling() {
    let sandbox = sandbox();
    let ptx = |sizes: &[u32]| {
        let entry = |size| format!(".visible .entry _Z4fillILi{size}EEvv() {{ ret; }}\n");
        format!(
            ".version 8.0\n.target sm_90\n.address_size 64\n{}",
            String::from_iter(sizes.iter().map(entry))
        )
    };
    std::fs::write(sandbox.path("old.ptx"), ptx(&[32])).unwrap();
    std::fs::write(sandbox.path("new.ptx"), ptx(&[32, 64])).unwrap();
    sweep(&sandbox, "-p side=old,new --binary {side}.ptx -o out").exits(0);
    let added = &report(&sandbox, "")["builds"][1]["added"][0];
    assert_eq!(
        json!([
            added["name"],
            added["sibling"],
            added["set_apart_by"],
            added["targets"]
        ]),
        json!([
            "fill<64>",
            "fill<32>",
            "argument 1 is 64, not 32",
            ["compute_90"]
        ])
    );
}
