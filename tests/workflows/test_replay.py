"""What an offline replay notices of a changed agent."""

import asyncio
import json

import pytest

from passgate.gating import reuse
from passgate.recordings.packed import Packed
from passgate.records import Recording
from passgate.running.runner import Runner
from support.agents import command_rig
from support.echo import task
from support.gates import aligned, run_of
from support.loading import load
from support.provider import FakeProvider, Raw, fail, sse


def states(report):
    return {each["task"]: (each["state"], each["detail"]) for each in report["replays"]}


def test_check_tells_a_broken_tool_from_a_stale_prompt_without_key_or_network(shop):
    shop.scratch.git("remote", "add", "origin", shop.scratch.root.with_name("gone.git"))
    shop.scratch.git("update-ref", "refs/remotes/origin/passgate-baseline", "passgate-baseline")
    shop.edit('return "cancelled"', 'return {}["order"]')
    shop.edit("prompt]", 'prompt.replace("l0", "other")]')
    shop.edit('return said["content"]', 'return "no" if prompt == "l1" else said["content"]')
    found = states(shop.check(expect=1))
    assert [each[0] for each in found.values()] == ["broken", "stale", "broken", "same"]
    for name, words in [("c0", "KeyError"), ("l0", "other"), ("l1", "yes")]:
        assert words in found[name][1]
    assert "cannot be reached" in shop.scratch.passgate("check", "--fetch", expect=3).stderr


def test_a_live_run_never_reads_a_recording(courier):
    assert courier.run("run", "--live", "--task", "t0", "--trials", 2)[0] == 0
    assert len(courier.provider.requests) == 4


def recorded(scratch, code, *replies, **config):
    with FakeProvider(*replies) as provider:
        return command_rig(scratch, code, **{"model": {}} | config).live(
            provider.env(), record=True
        )


def replayed(scratch, attempt, code, timeout=60, **config):
    return command_rig(scratch, code, **{"model": {}} | config).replay(attempt, timeout=timeout)


def test_a_stream_is_replayed_in_the_pieces_that_it_came_in(scratch):
    code = """
        lines = post({"messages": [{"role": "user", "content": "Hi"}], "stream": True})
        chunks = [json.loads(line[6:]) for line in lines if line.startswith(b"data: {")]
        print([[e["delta"]["content"] for e in chunk["choices"]] for chunk in chunks])
    """
    choices = [[], *([{"delta": {"content": each}}] for each in ("hm", "</think>", "yes"))]
    events = [*(json.dumps({"choices": each}) for each in choices), "[DONE]"]
    attempt = recorded(scratch, code, sse("".join(f"data: {each}\n\n" for each in events)))
    again = replayed(scratch, attempt, code)
    assert again.evidence.response == "[[], ['hm'], ['</think>'], ['yes']]"
    counted = code.replace("True", 'True, "stream_options": {"include_usage": True}')
    assert (again.reuse.step, replayed(scratch, attempt, counted).reuse.step) == (None, "streaming")


def test_only_a_new_probe_keeps_a_change_from_being_the_same(scratch):
    code = 'post({}, "/v1/a", method="GET").read(); ask("Hi")'
    attempt = recorded(scratch, code, lambda seen: fail(404) if seen.method == "GET" else "yes")
    assert replayed(scratch, attempt, code).reuse.step is None
    assert replayed(scratch, attempt, code.replace("/a", "/models")).reuse.step == "GET /v1/models"


def test_no_value_of_a_header_is_kept_and_a_mask_can_leave_one_out(scratch):
    code = 'post({"messages": []}, **{"cf-access": "hush" + os.urandom(4).hex()}).read()'
    attempt = recorded(scratch, code, "yes")
    again = replayed(scratch, attempt, code)
    assert (again.reuse.step, "hush" in f"{attempt.exchanges} {again.difference}") == (
        "the headers",
        False,
    )
    assert (
        replayed(scratch, attempt, code, replay={"mask": ["header cf-access"]}).difference is None
    )


@pytest.mark.parametrize("header", ["x-portkey-provider", "x-stainless-read-timeout"])
def test_a_header_that_steers_the_reply_counts(scratch, header):
    attempt = recorded(scratch, 'post({"messages": []}).read()', "yes")
    code = f'post({{"messages": []}}, **{{"{header}": "1"}}).read()'
    assert replayed(scratch, attempt, code).reuse.step == "the headers"


def test_a_change_in_what_is_asked_of_a_service_is_stale(scratch):
    code = """
        headers = {"ledger": "real", "traceparent": os.urandom(8).hex()}
        post({"order": 1}, "/providers/shop/refund", **headers).read()
        ask("Hi")
    """

    def at(address):
        return {"shop": {"base_url": address, "url_env": "SHOP_URL"}}

    with FakeProvider(Raw("done")) as shop:
        attempt = recorded(scratch, code, "yes", providers=at(shop.root))
    for same, changed, address in [
        (True, code, shop.root),
        (False, code.replace("post(", "0 and post("), shop.root),
        (False, code.replace("post(", 'for _ in "ab": post('), shop.root),
        (False, code.replace("real", "test"), shop.root),
        (False, code, f"{shop.root}/old"),
    ]:
        again = replayed(scratch, attempt, changed, providers=at(address))
        assert (not (again.difference or again.shortfall)) == same, changed


def test_a_parameter_that_the_config_replaces_is_noted_and_still_compared(scratch):
    model = {"params": {"temperature": 0}}
    attempt = recorded(scratch, 'ask("Hi", temperature=1)', "yes", model=model)
    [use] = attempt.models
    assert (use.asked, use.name) == ("mine", "fake-model")
    assert (list(use.replaced), use.own) == (["temperature"], {"temperature": ["1"]})
    assert replayed(scratch, attempt, 'ask("Hi", temperature=2)', model=model).difference


def test_requests_side_by_side_share_their_time_until_they_take_turns(scratch):
    code = """
        from concurrent.futures import ThreadPoolExecutor
        print([*ThreadPoolExecutor(3).map(ask, "abc")][0]["content"])
    """
    attempt = recorded(scratch, code, "yes")
    attempt.exchanges = [
        e.model_copy(update={"start": 0, "seconds": 20}) for e in attempt.exchanges
    ]
    assert replayed(scratch, attempt, code, timeout=50).evidence.response == "yes"
    assert "timed out" in replayed(scratch, attempt, code.replace("(3)", "(1)"), timeout=50).failure


@pytest.mark.parametrize(
    ("seconds", "waits", "tested", "reused"),
    [(0.25, 30, False, True), (0.26, 30, True, True), (30, 0.5, True, False)],
)
def test_an_agent_that_no_longer_waits_reuses_nothing(
    scratch, monkeypatch, seconds, waits, tested, reused
):
    [exchange] = recorded(scratch, 'ask("t")', "t").exchanges
    exchanges = [exchange.model_copy(update={"seconds": seconds})]
    packed = Packed.of(Recording(task="t", trial=0, status="pass", exchanges=exchanges))
    command_rig(scratch, f'print(ask("t", timeout={waits})["content"])', model={})
    suite, attempt, replays = load(scratch, {"tasks/a.yaml": task("t")}), Runner.attempt, []
    monkeypatch.setattr(Runner, "attempt", lambda *given: replays.append(given) or attempt(*given))
    baseline = aligned(run_of({"t": [{"recorded": True}]}), recordings=[packed])
    is_impatient = asyncio.run(reuse.Reusable(baseline, suite.config).test_patience(suite))
    paced = [e.seconds for *_, own in replays for e in own.exchanges if e.in_real_time]
    assert (paced, not is_impatient) == ([0.9 * seconds] * tested, reused)
