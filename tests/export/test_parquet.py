"""Parquet, read by DuckDB with no options."""

import subprocess

import duckdb
import pytest

from cli import DEBUG, HOSTILE, TRACES, launchtrace


def query(path, sql):
    return duckdb.read_parquet(str(path)).query("ops", sql).fetchall()


def test_rows_are_those_of_csv(export, recording):
    parquet = duckdb.read_parquet(str(export("parquet", recording)))
    types = dict(zip(parquet.columns, map(str, parquet.types), strict=True))
    csv = duckdb.read_csv(str(export("csv", recording)), dtype=types)
    assert parquet.columns == csv.columns
    for row, expected in zip(parquet.fetchall(), csv.fetchall(), strict=True):
        assert row == pytest.approx(expected, abs=1e-6)


def test_a_column_keeps_its_type_when_it_has_no_value(export):
    path = export("parquet", TRACES / "sorts-none.ltrace")
    columns = ["start_ns", "rank", "tags", "waves"]
    types = duckdb.read_parquet(str(path)).select(*columns).types
    assert list(map(str, types)) == ["BIGINT", "BIGINT", "VARCHAR", "DOUBLE"]
    assert query(path, "select count(start_ns), count(rank), count(tags) from ops") == [(0, 0, 0)]


def test_traces_are_told_apart_by_tag_host_and_rank(export, synthetic):
    path = export("parquet", synthetic / "crossing.ltrace", synthetic / "many.ltrace")
    sql = "select trace, tags, host, rank, count(*) from ops group by all order by all"
    rows = [(trace, '"backend":"lrb"' in tags, *rest) for trace, tags, *rest in query(path, sql)]
    assert rows == [("crossing", True, "node7", 3, 4), ("many", True, "node7", 3, 40_000)]


@pytest.mark.parametrize("launches", [1 << 17, 300_000])
def test_no_row_is_lost_between_row_groups(export, tmp_path, launches):
    subprocess.run([DEBUG / "examples/synthetic", tmp_path, str(launches)], check=True)
    path = export("parquet", tmp_path / "many.ltrace")
    sql = "select count(*), count(distinct (instance, step)), sum(time_ns) from ops"
    time = 4 * sum(800 + turn * 7919 % 1000 for turn in range(launches // 4 - 1)) + 4 * 800
    assert query(path, sql) == [(launches, launches, time)]


def test_it_is_at_most_a_tenth_of_csv(export, synthetic):
    parquet, csv = (export(form, synthetic / "many.ltrace") for form in ["parquet", "csv"])
    assert 10 * parquet.stat().st_size <= csv.stat().st_size


def test_names_are_kept_as_the_program_gave_them(export, synthetic):
    names = query(export("parquet", synthetic / "hostile.ltrace"), "select name from ops")
    assert len(names) == len(HOSTILE)
    assert names[2:4] == [('=CONCAT("a","b")',), ('two\nlines,\r"quoted"',)]


def test_a_selection_and_the_format_by_name(tmp_path):
    path, only = tmp_path / "rows", "cub::DeviceRadixSort"
    trace = TRACES / "sorts.ltrace"
    launchtrace("export", trace, "--only", only, "--format", "parquet", "-o", path)
    assert query(path, "select distinct call from ops") == [(only,)]
