"""What a change touches, and what reuse saved."""

from collections.abc import Mapping

from passgate.records import RunSummary, Touch
from passgate.records.wording import count
from passgate.reporting import display
from passgate.reporting.document import Block, Line, Paragraph, joined
from passgate.reporting.edits import step_in_words

STEPS_SHOWN = 3


def savings(run: RunSummary | None) -> list[Block]:
    if not (run and (found := run.reuse)):
        return []
    replayed = found.reused + found.touched
    fresh = run.trials - replayed
    line: Line = [
        f"This change touched {format(found.touched, ',') if found.touched else 'none'} of "
        f"{count(replayed, 'recorded trial')}.",
        *([" They first differ at ", *_steps(found.steps), "."] if found.steps else []),
        f" {count(fresh, 'more trial')} ran fresh." if fresh else "",
    ]
    return [Paragraph(line)]


def touched(touch: Touch) -> Line:
    """Of an offline replay."""
    trials = count(touch.trials, "trial")
    if not touch.touched_tasks:
        line: Line = [f"This change touches none of the baseline's {trials}."]
    else:
        line = [
            f"This change touches {touch.touched:,} of the baseline's {trials}, and "
            f"{touch.touched_tasks:,} of {count(touch.tasks, 'task')}.",
            *([" They first differ at ", *_steps(touch.steps), "."] if touch.steps else []),
        ]
    if touch.altered:
        altered = count(touch.altered, "trial")
        line.append(
            f" Without a new request, a grade or a gated metric differs, or a request is left out, "
            f"in {altered}."
        )
    if touch.unwatched:
        line.append(" The agent depends on a changed file that is not watched.")
    return line + ([" It alters no request and no grade."] if touch.same else [])


def price(touch: Touch) -> str:
    services = " It would call the other services again." if touch.services else ""
    if not touch.touched_tasks:
        return f"A live run would pay for no model request.{services}"
    rounds = f"up to {count(touch.max_rounds, 'round')} of trials"
    if not touch.round_tokens:
        return f"A live run would pay for the touched tasks, in {rounds}.{services}"
    each = (
        display.cost(touch.round_cost) if touch.round_cost else count(touch.round_tokens, "token")
    )
    return f"A live run takes {rounds}, at about {each} a round.{services}"


def _steps(steps: Mapping[str, int]) -> Line:
    if len(steps) == 1:
        return step_in_words(*steps)
    shown: list[Line] = [
        [*step_in_words(step), f" ({trials:,})"]
        for step, trials in list(steps.items())[:STEPS_SHOWN]
    ]
    return [*joined(shown, ", "), ", and elsewhere" if len(steps) > STEPS_SHOWN else ""]
