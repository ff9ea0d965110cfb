"""Which values may differ between a request and its recording, and what replies make of them."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from passgate.recordings.renaming import dated_by, is_outdated
from passgate.records import Exchange
from passgate.records.recording import Clock
from passgate.renaming.match import Match
from passgate.renaming.moments import moments
from passgate.renaming.names import Names

THEN = datetime(2026, 12, 31, 14, 5, 7, tzinfo=UTC)
NOW = THEN + timedelta(days=1, hours=2)
A, B, C, D = (f"{each * 7}1-7425-40de-944b-e07fc1f90ae7" for each in "abcd")


def clock(at, zone=0, **more):
    return Clock(began=at.timestamp() - 10, now=at.timestamp(), zone=zone * 3600, **more)


def matched(old, new, *masks, names=None, then=None, now=None):
    """The names after it, or None."""
    names = names or Names()
    match = Match(names, then or clock(THEN), now or clock(NOW), list(map(re.compile, masks)))
    if match.request({"input": old}, {"input": new}) != {"input": new}:
        return None
    match.take()
    return names


def taught(old, replayed):
    """After a replay of the unchanged agent, at once."""
    learned = matched(old, replayed, names=Names(learns=True), now=clock(THEN))
    return Names(learned.volatile if learned else None)


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y年%-m月%-d日", "%m/%d/%y", "%B %Y", "%A", "%Y", "%b %e", "%-I:%M%p"),
        *("%a %b %e %H:%M:%S UTC %Y", "%Y-%m-%d_%H-%M-%S", "run-%Y%m%d-%H%M%S.log", "%s", "%s123"),
        *("%Y-%m-%d %H:%M:%S,123", "%Y-%m", "%Y-%m-%d_%H%M%S", "%Y%m%d-%H%M", "%d/%b/%Y:%H:%M:%S"),
        *("%A, %B %d, %Y %I:%M %p", "datetime.datetime(%Y, %-m, %-d, %-H, %-M, %-S, 5)"),
    ],
)
def test_the_clock_may_move_on_in_any_format(form):
    def said(at):
        return f"It is {at.strftime(form.replace('%s', str(int(at.timestamp()))))} now."

    assert matched(said(THEN), said(NOW))
    assert not matched(said(THEN), said(NOW + timedelta(days=397, hours=1)))


def test_each_side_may_hide_another_padding():
    then, now = datetime(2027, 1, 2, 10, 1, tzinfo=UTC), datetime(2027, 1, 11, 14, 1, tzinfo=UTC)
    texts = [f"{each:%B %d, %Y %I:%M %p}" for each in (then, now)]
    assert matched(*texts, then=clock(then), now=clock(now))


def test_a_day_that_has_its_months_number_does_not_settle_their_order():
    then, now = (clock(datetime(2027, 2, day, 12, tzinfo=UTC)) for day in (1, 2))
    names = matched("01/02/2027", "02/02/2027", then=then, now=now)
    assert names.forward("On 01/02/2027.", then) == "On 02/02/2027."


@pytest.mark.parametrize(("name", "same"), [(None, True), ("America/Los_Angeles", False)])
def test_another_machine_may_have_another_zone_but_the_config_may_not(name, same):
    texts = f"{THEN - timedelta(hours=8):%F %R}", f"{NOW:%F %R}"
    assert bool(matched(*texts, then=clock(THEN, -8, zone_name=name))) is same


def test_a_weekday_that_the_live_part_names_stays():
    names = matched("Today is 2026-12-31", "Today is 2027-01-01")
    said = "Closed on Thursday."
    assert names.back(said, clock(THEN), clock(NOW), list) == (said, True)
    assert (names.forward(said, clock(THEN)), names.cannot_rename(said, clock(THEN))) == (
        said,
        False,
    )


@pytest.mark.parametrize(
    ("said", "files", "recorded", "sent"),
    [
        ("on 2027-01-01", "", "", "on 2026-12-31"),
        ("on 2027-01-01", "2027-01-01", "", None),
        ("on 2027-01-09", "", "2027-01-08", "on 2027-01-08"),
        ("on 2027-01-09", "", "2027-01-09", "on 2027-01-09"),
        ("on 2027-01-09", "2027-01-09", "", "on 2027-01-09"),
        ("on 2027-01-09", "", "2027-01-08, 2027-01-09", None),
        ("on 2027-01-09", "", "", None),
        ("on 1999-01-09", "", "", "on 1999-01-09"),
    ],
)
def test_a_date_in_the_live_part_is_set_back_only_if_that_is_sure(said, files, recorded, sent):
    names = Names(is_in_files=files.__contains__)
    matched("Today is 2026-12-31", "Today is 2027-01-01", names=names)
    text, is_sure = names.back(
        said, clock(THEN), clock(NOW), lambda: moments(recorded, THEN.date())
    )
    assert (text if is_sure else None) == sent


def test_a_day_that_was_picked_for_its_weekday_cannot_be_renamed():
    names = matched("Saturday? 2027-01-01 2027-01-02", "Saturday? 2027-01-02 2027-01-03")
    picked = [names.cannot_rename(each, clock(THEN)) for each in ("2027-01-01", "2027-01-02")]
    assert picked == [False, True]


def test_a_days_ending_is_written_anew():
    names = matched("the 31st of December", "the 1st of January")
    assert names.forward("December 31st, 2026", clock(THEN)) == "January 1st, 2027"


@pytest.mark.parametrize("masks", [(), (r"[\d-]+",), (r"\d",), ("Due .*",)])
@pytest.mark.parametrize(
    ("new", "same"),
    [
        ("Due 2027-01-31 here", True),
        ("Due 2027-01-30 here", True),
        ("Due 2027-02-01 here", False),
        ("Due 2027-01-04 here", False),
        ("Due 31.01.2027 here", False),
        ("Due 2027-1-31 here", False),
    ],
)
def test_a_date_keeps_its_format_and_distance_whatever_the_masks_say(masks, new, same):
    assert bool(matched("Due 2027-01-30 here", new, *masks)) is same


@pytest.mark.parametrize(("seconds", "same"), [(-13, True), (13, True), (-14, False), (14, False)])
def test_a_time_may_be_off_by_as_long_as_the_trials_have_run(seconds, same):
    later = NOW + timedelta(seconds=seconds)
    assert bool(matched(f"{THEN:%FT%TZ}", f"{later:%FT%TZ}")) is same


def test_a_time_may_be_from_when_the_worker_started():
    began = [THEN - timedelta(minutes=9), NOW - timedelta(minutes=2)]
    loaded = [(each.timestamp(), each.timestamp() + 1) for each in began]
    texts = [f"{each:%FT%T}" for each in began]
    assert matched(*texts, then=clock(THEN, loaded=loaded[0]), now=clock(NOW, loaded=loaded[1]))
    assert not matched(*texts)


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [("2026-12-31", "2027-01-01", True), ("2027-01-01", "2027-01-02", False)],
)
def test_todays_date_shows_which_zone_the_agent_uses(old, new, same):
    """It has become another day in UTC, and not ten hours to the east."""
    then, now = clock(THEN + timedelta(hours=9), 10), clock(THEN + timedelta(hours=11), 10)
    assert bool(matched(old, new, then=then, now=now)) is same


@pytest.mark.parametrize(
    ("files", "same"), [("", True), ("2027-03-02", False), ("2027-03-01 2027-03-02", True)]
)
def test_a_deadline_that_was_moved_by_just_a_day_is_an_edit(files, same):
    names = Names(is_in_files=files.__contains__)
    assert bool(matched("Until 2027-03-01", "Until 2027-03-02", names=names)) is same


@pytest.mark.parametrize(
    ("draws", "same"),
    [
        ((A, B, C), True),
        (("ord_8f3a2b", "ord_11c0d9", "ord_77aa01"), True),
        (("/tmp/tmpabcdefgh/a", "/tmp/tmpzyxwvuts/a", "/tmp/tmpqqqq_qqq/a"), True),
        (("db:5433", "db:6544", "db:7655"), True),
        (("took 0.91s", "took 12ms", "took 1.5 seconds"), True),
        (('"response_time": 1.2', '"response_time": 0.8', '"response_time": 11'), True),
        (("0:00:01.5", "0:00:02.25", "0:00:00.1"), True),
        (("order 123456", "order 654321", "order 111222"), True),
        (("userId: 123456", "userId: 654321", "userId: 111222"), True),
        (("is 3123456789", "is 3654321987", "is 3111222333"), True),
        (("paid 312345678", "paid 365432198", "paid 311122233"), False),
        ((A, A, C), False),
        (("ord_8f3a2b", "ord_11c0d9", "usr_77aa01"), False),
        (("ord_8f3a2b", "ord_11c0d9", "ord_77AA01"), False),
        (("ord_8f3a2b", "ord_11c0d9", "ord_77aa01ff"), False),
        (("no. 8f3a2", "no. 11c0d", "no. 77aa0"), False),
        (("approved", "rejected", "rejected"), False),
        (("costs 0.123456", "costs 0.654321", "costs 0.111111"), False),
        (("wait 30s", "wait 30s", "wait 3s"), False),
        (("wait 30s, took 1s", "wait 30s, took 2s", "wait 3s, took 3s"), False),
    ],
)
def test_only_what_the_unchanged_agent_varied_may_differ(draws, same):
    old, replayed, new = draws
    assert bool(matched(old, new, names=taught(old, replayed))) is same


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        *((f"{host}:20000", f"{host}:41234", True) for host in ("127.0.0.1", "localhost", "[::1]")),
        ("localhost:19999", "localhost:41234", False),
        ("db:20000", "db:41234", False),
    ],
)
def test_a_port_that_the_system_picks_needs_no_replay(old, new, same):
    assert bool(matched(old, new)) is same


@pytest.mark.parametrize("by_mask", [False, True])
@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ([A, B, A], [C, D, C], True),
        ([A, B, A], [C, D, D], False),
        ([A, B], [C, C], False),
        ([A, A], [A, C], False),
        ([A, A], [C, A], False),
    ],
)
def test_ids_are_renamed_one_to_one(old, new, same, by_mask):
    for texts in ((old, new), (" ".join(old), " ".join(new))):
        masks, names = ([r"[0-9a-f-]{36}"], None) if by_mask else ([], taught([A, B], [D, C]))
        assert bool(matched(*texts, *masks, names=names)) is same


def test_a_reply_gets_the_new_id_however_it_cuts_or_cases_it():
    names = matched(A, C, "[0-9a-f-]{36}")
    said = "{0} {0:.8} {1} x{0}"
    assert names.forward(said.format(A, A.upper()), None) == f"{C} {C[:8]} {C.upper()} x{A}"


def test_a_masked_number_is_left_alone_unless_the_model_repeats_it():
    names = matched("order 17 in 0.5s", "order 4 in 0.7s", r"[\d.]+")
    assert not names.cannot_rename("170 were done in 0.5s.", None)
    assert names.cannot_rename("That is order 17.", None)


def test_a_date_that_is_both_fixed_and_todays_cannot_be_renamed():
    names = matched(["Today: 2026-12-31", "2026-12-31"], ["Today: 2027-01-01", "2026-12-31"])
    assert names.cannot_rename("On December 31.", clock(THEN))
    assert not names.cannot_rename("Since July 4, 1776.", clock(THEN))


@pytest.mark.parametrize(
    ("asked", "said", "reach"),
    [
        ("Today is 2026-12-31.", "It is Thursday, December 31.", None),
        ("Today is 2026-12-31.", "Booked for 2027-01-01.", "day"),
        ("Today is 2026-12-31.", "See you on Friday.", "day"),
        ("Today is 2026-12-31.", "See you on January 5th.", "day"),
        ("Today is 2026-12-31. Book Jan 5 at 3pm.", "2027-01-05T15:00:00", None),
        ("Today is 2026-12-31.", "It ends on 2028-02-04.", "day"),
        ("Today is 2026-12-31.", "It ends on 2028-02-05.", None),
        ("Today is 2026-12-31.", "It is Thursday.", "day"),
        ("Today is 2026-12-31.", "Here is 2026-11.", "day"),
        ("It is 2026-12-31T09:05:07-05:00.", "I will call at 09:35.", "time"),
        ("Hi.", "Booked for 2027-01-01.", "day"),
        ("Hi.", "We close on Friday and on May 1, at 17:30.", None),
        ("It is 2026-12-31 14:05.", "I will call at 16:05.", "time"),
        ("It is 2026-12-31 14:05.", "See a[10:20] in a.py:12:30.", None),
    ],
)
def test_a_date_that_no_request_held_was_computed(asked, said, reach):
    reply = {"choices": [{"message": {"content": said}}], "model": "m-2027-01-09"}
    request = {"messages": [{"role": "user", "content": asked}]}
    dated = dated_by([Exchange(api="openai-chat", request=request, reply=reply, clock=clock(THEN))])
    assert (dated and dated.reach) == reach
    outdated = [is_outdated(dated, clock(each)) for each in (THEN + timedelta(hours=1), NOW)]
    assert outdated == [reach == "time", bool(reach)]
