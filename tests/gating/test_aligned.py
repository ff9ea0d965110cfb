"""A baseline is read under today's ids, so a change cannot hide a task by renaming it."""

import pytest

from passgate.records import SuiteChanges
from support.gates import aligned, codes_of, judged, recordings_of, run_of, steady

BROKEN = (0, 10)


def test_tasks_are_new_changed_removed_or_renamed_by_their_fingerprints():
    now = run_of(
        dict.fromkeys(["t1", "t2", "other", "fresh"], (0, 0)), {"t1": "edit", "other": "t3"}
    )
    assert aligned(run_of(steady(4)), now).changes == SuiteChanges(
        new=["fresh"], changed=["t1"], removed=["t0"], renamed=["other"]
    )


def test_a_new_id_does_not_hide_that_a_task_broke():
    now = run_of({"t0": (10, 10), "t1": (10, 10), "new": BROKEN}, {"new": "t2"})
    assert judged(run_of(steady(3)), now).decision.broken_tasks == ["new"]


def test_ids_that_shift_are_renames():
    now = run_of(steady(7) | {"t3": BROKEN}, {f"t{n}": f"t{n + 1}" for n in range(7)})
    result = judged(run_of(steady(8)), now)
    assert (result.decision.broken_tasks, result.decision.lost_tasks) == (["t3"], ["t0 (former)"])
    assert (result.changes.renamed, result.changes.changed) == (list(steady(7)), [])


def test_recordings_and_marks_follow_a_rename():
    before = run_of({"old": (1, 1)}, fell=["old"], unreusable={"old": "2026-01-01T00:00:00Z"})
    found = aligned(before, run_of({"new": []}, {"new": "old"}), recordings_of(before))
    assert [each.task for each in found.recordings_of("new")] == ["new"]
    assert found.run.header.fell == list(found.run.header.unreusable) == ["new"]


@pytest.mark.parametrize("instead", [{}, {"new-t2": BROKEN, "new-t3": BROKEN}])
def test_tasks_that_are_deleted_or_renamed_and_edited_are_lost_cover(instead):
    result = judged(run_of(steady(4)), run_of(steady(2) | instead))
    assert (codes_of(result)[0], result.decision.acceptable) == ("too-much-cover-lost", True)
    assert result.decision.lost_tasks == ["t2", "t3"]


def test_a_selection_hides_no_deletion_and_takes_no_rename_for_one():
    now = run_of(steady(2), left_out={"t2": "t2", "hidden": "t3"})
    assert judged(run_of(steady(4)), now).decision.lost_tasks == []
    assert judged(run_of(steady(5)), now).decision.lost_tasks == ["t4"]


def test_what_a_check_imports_is_part_of_its_task():
    before, now = (run_of(steady(2), tasks={"t0": {"imports": each}}) for each in "ab")
    assert aligned(before, now).changes.changed == ["t0"]


def test_settings_that_differ_are_listed():
    before, now = (run_of({}, settings={"gate.drift": e, "name": "a"}) for e in (True, False))
    found = aligned(before, now).settings
    assert [(e.key, e.before, e.after) for e in found] == [("gate.drift", True, False)]
