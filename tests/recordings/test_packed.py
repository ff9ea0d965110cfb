import random
import signal

import pytest

from passgate.errors import InputError, StoreError
from passgate.recordings import packed as packing
from passgate.recordings.file import read_recordings, recordings_path, write_recordings
from passgate.recordings.packed import Packed, limit_for
from passgate.records import Exchange, Recording
from support.echo import wait_until
from support.forked import start_forked
from support.provider import HANG, FakeProvider
from support.shop import Shop, model, tasks


def conversation(turns, trial=0, setup=(), joined=False):
    luck, messages, exchanges = random.Random(trial), [], []
    for _ in range(turns):
        messages.append({"role": "user", "content": luck.randbytes(1000).hex()})
        request = {"messages": str(messages) if joined else list(messages), "n": None}
        exchanges.append(Exchange(api="openai-chat", request=request, reply={"a": "é\u2028"}))
    return Recording(task="t", trial=trial, status="fail", exchanges=[*setup, *exchanges])


@pytest.mark.parametrize("joined", [False, True])
def test_a_recording_grows_with_its_conversation_and_comes_back_whole(joined):
    short, long = (Packed.of(conversation(turns, joined=joined)) for turns in (10, 80))
    assert len(long.traffic) < 8.5 * len(short.traffic)
    assert long.unpack() == conversation(80, joined=joined)


def test_an_oversized_recording_keeps_its_beginning():
    kept = Packed.of(conversation(50), limit=10_000).unpack()
    assert kept.cut
    assert 5 < len(kept.exchanges) < 10
    assert kept.exchanges == conversation(50).exchanges[: len(kept.exchanges)]


def test_a_trial_may_take_4_mb_while_all_fit_into_250():
    assert [limit_for(n) / 2**20 for n in (0, 62, 64, 1000)] == [4, 4, 250 / 64, 0.25]


def test_what_set_a_worker_up_has_a_limit_of_its_own(monkeypatch):
    index = [each.model_copy(update={"setup": True}) for each in conversation(20).exchanges]
    recording = conversation(1, setup=index)
    assert (packing.SETUP_LIMIT, Packed.of(recording, limit=5000).cut) == (16 * 2**20, False)
    monkeypatch.setattr(packing, "SETUP_LIMIT", 5000)
    kept = Packed.of(recording).unpack()
    assert (kept.cut, kept.exchanges[-1]) == (True, recording.exchanges[-1])
    assert 1 < len(kept.exchanges) < 7


def test_what_set_a_worker_up_is_written_once(tmp_path):
    index = [each.model_copy(update={"setup": True}) for each in conversation(50).exchanges]
    recordings = [Packed.of(conversation(1, trial, index)) for trial in range(10)]
    write_recordings(tmp_path / "run", recordings)
    path = recordings_path(tmp_path / "run")
    assert path.stat().st_size < 1.5 * len(recordings[0].setup)
    assert read_recordings(path) == recordings


def test_damage_and_later_formats_are_named(tmp_path):
    packed = Packed.of(conversation(2))
    with pytest.raises(StoreError, match="damaged"):
        packed.model_copy(update={"traffic": packed.traffic[8:]}).unpack()
    write_recordings(tmp_path / "run", [packed.model_copy(update={"format": 3})])
    with pytest.raises(InputError, match=r"recordings:1: it has format 3"):
        read_recordings(recordings_path(tmp_path / "run"))


@pytest.mark.parametrize("command", [["baseline", "refresh"], ["gate", "--live"]])
@pytest.mark.long
def test_a_killed_run_pays_for_no_reply_twice(scratch, command):
    with FakeProvider(model) as provider:
        shop = Shop(scratch, provider)
        shop.publish(suite=tasks(2, 6), run={"concurrency": 1})
        shop.edit('"found"', '"found it" if "c" in PROMPT else "found"')
        shop.edit("def reply(prompt):", "def reply(prompt):\n    global PROMPT; PROMPT = prompt")
        scratch.commit()
        # Each c task pays twice. The kill comes between the two, in the second of them.
        start = len(provider.requests)
        provider.replies = [lambda s: HANG if len(provider.requests) == start + 4 else model(s)]
        words = [*command, "--out", "../run.jsonl"]
        with start_forked(scratch, *words, env=shop.env) as process:
            wait_until(lambda: len(provider.requests) == start + 4)
            process.stop(signal.SIGKILL)
        shop.run(*words, "--resume", expect=0)
    paid = [each for each in scratch.trials("../run.jsonl") if each["reuse"]["live_from"]]
    assert len(provider.requests) - start == 2 * len(paid) + 1
    assert {each["reuse"]["paid"]["input_tokens"] for each in paid} == {20}
    assert not list(scratch.root.parent.glob("*.in-flight"))
