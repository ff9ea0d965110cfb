"""Agents with dates and ids, through refreshes, checks and gates on later days."""

import asyncio
import json
import random
import re
from datetime import date, timedelta
from statistics import fmean
from textwrap import dedent

import pytest

from passgate.baselines.store import Details, Store
from passgate.gating.stored import current
from passgate.recordings.packed import Packed
from passgate.records import Role
from passgate.storage.runfile import Output
from passgate.workflows.check.checking import check
from passgate.workflows.doctor.diagnosing import diagnose
from passgate.workflows.gate import gate
from passgate.workflows.plan import plan
from passgate.workflows.refresh.refreshing import refresh
from passgate.workflows.run_folder import kept_folder
from support.agents import as_json, bot, checked, gated, printed, refreshed, suite_of
from support.other_days import Calendar
from support.provider import FakeProvider, Raw, Say, call, sse

TOOLS = """
import uuid

orders = set()

def order():
    orders.add(made := str(uuid.uuid4()))
    return {"id": made, "today": str(now().date())}

def book(order: str, day: str):
    is_past = day < str(now().date())
    return "refused" if order not in orders or is_past else f"booked {day}"
"""
CHECKS = """
def booked(evidence, days):
    return evidence.response == f"booked {now().date() + datetime.timedelta(days)}"
"""


def booking(seen):
    """The prompt says how many days ahead."""
    if not seen.results:
        return call("order")
    if len(seen.results) > 1:
        return re.sub(r" \(.*", "", seen.results[1].text)
    order = json.loads(seen.results[0].text)
    day = date.fromisoformat(order["today"]) + timedelta(int(seen.prompt.split()[0]))
    return call("book", order=order["id"], day=str(day))


class Desk:
    def __init__(self, scratch, provider, calendar):
        self.scratch, self.provider, self.calendar = scratch, provider, calendar
        self.env = provider.env()

    def publish(self, *days, trials=3, **config):
        tasks = [
            {"id": f"t{n}", "prompt": f"{each} days ahead, number {n}"}
            | {"outcome": [{"type": "python", "function": "c.py:booked", "args": {"days": each}}]}
            for n, each in enumerate(days)
        ]
        config |= {"agent": {"tools": ["t.py:order", "t.py:book"]}, "baseline": {"trials": trials}}
        code = {"t.py": self.calendar.code + TOOLS, "c.py": self.calendar.code + CHECKS}
        return self.start(code | {"passgate.yaml": config, "tasks/a.yaml": tasks})

    def start(self, files):
        self.scratch.git("init", "-q", "-b", "main")
        self.scratch.write(files)
        return self.refresh()

    def edit(self, old="import", new="import", file="t.py"):
        text = (self.scratch.root / file).read_text()
        assert old in text
        self.scratch.write({file: text.replace(old, new, 1) + "# A comment.\n"})

    def paying(self, work):
        self.provider.requests.clear()
        done = work(self.scratch, self.env)
        self.paid = list(self.provider.requests)
        return done

    def refresh(self):
        self.scratch.commit()
        return self.paying(refreshed)

    def gate(self):
        return self.paying(gated)

    def prompts(self):
        return {each.prompt.split()[0] for each in self.paid}


def passes(refresh):
    return as_json(refresh)["summary"]["passed"]


@pytest.fixture
def desk(scratch, monkeypatch):
    with FakeProvider(booking) as provider:
        yield Desk(scratch, provider, Calendar(scratch, monkeypatch))


@pytest.mark.parametrize("masks", [[], [r"\d{4}-\d\d-\d\d", r"[0-9a-f-]{36}"]])
def test_a_task_that_books_tomorrow_runs_fresh_on_another_day_and_no_other_does(desk, masks):
    desk.publish(0, 1, replay={"mask": masks})
    desk.edit()
    assert (desk.gate().decision.verdict, desk.paid) == ("pass", [])
    desk.calendar.later(2)
    report = checked(desk.scratch)
    assert (report.passed, report.touch.same, report.touch.touched_tasks) == (True, True, 1)
    assert (desk.gate().decision.verdict, desk.prompts()) == ("pass", {"1"})
    assert (passes(desk.refresh()), desk.prompts()) == (6, {"1"})
    desk.calendar.later()
    desk.edit('f"booked {day}"', '"no"')
    assert [each.state for each in checked(desk.scratch).replays] == ["stale", "stale"]


TOMORROW = """
def reply(prompt):
    answer = ask(str(now().date()))["content"]
    word = open(os.path.dirname(__file__) + "/docs/word.md").read()
    return word if answer > str(now().date()) else "no"
"""


def test_an_unwatched_file_that_harms_such_a_task_is_a_changed_agent(desk):
    desk.provider.replies = [lambda seen: str(date.fromisoformat(seen.prompt) + timedelta(1))]
    files = {"docs/word.md": "yes"}
    desk.start(yes_project(desk.calendar.code + TOMORROW, files, baseline={"trials": 1}))
    desk.calendar.later()
    desk.scratch.write({"docs/word.md": "sorry"})
    assert passes(desk.refresh()) == 0


@pytest.mark.long
def test_a_package_that_harms_such_a_task_is_no_drift(desk):
    desk.provider.replies = [lambda seen: str(date.fromisoformat(seen.prompt) + timedelta(1))]
    (shared := desk.scratch.root.with_name("package")).write_text("yes")
    code = TOMORROW.replace('os.path.dirname(__file__) + "/docs/word.md"', repr(str(shared)))
    desk.start(yes_project(desk.calendar.code + code, baseline={"trials": 10}))
    desk.calendar.later()
    shared.write_text("sorry")
    desk.edit(file="bot.py")
    assert desk.gate().decision.verdict == "inconclusive"


def test_a_stricter_check_draws_nothing_again(desk):
    desk.publish(0, trials=1)
    desk.calendar.later()
    desk.edit("return", "return False and", "c.py")
    assert (passes(desk.refresh()), desk.paid) == (0, [])


def test_trials_that_were_set_aside_count_toward_the_cap(desk):
    desk.publish(0, trials=2, run={"max_tokens": 500, "concurrency": 1})
    desk.calendar.later()
    desk.provider.replies = [Say(f"On {date.today() + timedelta(40)}.", usage=(1000, 0))]
    desk.edit('f"booked {day}"', 'f"booked {day} (sure)"')
    assert (desk.refresh().outcome, len(desk.paid)) == ("rejected", 1)


def test_harm_after_the_last_request_of_such_a_task_is_not_the_same(desk):
    desk.provider.replies = [lambda seen: str(date.fromisoformat(seen.prompt) + timedelta(1))]
    code = """
        def reply(prompt):
            answer = ask(str(now().date()))["content"]
            return "yes" if answer > str(now().date()) else "no"
    """
    desk.start(yes_project(desk.calendar.code + dedent(code), baseline={"trials": 2}))
    desk.calendar.later()
    assert checked(desk.scratch).touch.same
    desk.edit('"yes" if', '"sorry" if', "bot.py")
    report = checked(desk.scratch)
    assert (report.passed, report.touch.same, report.replays[0].state) == (True, False, "stale")


def test_a_reply_that_the_day_has_outrun_is_found_by_the_agent_that_got_it(desk):
    """No date in it shows that."""
    desk.provider.replies = [lambda seen: str(date.fromisoformat(seen.prompt).toordinal())]
    code = """
        def reply(prompt):
            answer = ask(str(now().date()))["content"]
            return "yes" if int(answer) == now().toordinal() else "no"
    """
    desk.start(yes_project(desk.calendar.code + dedent(code), baseline={"trials": 3}))
    desk.calendar.later()
    desk.edit(file="bot.py")
    assert [each.state for each in checked(desk.scratch).replays] == ["stale"]
    assert desk.gate().decision.verdict == "pass"
    assert (passes(desk.refresh()), len(desk.paid)) == (3, 3)


def test_harm_that_only_the_change_does_is_still_broken_a_day_later(desk):
    desk.provider.replies = ["yes"]
    code = 'def reply(prompt): return ask(str(now().date()))["content"]'
    desk.start(yes_project(desk.calendar.code + code, baseline={"trials": 1}))
    desk.calendar.later()
    desk.edit('()))["content"]', '()))["role"]', "bot.py")
    assert [each.state for each in checked(desk.scratch).replays] == ["broken"]


@pytest.mark.long
def test_a_live_reply_that_computes_a_date_sets_its_whole_task_aside(desk):
    desk.publish(0, 0)
    desk.calendar.later()

    def adding_a_date(seen):
        tells = len(seen.results) == 2 and seen.prompt.endswith("1")
        today = date.fromisoformat(json.loads(seen.results[0].text)["today"]) if tells else None
        return call("book", order="", day=str(today + timedelta(9))) if tells else booking(seen)

    desk.provider.replies = [adding_a_date]
    desk.edit('f"booked {day}"', 'f"booked {day} (sure)"')
    gate = desk.gate()
    assert gate.decision.verdict == "pass" and "1 task ran fresh" in printed(gate)
    assert gate.bill.paid.usage.tokens == 15 * len(desk.paid)
    assert {each.prompt[-1] for each in desk.paid if not each.results} == {"1"}
    assert list(desk.refresh().summary.header.unreusable) == ["t1"]


@pytest.mark.long
def test_kept_trials_serve_a_day_later_but_for_those_that_book_tomorrow(desk):
    def run(*words):
        desk.provider.requests.clear()
        folder = kept_folder((suite := suite_of(desk.scratch, desk.env)).project)
        output = Output(desk.scratch.root.with_name("run.jsonl"), overwrite=True)
        work = (
            refresh(suite, output, folder=folder)
            if words
            else gate(suite, output, live=True, folder=folder)
        )
        done, desk.paid = asyncio.run(work), list(desk.provider.requests)
        return done

    desk.publish(0, 1)
    desk.edit('"today":', '"note": "new", "today":')
    assert (run().decision.verdict, desk.prompts()) == ("pass", {"0", "1"})
    desk.calendar.later()
    assert (run().decision.verdict, desk.paid) == ("pass", [])
    desk.edit('f"booked {day}"', 'f"booked {day} (sure)"')
    assert run().decision.verdict == "pass"
    assert {len(each.results) for each in desk.paid if each.prompt.startswith("0")} == {1, 2}
    assert {len(each.results) for each in desk.paid if each.prompt.startswith("1")} == {0, 1, 2}
    desk.scratch.commit()
    assert passes(run("refresh")) == 6
    desk.calendar.later()
    desk.edit()
    assert (run().decision.verdict, desk.prompts()) == ("pass", {"1"})


@pytest.mark.parametrize(
    "refusal",
    [
        sse('data: {"error": {"type": "invalid_request_error", "message": "No."}}\n\n'),
        Raw({"error": {"message": "Invalid signature in a thinking block."}}),
        Say("No.", edit=lambda body: body.update(input_transformations=["thinking_dropped"])),
    ],
)
def test_a_refusal_inside_a_200_is_one(desk, refusal):
    desk.publish(0, model={"retries": 0})
    seen_whole = set()

    def refusing(seen):
        if len(seen.results) == 1:
            seen_whole.add(seen.results[0].text)
        return refusal if seen.results and seen.results[0].text not in seen_whole else booking(seen)

    desk.provider.replies = [refusing]
    desk.edit('f"booked {day}"', 'f"booked {day} (sure)"')
    gate = desk.gate()
    assert gate.decision.verdict == "pass" and "would not go on from recorded" in printed(gate)


@pytest.mark.long
def test_recordings_from_before_learn_at_the_next_refresh_for_free(desk):
    desk.publish(0)
    for change in (lambda: None, desk.edit):
        stored = current(suite_of(desk.scratch).project)
        unlearned = [as_released(each) for each in stored.recordings()]
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Store, "details", lambda *_, own=unlearned: Details(None, b"".join(own)))
            desk.calendar.later()
            assert not checked(desk.scratch).touch.same
            change()
            assert (desk.refresh().outcome, desk.paid) == ("stored", [])
        assert checked(desk.scratch).touch.same


def as_released(packed):
    recording = packed.unpack()
    bare = [each.model_copy(update={"clock": None}) for each in recording.exchanges]
    data = Packed.of(recording.model_copy(update={"exchanges": bare})).model_dump(mode="json")
    later = ("seconds", "dated", "volatile", "unsettled")
    return json.dumps({key: data[key] for key in data if key not in later}).encode() + b"\n"


@pytest.mark.long
def test_a_model_that_makes_something_of_an_id_runs_fresh_and_breaks_no_check(desk):
    desk.provider.replies = [lambda seen: seen.prompt[::-1]]
    code = """
        import uuid
        def reply(prompt):
            return "yes" if ask(made := uuid.uuid4().hex)["content"] == made[::-1] else "no"
    """
    desk.start(yes_project(code))
    desk.edit(file="bot.py")
    assert checked(desk.scratch).passed
    assert (desk.gate().decision.verdict, bool(desk.paid)) == ("pass", True)


def yes_project(code, files=None, **config):
    task = {"id": "a", "prompt": "Hi", "outcome": [{"type": "contains", "value": "yes"}]}
    config = {"baseline": {"trials": 6}} | config
    return bot("function", code, **config) | {"tasks/a.yaml": task} | (files or {})


@pytest.mark.long
def test_the_judge_and_the_user_are_matched_in_the_same_way(desk):
    code = """
        import uuid
        def reply(messages):
            made = f"Order {uuid.uuid4()} of {now().date()}." if len(messages) == 1 else "Again."
            return ask(*messages, made)["content"]
    """

    def model(seen):
        if "You play a person" in seen.system:
            order = re.search("Order [^.]+", seen.prompt)[0]
            return "[END]" if "Is " in seen.prompt else f"Is {order} mine?"
        return '{"score": 5}' if seen.system else " ".join(seen.said(Role.USER))

    desk.provider.replies = [model]
    task = {"id": "a", "prompt": "Hi", "user": {"goal": "Ask."}}
    task["outcome"] = [{"type": "judge", "rubric": "Kind.", "votes": 1}]
    desk.start(yes_project(desk.calendar.code + dedent(code), {"tasks/a.yaml": task}))
    desk.calendar.later()
    desk.edit(file="bot.py")
    assert (passes(desk.refresh()), desk.paid) == (6, [])
    desk.calendar.later()
    assert checked(desk.scratch, desk.env).touch.same


SEARCHES = """
    def reply(prompt):
        found = post({"q": prompt}, "/providers/search/find").read().decode()
        return ask(prompt, found)["content"]
"""


@pytest.mark.long
@pytest.mark.parametrize(
    ("varied", "reuse", "paid", "searched"),
    [
        (
            lambda: {
                "request_id": f"{random.getrandbits(64):016x}",
                "response_time": random.random(),
            },
            False,
            False,
            True,
        ),
        (lambda: {"hits": random.random()}, False, True, True),
        (lambda: {"hits": random.random()}, True, False, False),
    ],
    ids=["ids and times", "other results", "it only reads"],
)
def test_doctor_and_the_plan_promise_what_the_gate_gets_of_a_service(
    desk, varied, reuse, paid, searched
):
    desk.provider.replies = ["yes"]
    with FakeProvider(lambda seen: Raw(varied())) as search:
        service = {"base_url": search.root, "url_env": "SEARCH", "reuse": reuse}
        desk.start(yes_project(SEARCHES, providers={"search": service}))
        assert promises(desk) == (not paid, not paid)
        search.requests.clear()
        assert desk.gate().decision.verdict == "pass"
    assert (bool(desk.paid), bool(search.requests)) == (paid, searched)
    assert checked(desk.scratch).touch.same is reuse


@pytest.mark.long
def test_nor_do_they_promise_reuse_of_a_conversation_at_the_provider(desk):
    code = """
        def reply(prompt):
            made = json.load(post({}, "/v1/conversations"))
            return ask(prompt, conversation=made["id"])["content"]
    """
    desk.provider.replies = [
        lambda seen: "yes" if "chat" in seen.path else Raw({"id": f"conv_{random.getrandbits(60)}"})
    ]
    desk.start(yes_project(code))
    assert promises(desk) == (False, False)
    desk.gate()
    assert any("chat" in each.path for each in desk.paid)


def promises(desk):
    suite = suite_of(desk.scratch, desk.env)
    doctor = printed(asyncio.run(diagnose(suite, live=True)))
    return "same requests, so a gate reuses" in doctor and "mask" not in doctor, not asyncio.run(
        plan(suite)
    ).touch.touched


@pytest.mark.parametrize(
    ("said", "file", "changed"),
    [
        ("policy", "docs/policy.md", True),
        ("policy", "docs/other.md", False),
        ("str(os.urandom(2))", "docs/other.md", False),
    ],
)
def test_a_replay_that_differs_is_a_changed_agent_whatever_is_watched(desk, said, file, changed):
    code = f"""
        policy = open(os.path.dirname(__file__) + "/docs/policy.md").read()
        def reply(prompt):
            return ask(prompt, {said})["content"]
    """
    desk.provider.replies = ["yes"]
    desk.start(yes_project(code, {"docs/policy.md": "Be kind."}, baseline={"trials": 2}))
    desk.scratch.commit({file: "Be rude."})
    assert asyncio.run(check(suite_of(desk.scratch), base="HEAD^")).touch.unwatched is changed
    assert (desk.refresh().outcome, len(desk.paid)) == (("unchanged", 0), ("stored", 2))[changed]


@pytest.mark.long
def test_a_deadline_for_the_whole_trial_that_is_cut_is_measured(desk):
    code = """
        import time
        def reply(prompt):
            end = time.monotonic() + 60
            for step in "abcd":
                if time.monotonic() > end:
                    return "Out of time."
                answer = ask(prompt, step)["content"]
            return answer
    """
    desk.provider.replies = [Say("yes", delay=0.2)]
    desk.start(yes_project(code, run={"concurrency": 6}, baseline={"trials": 10}))
    desk.edit(file="bot.py")
    assert (desk.gate().decision.verdict, desk.paid) == ("pass", [])
    desk.edit("+ 60", "+ 0.4", "bot.py")
    assert not checked(desk.scratch).touch.same
    assert desk.gate().decision.verdict == "regression"


@pytest.mark.long
def test_a_month_of_refreshes_leaves_an_agent_that_passes_half_the_time_at_that(desk):
    """Where it fails, its replies hold no date. Such draws must not outlast the others."""
    rng = random.Random(1)
    desk.provider.replies = [
        lambda seen: "No." if len(seen.results) == 1 and rng.random() < 0.5 else booking(seen)
    ]
    desk.publish(*[0] * 8, *[1] * 8, trials=4, run={"concurrency": 2})
    rates, paid_days = {"0": [], "1": []}, 0
    for _ in range(30):
        desk.calendar.later()
        desk.edit()
        for task, summary in desk.refresh().summary.tasks.items():
            rate = fmean(each.status == "pass" for each in summary.trials)
            rates["01"[int(task[1:]) >= 8]].append(rate)
        paid_days += "0" in desk.prompts()
    # The first kind is drawn three times, and the second every day.
    assert (fmean(rates["0"]), paid_days) == (pytest.approx(0.5, abs=0.2), 2)
    assert fmean(rates["1"]) == pytest.approx(0.5, abs=0.07)
