//! Forks, children, ranks, threads, contexts and devices.

use crate::sandbox::{Sandbox, script};
use crate::trace::{distinct, list};

#[test]
fn a_fork_before_cuda_gives_each_process_its_own_journal() {
    let call = "cccl cub::Sort [ launch alpha ]";
    // The name is registered before the fork, and both journals need it.
    let trace = script(&format!(
        "cccl cub::Sort [ ] fork [ {call} {call} ] fork [ {call} ] {call}"
    ));
    trace
        .is_exact(4)
        .has_calls(&["cub::Sort x4: alpha", "cub::Sort x1: "]);
    assert_eq!(distinct(trace.processes(), "pid").len(), 3);
}

#[test]
fn a_fork_after_cuda_doubles_nothing_and_its_exit_flushes_nothing() {
    let trace =
        script("range work [ launch alpha fork [ range child [ ] threads 2 [ ] ] launch bravo ]");
    trace.is_exact(2).has_calls(&["work x1: alpha bravo"]);
    assert_eq!(trace.processes().len(), 1);
}

#[test]
fn forks_while_another_thread_launches_do_not_hang() {
    let text = "init forever [ cccl other [ launch bravo ] ] repeat 50 [ fork [ cccl child [ ] ] range work [ launch alpha ] ]";
    let trace = Sandbox::new().flags("--timing none").script(text);
    assert_eq!(trace.is_complete(true).call("work")["count"], 50);
}

#[test]
fn a_forked_child_that_execs_is_traced() {
    let words = [
        &crate::sandbox::built("script"),
        "range parent [ launch alpha fork [ exec $1 ] ]",
        "range child [ launch bravo ]",
    ];
    Sandbox::new()
        .trace(&words)
        .is_exact(2)
        .has_calls(&["parent x1: alpha", "child x1: bravo"]);
}

#[test]
fn grandchildren_are_traced_in_whatever_directory() {
    let command = r#"mkdir other; cd other; sh -c '"$0" "range work [ launch alpha ] chdir / launch bravo"; :' "$0"; :"#;
    Sandbox::new().shell(command).is_exact(2);
}

#[test]
fn many_processes_at_once_fold_into_one_call() {
    let trace = Sandbox::new().shell(
        r#"for _ in $(seq 20); do "$0" 'repeat 9 [ range work [ launch alpha ] ]' & done; wait"#,
    );
    trace.is_exact(180).has_calls(&["work x180: alpha"]);
    assert_eq!(trace.processes().len(), 20);
}

#[test]
fn a_wide_call_keeps_the_steps_of_all_its_processes_on_any_number_of_cores() {
    // With the last instance, the other cores are given the call's steps to add up.
    let call = "range r [ repeat 64 [ launch alpha ] ]";
    for instances in [
        format!(r#""$0" 'repeat 4607 [ {call} ]'; "$0" '{call}'"#),
        format!(r#""$0" 'repeat 4608 [ {call} ]'"#),
    ] {
        for cores in ["1", "4"] {
            let sandbox = Sandbox::new().env("RAYON_NUM_THREADS", cores);
            let by_kernel = sandbox.shell(&instances).show(&["--by-kernel"]);
            assert_eq!(by_kernel.matches("294,912").count(), 2, "{by_kernel}");
        }
    }
}

#[test]
fn ranks_are_labelled_by_the_innermost_launcher() {
    let ranks = [
        "OMPI_COMM_WORLD_RANK=0",
        "PMI_RANK=1",
        "SLURM_PROCID=2",
        "SLURM_PROCID=0 RANK=3",
        "RANK=first",
        "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=2",
        // A batch script and all that it starts have this.
        "SLURM_PROCID=0 SLURM_NTASKS=2",
    ];
    let commands = ranks.map(|variables| format!(r#"{variables} "$0" 'launch alpha'"#));
    let trace = Sandbox::new().shell(&commands.join("; "));
    let found: Vec<_> = trace
        .processes()
        .iter()
        .map(|process| process["rank"].as_u64())
        .collect();
    assert_eq!(
        found,
        [Some(0), Some(1), Some(2), Some(3), None, Some(0), None]
    );
}

#[test]
fn the_summary_says_which_ranks_differ_from_the_rest() {
    let job = |scripts: &[&str]| {
        let rank = |(rank, script)| format!(r#"RANK={rank} "$0" '{script}'"#);
        Sandbox::new().shell(&Vec::from_iter(scripts.iter().enumerate().map(rank)).join("; "))
    };
    let usual = "repeat 2 [ range sort [ launch alpha ] ]";
    let once = "range sort [ launch alpha ]";
    let other = "repeat 2 [ range sort [ launch bravo ] ]";
    let summary = job(&[once, usual, usual, other, usual, "init"]).show(&["--summary"]);
    let expected = "3 ranks differ from ranks 1–2, 4:
  rank 0: sort ×1, not ×2
  rank 3: other steps in sort
  rank 5: sort ×0, not ×2
";
    assert!(summary.contains(expected), "{summary}");
    let agreed = job(&[usual; 3]).show(&[]);
    assert!(agreed.contains("The 3 traced ranks made the same calls"));
    assert!(!job(&[usual]).show(&[]).contains("ranks"));
}

#[test]
fn sixty_four_threads_and_those_that_take_over_their_lanes() {
    let work = "stream repeat 50 [ range work [ launch alpha launch bravo ] ]";
    let trace = script(&format!("init threads 64 [ {work} ] threads 8 [ {work} ]"));
    trace.is_exact(7200).has_calls(&["work x3600: alpha bravo"]);
    let launches = trace.launches();
    assert_eq!(distinct(&launches, "thread").len(), 72);
    assert_eq!(distinct(&launches, "stream").len(), 72);
}

#[test]
fn more_threads_in_turn_than_there_are_lanes() {
    script("init repeat 9000 [ threads 1 [ range work [ launch alpha ] ] ]").is_exact(9000);
}

#[test]
fn contexts_come_and_go() {
    let work = |kernel| format!("range work [ launch {kernel} ]");
    let (alpha, bravo) = (work("alpha"), work("bravo"));
    let trace = script(&format!(
        "context 0 {alpha} context 0 {alpha} destroy_context context 0 {bravo}"
    ));
    trace
        .is_exact(3)
        .has_calls(&["work x2: alpha", "work x1: bravo"]);
    assert_eq!(distinct(&trace.launches(), "stream").len(), 3);
}

#[test]
fn a_wait_for_any_context_ends_the_threads_unmarked_work() {
    script(
        "name_context first context 0 name_context second \
         launch alpha sync_context first launch bravo sync_context second launch charlie",
    )
    .is_exact(3)
    .has_calls(&[
        "alpha x1: alpha sync",
        "bravo x1: bravo sync",
        "charlie x1: charlie",
    ]);
}

#[test]
fn different_gpu_models_are_kept_apart_and_each_has_its_own_waves() {
    let work = "range work [ launch alpha ]";
    let trace = script(&format!(
        "grid 3200 context 0 {work} {work} context 1 {work}"
    ));
    trace
        .is_exact(3)
        .has_calls(&["work x2: alpha", "work x1: alpha"]);
    let waves = list(&trace.report["calls"])
        .iter()
        .map(|call| &call["steps"][0]["waves"]);
    assert_eq!(waves.collect::<Vec<_>>(), [1.0, 2.0]);
    let devices: Vec<_> = trace
        .launches()
        .iter()
        .map(|launch| launch["device"].as_u64())
        .collect();
    assert_eq!(devices, [Some(0), Some(0), Some(1)]);
    assert!(trace.show(&[]).contains("Stand-in GPU B"));
}
