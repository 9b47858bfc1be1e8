"""`smolder query` on the saved store that pins the format: 30 s from 2026-03-14T14:03:00Z."""

import os
import sqlite3

import pytest

from harness import ROOT, parse_jsonl, smolder


@pytest.fixture
def store(tmp_path):
    folder = tmp_path / "store"
    folder.mkdir()
    database = sqlite3.connect(folder / "000000000001.db")
    database.executescript((ROOT / "tests/unit/data/store_v1.sql").read_text())
    database.close()
    return folder


def query(store, *flags, status=0):
    flags = ["--data-dir", store, "-o", "-", "--format", "jsonl", *flags]
    return smolder(
        "query", *flags, status=status, env={**os.environ, "TZ": "CET-1CEST,M3.5.0,M10.5.0/3"}
    )


def test_adjacent_ranges_in_any_spelling_part_the_samples(store):
    before = query(store, "--to", "2026-03-14 15:03:12,500")
    after = query(store, "--from", "1773496992500", "--to", "15:04")
    assert before.stdout
    assert after.stdout
    assert parse_jsonl(before.stdout) + parse_jsonl(after.stdout) == parse_jsonl(
        query(store).stdout
    )
    assert "from 2026-03-14T15:03:12.500+01:00 to 2026-03-14T15:03:30.000+01:00" in after.stderr


def test_a_log_line_gives_its_range_or_both_that_it_can_mean(store):
    logged = query(store, "--log", "2026-03-14 15:03:12.500 GET /a timeout=30s took 2,500 ms")
    assert logged.stdout
    assert logged.stdout == query(store, "--from", "1773496990", "--to", "1773496992.5").stdout
    assert '"took 2,500 ms" is the 2.5s before it' in logged.stderr
    choices = query(store, "--log", "2026-03-14 15:03:12.500 duration=5", status=2).stderr
    assert "--from 2026-03-14T15:03:12.495+01:00 --to 2026-03-14T15:03:12.500+01:00" in choices
    assert "--from 2026-03-14T15:03:07.500+01:00 --to" in choices


def test_stacks_are_selected_and_grouped_as_view_does_it(store, tmp_path):
    match = ["--match", "event=cpu-clock"]
    (tmp_path / "all.jsonl").write_text(samples := query(store, *match).stdout)
    leaf = parse_jsonl(samples)[0]["stack"][-1]["name"]
    for by in ("thread", "pid", "cpu", "line"):
        flags = [
            "--focus",
            "\\Q" + leaf,
            "--hide",
            "inlined",
            "--by",
            by,
            "-o-",
            "--format",
            "text",
        ]
        table = smolder("query", "--data-dir", store, *match, *flags).stdout
        assert f" {by}\n100.00%" in table or f" {by}\n " in table
        assert table == smolder("view", tmp_path / "all.jsonl", *flags).stdout


def test_matchers_select_samples(store):
    everything = parse_jsonl(query(store).stdout)
    expected = [sample for sample in everything if sample["process"] == "api" and sample["cpu"]]
    assert 0 < len(expected) < len(everything)
    assert (
        parse_jsonl(query(store, "--match", "service=~w.b", "--match", "cpu!=0").stdout) == expected
    )


def test_dropping_labels_changes_no_flame_graph(store, tmp_path):
    alone, beside = tmp_path / "alone.folded", tmp_path / "beside.folded"
    smolder("query", "--data-dir", store, "-o", alone)
    smolder("query", "--data-dir", store, "-o", beside, "-o", tmp_path / "labelled.pb.gz")
    assert "api;" in alone.read_text()
    assert alone.read_text() == beside.read_text()


def test_a_damaged_file_is_reported_and_the_rest_is_read(store):
    whole = query(store).stdout
    (store / "000000000004.db").write_bytes(b"not a database" * 1000)
    result = query(store)
    assert result.stdout == whole
    assert "damaged" in result.stderr
    assert (store / "000000000004.db.damaged").exists()


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--from", "2025-10-26 02:30"], 2, "+02:00 or +01:00"),
        (["--from", "-1m", "--to", "-2m"], 2, "the range is empty"),
        (["--match", "service"], 2, "not a matcher"),
        (["--to", "2020-01-01"], 1, "it runs from 2026-03-14T15:0"),
    ],
)
def test_a_query_that_cannot_be_answered_says_why(store, flags, status, message):
    assert message in query(store, *flags, status=status).stderr


def test_a_missing_store_is_named_and_not_made(tmp_path):
    assert str(tmp_path / "none") in query(tmp_path / "none", status=1).stderr
    assert not (tmp_path / "none").exists()
