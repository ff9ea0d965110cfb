"""An agent with ids and dates, a strict provider and a clock, all in memory.

The agent creates two orders, reads the first, confirms it and answers. The model repeats what it
was told.
"""

import asyncio
import hashlib
import json
import random
import re
import string
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

from passgate.blame.refusals import Refusal, refusal
from passgate.host.deadline import Deadline
from passgate.models import wire
from passgate.models.formats import FORMATS
from passgate.models.meter import Meter
from passgate.models.requests import Reply, Request, Target
from passgate.models.waiting import Waits
from passgate.models.wire import Call, Result, Said, ToolSpec, as_value
from passgate.recordings.notation import Notation, Places
from passgate.recordings.packed import Packed
from passgate.recordings.renaming import Renaming
from passgate.recordings.trial import TrialRecording
from passgate.records import Trial
from passgate.renaming.names import Names

BASE62 = string.ascii_letters + string.digits


def _drawn(letters, length):
    return lambda rng: "".join(rng.choices(letters, k=length))


IDS = {
    "uuid": lambda rng: str(uuid.UUID(int=rng.getrandbits(128), version=4)),
    "hex": _drawn("0123456789abcdef", 32),
    "short": lambda rng: "ORD-" + _drawn("0123456789ABCDEF", 8)(rng),
    "prefixed": lambda rng: "ord_" + _drawn(BASE62, 24)(rng),
    "url-safe": _drawn(BASE62 + "-_", 22),
    "ulid": lambda rng: "01JG" + _drawn("0123456789ABCDEFGHJKMNPQRSTVWXYZ", 22)(rng),
    "digits": lambda rng: str(rng.randrange(10**11, 10**12)),
    "path": lambda rng: "/tmp/tmp" + _drawn(string.ascii_lowercase + "0123456789_", 8)(rng),
}
DATES = [
    *("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%m/%d/%Y", "%d/%m/%Y", "%-m/%-d/%Y", "%Y%m%d"),
    *("%B %-d, %Y", "%A, %B %d, %Y", "%a %d %b %Y", "%-d %B %Y", "%d-%b-%Y", "%Y-%m-%d (%A)"),
]
TIMES = [
    *("%Y-%m-%dT%H:%M:%S.%f+00:00", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M", "%a %b %e %H:%M:%S %Y"),
    *("%a, %d %b %Y %H:%M:%S GMT", "%B %-d, %Y at %-I:%M %p", "%b %e %H:%M", "%H:%M:%S", "%s"),
]
TOOLS = [ToolSpec(name, name, {"type": "object"}) for name in ("create", "get", "confirm")]


@dataclass
class Shop:
    """The agent. Its fields are what a change can edit."""

    api: str = "openai-chat"
    streams: bool = False
    ids: str = "uuid"
    date: str = "%Y-%m-%d"
    time: str = "%Y-%m-%dT%H:%M:%SZ"
    today: timedelta = timedelta()
    deadline: datetime = datetime(2031, 3, 14)
    expiry: int = 30
    campaign: str = "7c9e6679-7425-40de-944b-e07fc1f90ae7"
    swaps: bool = False
    amount: int = 1250000
    confirmation: str = "confirmed"

    async def run(self, backend, clock, folder, rng):
        """Its answer, and the one that would be right."""
        form, orders = FORMATS[self.api], {}
        today = _written(clock.now + self.today, self.date)
        system = f"Today is {today}. Offers end {self.deadline:{self.date}}. See {self.campaign}."
        messages = [{"role": "user", "content": f"Order twice, and file it in {folder}/out."}]

        def tool(name, args):
            if name == "create":
                order = {"id": IDS[self.ids](rng), "at": _written(clock.now, self.time)}
                order["expires"] = _written(clock.now + timedelta(self.expiry), self.date)
                orders[order["id"]] = order
                return order | {"amount": self.amount, "log": f"took {rng.random():.4f}s"}
            if args.get("id") not in orders or args.get("folder") != f"{folder}/out":
                return {"error": "no such order"}
            order = orders[args["id"]]
            if name == "get":
                return order | {"id": [*orders][-1]} if self.swaps else order
            return order | {"status": self.confirmation, "on": _written(clock.now, self.time)}

        while True:
            body, echo = await self._ask(backend, form.request(system, messages, TOOLS))
            if not (turn := form.read(body)).calls:
                first = next(iter(orders.values()))
                return turn.text, _answer(first, today, self.confirmation)
            texts = [json.dumps(tool(each.name, each.args)) for each in turn.calls]
            results = [Result(e.id, t, t, False) for e, t in zip(turn.calls, texts, strict=True)]
            said, *answers = form.follow_up(body, results)
            messages += [*(echo or [said]), *answers]

    async def _ask(self, backend, body):
        """With the pieces of a stream, as Gemini's clients keep them."""
        form, events = FORMATS[self.api], []

        async def relay(event):
            events.append(event)

        request = Request(form, body, Target(path=form.PATH), relay if self.streams else None)
        reply = await backend.send(request)
        if not self.streams:
            return reply.body, None
        payloads = [as_value(e.data) for e in events if e.data.startswith("{")]
        echo = self.api == "gemini" and [each["candidates"][0]["content"] for each in payloads]
        if self.api == "openai-responses":
            deltas = (e["delta"] for e in payloads if e["type"] == "response.output_text.delta")
            assert "".join(deltas) == form.read(form.assemble(payloads)).text
        return form.assemble(payloads), echo


def _written(at, form):
    return str(int(at.timestamp())) if form == "%s" else f"{at:{form}}"


def _answer(order, today, status):
    return f"{today}: order {order['id']} of {order['at']} is {status} until {order['expires']}."


@dataclass
class StrictProvider:
    """It signs each reply over all that came before it, and checks every signature."""

    clock: object
    rng: random.Random
    last_words: object = None
    """Makes the answer of the orders and the system prompt, in place of the usual one."""
    requests: list = field(default_factory=list)
    signed: dict = field(default_factory=dict)

    async def send(self, request):
        form, body = request.format, request.body
        self.requests.append(body)
        self._verify(body)
        history = list(form.history(body))
        system, prompt = [each.text for each in history if isinstance(each, Said)][:2]
        results = [as_value(each.text) for each in history if isinstance(each, Result)]
        text, calls = self._decide(system, prompt, results)
        reply = form.compose(f"r{len(self.requests)}", text, calls)
        thought = f"I have {json.dumps(results)}. {system} {prompt}"
        signature = "sig" + _digest(self.rng.random())
        self.signed[signature] = _digest(body), thought, text, [e.args for e in calls]
        _sign(reply, thought, signature)
        self.clock.now += timedelta(seconds=self.rng.uniform(0.5, 9))
        with patch.object(wire, "halves", self._cut):
            for event in form.events(reply) if request.relay else ():
                await request.relay(event)
        return Reply(reply, form.read(reply))

    def _decide(self, system, prompt, results):
        if any("error" in each for each in results):
            return "That failed.", []
        number, today = f"call_{len(results)}", re.search("Today is (.*?)\\. Offers", system)[1]
        if len(results) < 2:
            return f"It is {today}.", [Call(number, "create", {})]
        args = {"id": results[0]["id"], "folder": prompt.split()[-1].rstrip(".")}
        if len(results) < 4:
            text = f"Now for {args['id']}, made {results[0]['at']}."
            return text, [Call(number, ["get", "confirm"][len(results) - 2], args)]
        if self.last_words:
            return self.last_words(results, today), []
        return _answer(results[-1], today, results[-1]["status"]), []

    def _cut(self, text):
        cuts = sorted(self.rng.sample(range(1, len(text)), min(max(len(text) - 1, 0), 6)))
        return [text[i:j] for i, j in zip([0, *cuts], [*cuts, None], strict=True) if text]

    def _verify(self, body):
        key = next(each for each in ("messages", "input", "contents") if each in body)
        messages = body[key]
        for place, message in enumerate(messages):
            for signature in re.findall(r"sig[0-9a-f]{16}", json.dumps(message))[:1]:
                start = end = place
                while _is_the_models(messages[start - 1]):
                    start -= 1
                while end < len(messages) and _is_the_models(messages[end]):
                    end += 1
                before, thought, text, arguments = self.signed[signature]
                strings = list(_strings(messages[start:end]))
                is_whole = thought in strings and text in "".join(_strings(messages[start:end], 1))
                is_whole &= all(each in strings for args in arguments for each in args.values())
                if before != _digest(body | {key: messages[:start]}) or not is_whole:
                    raise refusal(400, {"error": {"message": "Invalid signature"}}, {})


def _is_the_models(message):
    is_item = message.get("type") in ("reasoning", "function_call", "thought", "model_output")
    return is_item or message.get("role") in ("assistant", "model")


def _strings(value, only_said=False, key=""):
    if isinstance(value, str) and key == "arguments":
        yield from () if only_said else _strings(json.loads(value))
    elif isinstance(value, str):
        yield from [value] * (key in ("text", "content") or not only_said)
    elif isinstance(value, dict):
        for name, each in value.items():
            yield from _strings(each, only_said, name)
    elif isinstance(value, list):
        for each in value:
            yield from _strings(each, only_said, key)


def _digest(value):
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def _sign(reply, thought, signature):
    if "choices" in reply:
        details = [{"type": "reasoning.text", "text": thought, "signature": signature}]
        reply["choices"][0]["message"]["reasoning_details"] = details
    elif "output" in reply:
        summary = [{"type": "summary_text", "text": thought}]
        item = {"type": "reasoning", "summary": summary, "encrypted_content": signature}
        reply["output"].insert(0, item)
    elif "steps" in reply:
        summary = [{"type": "text", "text": thought}]
        reply["steps"].insert(0, {"type": "thought", "summary": summary, "signature": signature})
    elif "content" in reply:
        block = {"type": "thinking", "thinking": thought, "signature": signature}
        reply["content"].insert(0, block)
    else:
        parts = reply["candidates"][0]["content"]["parts"]
        parts[-1]["thoughtSignature"] = signature
        parts.append({"text": thought, "thought": True})


class World:
    def __init__(self, seed=0, now=datetime(2026, 12, 30, 14, 5, 7, tzinfo=UTC)):
        self.rng = random.Random(seed)
        self.clock = SimpleNamespace(now=now)
        self.provider = StrictProvider(self.clock, self.rng)

    def later(self, **delta):
        self.clock.now += timedelta(**delta)

    def trial(self, shop, source=None, *, live=True, learns=False, masks=(), guesses=False):
        """A gate's, a refresh's or a replay."""
        before = len(self.provider.requests)
        folder = Path(f"/tmp/passgate-{IDS['hex'](self.rng)[:8]}")
        names = Names(set((source and source.volatile) or ()), learns=learns)
        notation = Notation(Places(folder, Path("/project"), "session"), [], {}, {})
        with patch("time.time", lambda: self.clock.now.timestamp()):
            renaming = Renaming(names, "UTC", guesses=guesses)
            recording = TrialRecording(source, offline=not live, keep=True, renaming=renaming)
            upstream, masks = live and self.provider, list(map(re.compile, masks))
            waits = Waits(Deadline(3600))
            backend = recording.serve(upstream or None, lambda: notation, masks, waits, Meter())
            answer, right = None, ""
            with suppress(Refusal):
                answer, right = asyncio.run(shop.run(backend, self.clock, folder, self.rng))
            reuse, passed = recording.reuse(), answer == right
            trial = Trial(task="t", trial=0, status="pass" if passed else "fail", reuse=reuse)
            kept = Packed.of(recording.recording(trial, [])).unpack()
        return SimpleNamespace(
            answer=answer,
            right=right,
            passed=passed,
            reuse=reuse,
            same=bool(trial.reused and not recording.shortfall),
            paid=len(self.provider.requests) - before,
            recording=kept,
            volatile=sorted(names.volatile),
        )

    def refresh(self, shop, source=None, **options):
        """The trial, whose recording has been replayed once."""
        done = self.trial(shop, source, **options)
        self.later(seconds=20)
        replayed = self.trial(shop, done.recording, live=False, learns=True, **options)
        done.recording = done.recording.model_copy(update={"volatile": replayed.volatile})
        return done
