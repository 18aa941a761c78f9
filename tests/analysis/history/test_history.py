import json
from datetime import datetime, timedelta

import gbench
from conftest import assert_refused


def changes(bench, times, context=lambda night: {}):
    """Files are named against the order of their dates."""
    for night, time in enumerate(times):
        date = (datetime(2026, 1, 1) + timedelta(days=night)).isoformat()
        fields = {"date": date, "commit": f"c{night}"} | context(night)
        gbench.write(
            bench.folder / "all" / f"{999 - night}.json", [gbench.row("a", time)], **fields
        )
    found = json.loads(bench("history", "all", "--json").stdout)["changes"]
    return [(c["index"], round(c["ratio"], 2), c["kind"], c["commits"]) for c in found]


def test_a_step_is_found_with_its_commits_and_a_spike_is_not(bench):
    times = [10] * 4 + [30] + [10] * 5 + [12] * 6
    assert changes(bench, times) == [(10, 1.2, "code", "c9..c10")]
    assert "c9..c10" in bench("history", "all").stdout


def test_a_new_machine_is_not_a_regression(bench):
    found = changes(bench, [10] * 8 + [20] * 8, lambda night: {"num_cpus": 2 + (night >= 8)})
    assert found == [(8, 2, "machine", "c7..c8")]


def test_a_new_host_counts_only_where_hosts_are_steady(bench):
    times = [10] * 8 + [20] * 8
    assert changes(bench, times, lambda night: {"host_name": f"h{night // 8}"})[0][2] == "machine"
    assert changes(bench, times, lambda night: {"host_name": f"job{night}"})[0][2] == "code"


def test_machines_that_take_turns_are_followed_apart(bench):
    times = [10, 20] * 6 + [15, 20] * 6
    found = changes(bench, times, lambda night: {"num_cpus": 2 + night % 2})
    assert found == [(1, 2, "machine", "c0..c1"), (12, 1.5, "code", "c10..c12")]


def test_dates_of_every_release_and_zone_are_ordered(bench):
    dates = [
        "03/17/15 18:40:25",
        "2015/03/18-18:40:25",
        "2018-05-06 07:41:19",
        "2026-01-01T03:00:00+05:30",
        "2025-12-31T22:00:00.5Z",
        "2025-12-31T20:00:00-04:00",
    ]
    for place, date in enumerate(dates):
        gbench.write(bench.folder / "all" / f"{9 - place}.json", [gbench.row("a", 1)], date=date)
    runs = json.loads(bench("history", "all", "--json").stdout)["runs"]
    assert [run["file"] for run in runs] == [f"{9 - place}.json" for place in range(6)]


def test_a_file_with_no_date_is_named(bench):
    gbench.write(bench.folder / "undated.json", [gbench.row("a", 1)], date="")
    assert_refused(bench("history", "undated.json"), "undated.json", "date")
