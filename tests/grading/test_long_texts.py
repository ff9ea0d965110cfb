"""A reason quotes the place that matters in a long text."""

import pytest

from support.grading import reason

LINES = [f"setting_{number} = {number}" for number in range(300)]
LONG = "\n".join([*LINES[:211], "retry_limit = 30", *LINES[211:]])
NEAREST = 'got "retry_limit = 30" as the nearest, in line 212'


def of_file(scratch, text, **condition):
    check = {"type": "file", "path": "a.cfg"} | condition
    return reason(scratch, check, act=lambda folder: (folder / "a.cfg").write_text(text))


@pytest.mark.parametrize(
    "condition",
    [
        {"contains": "retry_limit = 5"},
        {"contains": "setting_210 = 210\nretry_limit = 5"},
        {"regex": "retry_limit = [1-9]$"},
    ],
)
def test_a_long_file_that_lacks_a_line_shows_the_nearest(scratch, condition):
    assert of_file(scratch, LONG, **condition).endswith(NEAREST)


def test_without_a_near_line_it_says_so_and_a_short_file_is_quoted_whole(scratch):
    assert of_file(scratch, LONG, contains="import os").endswith("with no line like that")
    assert of_file(scratch, "a\nb", contains="import os").endswith('got "a\\nb"')


def test_a_long_answer_shows_the_nearest_words_or_else_how_it_begins(scratch):
    answer = "I looked it up. " * 50 + "Your refund is $1299.00 in all."
    found = reason(scratch, {"type": "contains", "value": "refund is $12.99"}, response=answer)
    assert 'got "…' in found
    assert "Your refund is $1299.00" in found
    other = reason(scratch, {"type": "contains", "value": "Monday"}, response=answer)
    assert 'got "I looked it up.' in other
