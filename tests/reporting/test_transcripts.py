import pytest

from passgate.records import Evidence, Message, Role, ToolCall, Turn
from passgate.reporting.page.transcripts import Gap, StepRow, TurnStart, side_by_side
from passgate.reporting.steps import Ignored
from support.reports import edited, run


def said(*texts, system="Be brief."):
    replies = [Message(role=Role.ASSISTANT, text=text) for text in texts]
    return Evidence(transcript=[Message(role=Role.SYSTEM, text=system), *replies])


def marks(*trials, ignored=None):
    return {
        row.marker: [step and step.marked for step in row.steps]
        for row in side_by_side(trials, ignored)
        if isinstance(row, StepRow) and row.marker
    }


def test_only_the_first_difference_is_marked():
    assert marks(said("a", "b c d", "e"), said("a", "b x d", "y")) == {
        "First difference": ["c", "x"]
    }


def test_an_edited_prompt_does_not_hide_where_the_behavior_changed():
    assert marks(said("a", "b"), said("a", "c", system="Be long.")) == {
        "First difference in the instructions": ["brief", "long"],
        "First difference": ["b", "c"],
    }


def test_a_transcript_that_ends_early_differs_there():
    assert marks(said("a", "b"), said("a")) == {"First difference": ["b", None]}


def test_equal_or_single_transcripts_have_no_mark():
    assert marks(said("a"), said("a")) == marks(said("a")) == {}


def test_calls_and_the_answer_stand_in_for_a_missing_transcript():
    call = ToolCall(name="read", args={"path": "a"}, result="no such file", is_error=True)
    steps = [row.steps[0] for row in side_by_side([Evidence(response="done", tools=[call])])]
    assert [(step.speaker, step.text) for step in steps] == [
        ("Call read", '{"path": "a"}'),
        ("Error of read", "no such file"),
        ("Agent", "done"),
    ]


def test_reported_calls_take_their_place_in_a_conversation():
    turns = [Turn(user="hi", response="hello"), Turn(user="pay", response="paid")]
    transcript = [
        Message(role=role, text=text, turn=number)
        for number, turn in enumerate(turns, 1)
        for role, text in ((Role.USER, turn.user), (Role.ASSISTANT, turn.response))
    ]
    tools = [ToolCall(name="pay", turn=2)]
    rows = side_by_side(
        [Evidence(response="paid", transcript=transcript, turns=turns, tools=tools)]
    )
    assert [e.number if isinstance(e, TurnStart) else e.steps[0].speaker for e in rows] == [
        *[1, "User", "Agent"],
        *[2, "User", "Call pay", "Result of pay", "Agent"],
    ]


def test_an_answer_that_the_agents_code_altered_is_shown():
    assert marks(said("yes"), edited(said("yes"), response="ye")) == {
        "First difference": [None, "ye"]
    }


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("/tmp/passgate-ab12_xyz/a.py", "/var/folders/T/passgate-00000000/a.py"),
        ("localhost:1234", "localhost:4321"),
        ("0b9f5c1e-7a52-4d0c-9f3e-2a6f1d8c4b70", "e3c1a9d2-15b8-4f6a-8c07-9d4e5b2a1f63"),
        ("at 10:15", "at 11:30"),
    ],
)
def test_what_a_replay_ignores_is_no_difference(one, other):
    ignored = Ignored.of(run({}, masks=[r"\d\d:\d\d\b", "(broken"]))
    assert marks(said(one), said(other), ignored=ignored) == {}
    trials = said(f"{one} yes {one}"), said(f"{other} no {other}")
    assert marks(*trials, ignored=ignored) == {"First difference": ["yes", "no"]}


@pytest.mark.parametrize("group", ["unordered", "appended"])
def test_text_that_may_only_move_is_still_compared(group):
    ignored = Ignored.of(run({}, masks=[rf"(?P<{group}><\w+>)"]))
    found = marks(said("<yes>"), said("<no>"), ignored=ignored)
    assert found == {"First difference": ["yes", "no"]}


def test_results_that_came_in_another_order_are_no_difference():
    a, b = (Message(role=Role.RESULT, tool="get", text=text) for text in "ab")
    assert marks(Evidence(transcript=[a, b]), Evidence(transcript=[b, a])) == {}


def test_code_in_a_call_gets_its_lines_back():
    call = ToolCall(name="write", args={"path": "a.py", "text": "if x:\n    y"})
    first = side_by_side([Evidence(tools=[call])])[0]
    assert first.steps[0].text == "path: a.py\ntext:\nif x:\n    y"


def test_shortening_never_cuts_the_difference_away():
    same, long = ["same"] * 500, "word " * 5_000
    trials = [said(*same, f"{long}{word} {long}", *same) for word in ("yes", "no")]
    rows = side_by_side(trials)
    assert marks(*trials) == {"First difference": ["yes", "no"]}
    assert len(rows) < 200
    assert sum(row.steps if isinstance(row, Gap) else 1 for row in rows) == 1_002
    assert len(str(rows)) < 50_000
