"""`gate.floor` with real agents, recordings and git."""

from support.courier import Courier, codes
from support.echo import Echo


def test_main_under_the_floor_blocks_for_free_until_a_change_mends_it(scratch, provider):
    courier = Courier(scratch, provider, tasks=6, gate={"floor": 0.8})
    courier.break_code("t0", "t1", "t2", "t3")
    courier.start()
    assert "under the floor of 80%" in courier.run("baseline", "refresh")[1]
    assert courier.run("check")[0] == 0
    assert "The floor would block a harmless change about" in courier.run("gate", "--plan")[1]

    courier.configure()
    code, result = courier.gate()
    assert (code, codes(result)[0], provider.requests) == (1, "below-floor", [])
    assert "settings-held" in codes(result)
    text = courier.run("gate", "--live", "--base", "main")[1]
    assert text.startswith("Below the floor. The pass rate of 33.3% is under the floor of 80%")
    assert "Passed before" in text and "broke" not in text

    courier.break_code()
    assert courier.gate()[0] == 0


def test_without_a_baseline_nothing_is_spent_and_the_report_says_that_it_is_untested(scratch):
    echo = Echo(scratch, gate={"floor": 0.8})
    echo.publish()
    result = scratch.json("gate", "--live")
    assert (codes(result), echo.calls()) == (["empty-store", "floor-untested"], [])
