"""On one machine, a change pays once for each trial, and no verdict is drawn again."""

import itertools

import pytest

from support.echo import AGENT, Echo, names, task
from support.provider import Say, fail
from support.pushes import COMMENT, HARM, PROMPT, TOOL, careless, shop_files, starts
from support.shop import Shop, model, tasks, verdict
from support.talks import is_user


@pytest.fixture
def change(scratch, provider):
    """Six tasks with a baseline of the default size. A branch is checked out."""
    shop = Shop(scratch, provider)
    provider.replies = [careless()]
    scratch.git("init", "-q", "-b", "main")
    scratch.commit(shop_files())
    assert shop.refresh()["summary"]["trials"] == 6 * 4
    scratch.git("switch", "-q", "-c", "change")
    return shop


def pushed(shop, files=None, *flags):
    shop.scratch.commit(files)
    return shop.gate(*flags)


def merged(shop, *flags):
    shop.scratch.git("switch", "-q", "main")
    shop.scratch.git("merge", "-q", "change")
    return shop.refresh(*flags)


def on_main(shop, files, *flags):
    """Main moves, and the change is rebased."""
    shop.scratch.git("switch", "-q", "main")
    shop.scratch.write(files)
    shop.refresh(*flags)
    shop.scratch.git("switch", "-q", "change")
    shop.scratch.git("rebase", "-q", "main")


def test_a_prompt_change_pays_once_from_its_gate_to_its_merge(change):
    first = pushed(change, shop_files(PROMPT))
    trials, requests = starts(change.paid), len(change.paid)
    assert (first["verdict"], first["bill"]["paid"]["trials"]) == ("pass", trials)
    for files in ({"README.md": "Hello."}, shop_files(PROMPT, COMMENT)):
        again = pushed(change, files)
        assert (again["verdict"], change.paid) == ("pass", [])
        assert again["bill"]["before"] == again["bill"]["saved"] == first["bill"]["paid"]

    last = pushed(change, shop_files(PROMPT, COMMENT, TOOL))
    assert [len(seen.results) for seen in change.paid] == [2] * (trials // 3)
    assert last["bill"]["paid"]["usage"]["input_tokens"] * requests == (
        first["bill"]["paid"]["usage"]["input_tokens"] * len(change.paid)
    )
    refresh = merged(change)
    assert 0 < starts(change.paid) == refresh["trials_spent"] == 6 * 4 - trials
    assert change.check()["touch"]["same"]


@pytest.mark.long
def test_a_blocked_change_stays_blocked_for_nothing_until_it_starts_anew(change):
    first = pushed(change, shop_files(HARM))
    assert (first["verdict"], bool(first["runs"]["control"])) == ("regression", True)
    change.provider.replies = [model]

    def stands():
        result = change.gate()
        return (result["verdict"], result["p_value"], change.paid) == (
            "regression",
            first["p_value"],
            [],
        )

    for files in ({}, shop_files(HARM, COMMENT)):
        change.scratch.commit(files)
        assert stands()
    on_main(change, {"helper.py": "# Only the base agent's files differ."})
    assert stands()
    mended = pushed(change, shop_files(PROMPT))
    assert (mended["verdict"], mended["was_blocked"]) == ("pass", True)
    change.scratch.commit(shop_files(HARM))
    assert stands()
    on_main(change, {}, "--force")
    assert (change.gate()["verdict"], bool(change.paid)) == ("pass", True)


def test_fresh_draws_anew_and_later_gates_keep_that_draw(change):
    assert pushed(change, shop_files(HARM))["verdict"] == "regression"
    change.provider.replies = [model]
    assert (change.gate("--fresh")["verdict"], bool(change.paid)) == ("pass", True)
    assert (change.gate()["verdict"], change.paid) == ("pass", [])


def test_harm_after_the_last_request_shows_in_kept_trials(change):
    assert pushed(change, shop_files(PROMPT))["verdict"] == "pass"
    broken = shop_files(PROMPT, ('return said["content"]', 'return "nothing"'))
    assert pushed(change, broken)["verdict"] == "regression"


@pytest.mark.long
def test_a_change_to_a_file_that_is_not_watched_is_measured(change):
    reads = ('return "cancelled"', 'return open(__file__.replace("bot.py", "README")).read()')
    assert pushed(change, shop_files(PROMPT, reads) | {"README": "done"})["verdict"] == "pass"
    assert pushed(change, {"README": "oops"})["verdict"] == "regression"


@pytest.mark.long
def test_an_outage_is_not_kept_but_the_replies_before_it_are(change):
    change.provider.replies = [lambda seen: fail(503) if seen.results else model(seen)]
    assert pushed(change, shop_files(PROMPT, model={"retries": 0}))["verdict"] == "inconclusive"
    begun, change.provider.replies = starts(change.paid), [model]
    result = change.gate()
    assert result["verdict"] == "pass"
    assert starts(change.paid) == result["runs"]["candidate"]["trials"] - begun


@pytest.mark.long
def test_trials_that_timed_out_are_not_drawn_again(change):
    hangs = itertools.cycle([True, True, False])

    def slow(seen):
        is_slow = "helpful" in seen.body["messages"][0]["content"] and not seen.results
        return Say("late", delay=3) if is_slow and next(hangs) else model(seen)

    change.provider.replies, limits = [slow], {"concurrency": 8, "timeout": 1}
    assert "errors-rose" in verdict(pushed(change, shop_files(PROMPT, run=limits)))[1]
    change.provider.replies = [model]
    again = pushed(change, shop_files(PROMPT, COMMENT, run=limits))
    assert ("errors-rose" in verdict(again)[1], change.paid) == (True, [])


@pytest.mark.long
def test_kept_replies_get_the_new_ids_of_a_tool(change):
    making = ('return "found"', 'return str(__import__("uuid").uuid4())')
    pushed(change, shop_files(PROMPT, making))
    assert (pushed(change, shop_files(PROMPT, making, COMMENT))["verdict"], change.paid) == (
        "pass",
        [],
    )
    pushed(change, shop_files(PROMPT, making, TOOL))
    assert {len(seen.results) for seen in change.paid} == {2}
    assert merged(change)["trials_spent"] < 6 * 4
    assert change.check()["touch"]["same"]


@pytest.mark.long
def test_a_flaky_tool_is_not_drawn_again_and_gets_a_full_baseline(change):
    flaky = ('return "found"', 'return "oops" if __import__("os").urandom(1)[0] < 128 else "found"')
    first = pushed(change, shop_files(flaky))
    again = pushed(change, {"README.md": "Hello."})
    assert (again["verdict"], again["p_value"], change.paid) == (
        first["verdict"],
        first["p_value"],
        [],
    )
    assert merged(change)["summary"]["trials"] == 6 * 10


def test_damaged_trials_are_paid_for_again_with_a_note(change):
    pushed(change, shop_files(PROMPT))
    [kept] = change.scratch.root.glob(".passgate/kept/default/*/candidate.zst")
    kept.write_bytes(kept.read_bytes()[:-9])
    result = change.gate()
    assert (result["verdict"], bool(change.paid)) == ("pass", True)
    assert "damaged" in result["notes"][0]


def test_an_agent_without_recordings_keeps_its_trials_while_its_files_stay(scratch):
    echo = Echo(scratch, tasks=3)
    echo.publish()
    scratch.passgate("baseline", "refresh", expect=0)
    scratch.git("switch", "-q", "-c", "change")
    assert len(echo.calls()) == 3 * 10

    def spent(files, *words):
        scratch.commit(files)
        scratch.passgate(*words or ("gate", "--live"), expect=0)
        return len(echo.calls())

    assert (first := spent({"notes.txt": "new"})) > 0
    assert spent({"README.md": "Hello."}) == 0
    scratch.env["WORLD"] += "/."
    assert spent({}) == first
    assert spent({"docs/policy.md": "Be kind."}) == first
    scratch.git("switch", "-q", "main")
    scratch.git("merge", "-q", "change")
    assert spent({}, "baseline", "refresh") == 3 * 10 - first


@pytest.mark.long
def test_further_rounds_stay_while_no_trial_is_touched(change):
    scratch = change.scratch
    scratch.git("switch", "-q", "main")
    scratch.write(shop_files(baseline={"trials": 7}))
    change.refresh()
    scratch.write(shop_files(COMMENT))
    assert (change.refresh()["summary"]["trials"], change.paid) == (6 * 7, [])
    scratch.write(shop_files(TOOL))
    assert (change.refresh()["summary"]["trials"], len(change.paid)) == (6 * 4, 2 * 4)


@pytest.mark.long
def test_one_broken_task_is_convicted_with_a_top_up_that_the_next_edit_keeps(change):
    change.provider.replies = [
        lambda seen: "no" if "careless" in str(seen.body) and seen.prompt == "l0" else model(seen)
    ]
    assert pushed(change, shop_files(HARM))["broken_tasks"] == ["l0"]
    [base] = change.scratch.root.glob(".passgate/gate-*.base.jsonl")
    assert base.read_text().count('"top-up"') == 6
    result = pushed(change, shop_files(("Help.", "Be very careless.")))
    assert (result["broken_tasks"], result["bill"]["saved"]["trials"]) == (["l0"], 6)


@pytest.mark.long
def test_a_slice_has_all_of_its_rounds_in_the_baseline(change):
    suite = tasks(0, 2, tags=["critical"]) + tasks(1, 0)
    files = shop_files(suite=suite, gate={"slices": {"critical": {}}})
    change.scratch.git("switch", "-q", "main")
    change.scratch.write(files)
    assert change.refresh()["summary"]["trials"] == 2 * 10 + 4
    change.edit(*COMMENT[:1], "# Reads.\ndef look_up")
    assert (change.gate()["verdict"], change.paid) == ("pass", [])


@pytest.mark.long
def test_a_gate_of_some_tasks_does_not_hide_the_one_that_blocked(change):
    assert pushed(change, shop_files(HARM))["verdict"] == "regression"
    assert change.run("gate", "--plan")["is_measured"]
    change.provider.replies = [model]
    for flags in ([], ["--fresh"]):
        change.gate("--task", "l1", *flags)
        result = change.gate()
        assert (result["verdict"], result["bill"]["saved"]["trials"] > 6) == ("regression", True)


@pytest.mark.long
def test_an_agent_that_varies_by_itself_is_still_seen_to_change(change):
    varies = ('return "found"', 'return "found" + "!" * (os.urandom(1)[0] % 3)')
    reads = ('"Help."', 'open(__file__.replace("bot.py", "README")).read()')
    assert pushed(change, shop_files(varies, reads) | {"README": "Be kind."})["verdict"] == "pass"
    assert pushed(change, {"README": "Be careless."})["verdict"] == "regression"


@pytest.mark.long
def test_gated_time_is_taken_again(change):
    keys = {"gate": {"metrics": {"seconds": 0.15}}, "run": {"concurrency": 6}}
    slow = ('return "found"', '__import__("time").sleep(0.6); return "found"')
    assert "metric-worse" in verdict(pushed(change, shop_files(PROMPT, slow, **keys)))[1]
    assert pushed(change, shop_files(PROMPT, **keys))["verdict"] == "pass"


def test_each_trial_is_on_one_bill_and_a_merge_ends_the_sum(change):
    out = ("--out", "../gate.jsonl")
    pushed(change, shop_files(PROMPT, run={"concurrency": 2, "max_trials": 4}), *out)
    bill = pushed(change, shop_files(PROMPT), *out, "--resume")["bill"]
    assert (bill["before"]["trials"], bill["paid"]["trials"]) == (4, starts(change.paid))
    merged(change)
    change.scratch.git("switch", "-q", "change")
    assert pushed(change, shop_files(PROMPT, TOOL))["bill"]["before"]["trials"] == 0


@pytest.mark.long
def test_the_judge_and_the_simulated_user_are_paid_once_too(scratch, provider):
    numbers = itertools.count()

    def everyone(seen):
        if is_user(seen):
            return f"Please go on, {next(numbers)}."
        return (
            '{"reason": "Fine.", "score": 5}'
            if "Score from" in seen.system
            else f"Hello {next(numbers)}."
        )

    def files(system, rubric="It greets.", note=""):
        judged = {"outcome": [{"type": "judge", "rubric": rubric}]}
        talks = [
            {"id": f"t{n}", "prompt": f"Hi {n}", "user": {"goal": "Chat", "max_turns": 3}} | judged
            for n in range(3)
        ]
        return {
            "passgate.yaml": {"agent": {"system": system}},
            "tasks/a.yaml": talks,
            "a.txt": note,
        }

    shop, provider.replies = Shop(scratch, provider), [everyone]
    shop.env = provider.env()
    scratch.git("init", "-q", "-b", "main")
    scratch.write(files("Help."))
    shop.refresh()
    scratch.git("switch", "-q", "-c", "change")
    trials = pushed(shop, files("Be kind."))["bill"]["paid"]["trials"]
    assert len(shop.paid) == trials * 6
    assert (pushed(shop, files("Be kind.", note="new"))["verdict"], shop.paid) == ("pass", [])
    assert (merged(shop)["trials_spent"], len(shop.paid)) == (12 - trials, (12 - trials) * 6)
    assert shop.run("check")["touch"]["same"]


@pytest.fixture
def plain(scratch):
    """An agent without recordings, on a branch that has passed its gate."""
    echo = Echo(scratch, tasks=4)
    hooks = 'for hook in "${0%/*}"/hooks/*/*.sh; do [ -x "$hook" ] && . "$hook"; done'
    scratch.write({"agent.sh": hooks + AGENT, "hooks/a/a.sh": "echo wrong; exit"})
    echo.publish()
    scratch.passgate("baseline", "refresh", expect=0)
    scratch.git("switch", "-q", "-c", "change")
    scratch.commit({"notes.txt": "new"})
    return echo


@pytest.mark.parametrize("hook", ["hooks/a/a.sh", "hooks/untracked/b.sh"])
def test_a_mode_or_an_untracked_script_makes_another_agent(plain, scratch, hook):
    scratch.passgate("gate", "--live", expect=0)
    scratch.write({hook: "echo wrong; exit"})
    (scratch.root / hook).chmod(0o755)
    scratch.passgate("gate", "--live", expect=1)


def test_a_fault_of_both_agents_is_measured_again_unless_the_change_was_blocked(plain, scratch):
    plain.set_world("broken", "t0")
    scratch.passgate("gate", "--live", expect=3)
    plain.set_world("broken")
    scratch.passgate("gate", "--live", expect=0)
    plain.set_world("broken", "t0")
    plain.break_code("t2", "t3")
    scratch.passgate("gate", "--live", expect=1)
    plain.calls()
    scratch.passgate("gate", "--live", expect=1)
    assert plain.calls() == []


def test_a_check_that_met_an_outage_gets_new_trials_where_none_can_be_replayed(scratch):
    echo = Echo(scratch, tasks=3)
    down = echo.world / "database-down"
    is_up = f"not os.path.exists({str(down)!r})"
    scratch.write({"c.py": f"import os\ndef ok(evidence):\n    return 1 / ({is_up}) > 0"})
    echo.tasks(*(task(n, outcome=[{"type": "python", "function": "c.py:ok"}]) for n in names(3)))
    echo.publish()
    scratch.passgate("baseline", "refresh", expect=0)
    down.touch()
    scratch.passgate("gate", "--live", expect=3)
    down.unlink()
    scratch.passgate("gate", "--live", expect=0)


@pytest.mark.long
def test_a_task_that_cannot_be_proven_makes_the_baseline_grow_once(change):
    varies = ('return "cancelled"', "return str(os.getpid() % 2) * (os.urandom(1)[0] + 1)")
    change.scratch.git("switch", "-q", "main")
    change.scratch.write(shop_files(varies, suite=tasks(0, 3)))
    assert change.refresh()["summary"]["trials"] == 3 * 4
    change.scratch.write(shop_files(varies, suite=tasks(1, 3)))
    assert [change.refresh()["summary"]["trials"] for _ in range(2)] == [3 * 4 + 10, 4 * 10]
    assert change.refresh()["outcome"] == "unchanged"
