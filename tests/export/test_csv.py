"""CSV, read by pandas and DuckDB with no options."""

import json
from collections import Counter

import duckdb
import pandas as pd

from cli import HOSTILE, TRACES, show


def query(path, sql):
    return duckdb.read_csv(str(path)).query("ops", sql).fetchall()


def test_rows_are_the_operations_that_show_lists(export, recording):
    path = export("csv", recording)
    columns = ["kind", "name", "call", "instance", "mode", "pid", "thread", "stream", "bytes"]
    columns += ["registers", "blocks_per_sm", "host_start_ns", "host_ns", "start_ns", "time_ns"]
    listed = show(recording, "--launches")["launches"]
    expected = Counter(tuple(op[column] for column in columns) for op in listed)

    assert Counter(query(path, f"select {', '.join(map(quoted, columns))} from ops")) == expected
    frame = pd.read_csv(path)[columns].astype(object)
    assert Counter(frame.where(frame.notna(), None).itertuples(index=False)) == expected


def quoted(column):
    return f'"{column}"'


def test_call_and_step_fold_rows_as_show_does(export, recording):
    sql = """select call_id, step, any_value(name), count(*) from ops
             where call_id is not null group by all order by all"""
    expected = [
        (call_id, number, step["name"], call["count"])
        for call_id, call in enumerate(show(recording)["calls"])
        for number, step in enumerate(call["steps"], 1)
    ]
    assert query(export("csv", recording), sql) == expected


def test_direct_steps_have_their_counters(export):
    sql = """select distinct mode, round(achieved_occupancy, 2) from ops
             where name = 'tier_kernel<LargeTier>' order by all"""
    path = export("csv", TRACES / "seg-lrb-counters.ltrace")
    assert query(path, sql) == [("direct", 0.57), ("replay", None)]


def test_a_missing_time_is_empty(export):
    frame = pd.read_csv(export("csv", TRACES / "sorts-none.ltrace"))
    kernels = frame[frame.kind == "kernel"]
    assert len(kernels) > 0
    assert kernels.time_ns.isna().all()


def test_several_traces_and_a_selection(export):
    traces = [TRACES / "sorts.ltrace", TRACES / "sorts-newcub.ltrace"]
    path = export("csv", *traces, "--only", "cub::DeviceRadixSort")
    assert query(path, "select distinct trace, call from ops order by all") == [
        ("sorts", "cub::DeviceRadixSort"),
        ("sorts-newcub", "cub::DeviceRadixSort"),
    ]


def test_hostile_names_stay_text_on_one_line(export, synthetic):
    path = export("csv", synthetic / "hostile.ltrace")
    expected = [f"'{name}" if name.startswith("=") else name for name in HOSTILE]
    frame = pd.read_csv(path)
    for column in ["call", "path", "name", "base_name"]:
        assert list(frame[column]) == expected
        assert query(path, f'select "{column}" from ops') == [(name,) for name in expected]
    assert set(frame.program) == {expected[2]}
    assert len(path.read_text().splitlines()) == 1 + len(HOSTILE)


def test_quotes_may_first_appear_beyond_the_rows_that_duckdb_samples(export, synthetic):
    path = export("csv", synthetic / "many.ltrace")
    assert query(path, "select call, count(*) from ops group by all order by all") == [
        ('last, "quoted"', 4),
        ("repeated", 39_996),
    ]


def test_the_first_columns_never_move_and_those_of_a_job_follow(export, synthetic):
    frame = pd.read_csv(export("csv", synthetic / "crossing.ltrace"))
    released = """trace call path call_id instance step kind name base_name grid_x grid_y grid_z
        block_x block_y block_z registers shared_static shared_dynamic local blocks_per_sm
        theoretical_occupancy waves bytes mode program pid thread device stream host_start_ns
        host_ns start_ns time_ns"""
    assert list(frame.columns)[:36] == [*released.split(), "tags", "host", "rank"]
    assert set(zip(frame.host, frame["rank"], strict=True)) == {("node7", 3)}
    assert {json.loads(tags)["backend"] for tags in frame.tags} == {"lrb"}


def test_a_process_outside_a_job_has_no_rank_and_no_tags(export):
    path = export("csv", TRACES / "sorts.ltrace")
    [process] = show(TRACES / "sorts.ltrace")["processes"]
    assert query(path, "select distinct tags, host, rank from ops") == [
        (None, process["host"] or None, None)
    ]
