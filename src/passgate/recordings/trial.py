"""One trial's recording, for its agent, its simulated user and its judge: the one that it starts
from, the replies that it has in flight, and the one that it leaves."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, get_args

from passgate.models.meter import Meter
from passgate.models.requests import Backend
from passgate.models.waiting import Waits
from passgate.recordings.asker import RecordedAsker, Speaker
from passgate.recordings.continuation import Continuation
from passgate.recordings.excerpts import without_repeats
from passgate.recordings.in_flight import InFlight
from passgate.recordings.lookup import NEW_REQUEST, Course
from passgate.recordings.notation import HTTP, Notation, Places, only_reads
from passgate.recordings.recorder import Recorder, Tape
from passgate.recordings.renaming import Renaming, is_outdated
from passgate.recordings.replay import IMPATIENT, ReplayContext, ReplayedModel
from passgate.records import ErrorKind, Exchange, Recording, Reuse, Status, Trial, Usage
from passgate.renaming.names import Names
from passgate.storage.scrubbing import scrub_exchange

if TYPE_CHECKING:
    from passgate.models.asking import Asker

USER_ATTEMPTS = 3
"""At one message of the simulated user."""


class TrialRecording:
    def __init__(
        self,
        source: Recording | None = None,
        in_flight: InFlight | None = None,
        kept: Sequence[Recording] = (),
        *,
        offline: bool = False,
        keep: bool = False,
        renaming: Renaming | None = None,
    ) -> None:
        """`offline` refuses what `source` does not hold. `keep` has the traffic written down.

        `kept` are recordings of earlier gates, which answer in turn where `source` does not.
        """
        self._kept = without_repeats(source, kept)
        self.source = source
        self.renaming = renaming or Renaming(Names(set((source and source.volatile) or ())))
        self.renaming.recorded = [e for own in (source, *self._kept) if own for e in own.exchanges]
        self.course = Course()
        if offline and source:
            self.course.outdated = is_outdated(source.dated, self.renaming.now())
        self._in_flight = in_flight
        self._offline = offline
        self._keep = keep
        self._tape = Tape()
        self._meter = Meter()
        self._replayed: ReplayedModel | None = None
        self._resumed: ReplayedModel | None = None
        self._carrying: list[ReplayedModel] = []
        """One for each of `kept`, the last first."""
        self._askers: dict[Speaker, RecordedAsker] = {}
        self._exchanges: list[Exchange] | None = None
        self._has_started = True

    def for_start(self, known: Sequence[Exchange]) -> "TrialRecording":
        """For what a worker asks while it starts, which is no part of the trial.

        It is not paid for again where it is `known` from another worker's start.
        """
        source, names = self.source, self.renaming.names
        if known and not self._offline:
            own = source or Recording(task="", status=Status.PASS, exchanges=[])
            source = own.model_copy(update={"exchanges": [*own.exchanges, *known]})
        anew = Names(names.volatile, learns=names.learns, is_in_files=names.is_in_files)
        renaming = Renaming(anew, self.renaming.zone_name)
        return TrialRecording(
            source, self._in_flight, self._kept, offline=self._offline, keep=True, renaming=renaming
        )

    def end_at(self, start: "TrialRecording") -> None:
        """The worker did not start, so the trial got no further."""
        self.course, self._replayed, self._resumed = start.course, start._replayed, start._resumed
        self._has_started = False

    def serve(
        self,
        upstream: Backend | None,
        notation: Callable[[], Notation],
        masks: Sequence[re.Pattern[str]],
        waits: Waits,
        meter: Meter,
    ) -> Backend:
        """Stand between the agent and `upstream`, of which only services are called offline."""
        self._meter, in_flight, source = meter, self._in_flight, self.source
        if upstream and not (self._offline or self._keep or in_flight or source or self._kept):
            return upstream
        context = ReplayContext(notation(), masks, waits, self._tape, self.renaming, self.course)
        if self._offline or not upstream:
            recorded = source.exchanges if source else ()
            self._replayed = ReplayedModel(recorded, context, services=upstream)
            return self._replayed
        backend = upstream
        if self._keep or in_flight:
            on_reply = in_flight.add if in_flight else None
            backend = Recorder(
                backend, context.notation, waits, self._tape, self.renaming, on_reply
            )
        backend = Continuation(backend, self.renaming, self.course, context.notation.places)
        context = replace(context, continuation=backend)
        if earlier := in_flight and [
            e for e in in_flight.earlier if e.api not in get_args(Speaker)
        ]:
            backend = self._resumed = ReplayedModel(earlier, context, live=backend, paid=True)
        for each in reversed(self._kept):
            backend = ReplayedModel(each.exchanges, context, live=backend, paid=True)
            self._carrying.append(backend)
        if source:
            backend = self._replayed = ReplayedModel(source.exchanges, context, live=backend)
        return backend

    def user(self, live: "Asker | None", places: Places) -> RecordedAsker:
        return self._asker("user", live, self.source.spoken if self.source else (), places)

    def judge(self, live: "Asker | None", places: Callable[[], Places]) -> RecordedAsker | None:
        """None leaves it to the grader, which asks the live judge if it has one."""
        follows = self._replayed and not (self.course.miss or self.course.doubt)
        recorded = self.source.judged if self.source and follows else None
        if self._offline:
            # A proof asks the judge live.
            wanted = recorded is not None and not live
        else:
            wanted = bool(live and (self._keep or self.source or self._in_flight))
        return self._asker("judge", live, recorded or (), places()) if wanted else None

    @property
    def exchanges(self) -> list[Exchange]:
        """The agent's."""
        return self._tape.exchanges if self._exchanges is None else self._exchanges

    def note_setup(self, setup: list[Exchange], *, is_first: bool) -> None:
        """`setup` is what the trial's worker may have asked for only once. Its first trial adds to
        that, as many programs build their index at the first request."""
        own = self._tape.exchanges
        if is_first:
            setup += as_setup([each for each in own if each.api == HTTP])
            kept = (each for each in own if not only_reads(each))
            own = [each.model_copy(update={"maybe_setup": each.api == HTTP}) for each in kept]
        sent = [each.request for each in own]
        before = [each for each in setup if only_reads(each) or each.request not in sent]
        self._exchanges = [*before, *own] if self._tape.exchanges else []

    @property
    def is_set_aside(self) -> bool:
        """It could not go on from its recorded replies, and so says nothing of the agent."""
        return self.course.refused or (self.course.outdated and not self._offline)

    @property
    def difference(self) -> str | None:
        """Offline: where the agent or its user first left the recording."""
        miss = self.course.miss
        return miss.text if miss and self._offline and self.course.left_by != "judge" else None

    @property
    def shortfall(self) -> str | None:
        """What the agent left unsent, though all that it sent matched."""
        follows = self._has_started and not self.difference
        return self._replayed.shortfall if self._replayed and follows else None

    @property
    def user_usage(self) -> Usage | None:
        user = self._askers.get("user")
        return Usage.total([*user.saved, *user.paid]) if user else Usage()

    @property
    def agent_saved(self) -> Usage | None:
        return Usage.total(self._meter.saved)

    def carried(self) -> Usage | None:
        """The cost of the replies that it took from an earlier attempt or an earlier gate."""
        taken = self._taken_from_kept()
        if self._in_flight and (billed := set(map(id, self._in_flight.billed))):
            resumed = [*(self._resumed.served if self._resumed else ())]
            resumed += (each for asker in self._askers.values() for each in asker.exchanges)
            taken += (each for each in resumed if id(each) in billed)
        return Usage.total(each.usage for each in taken) if taken else None

    @property
    def is_kept(self) -> bool:
        """Whether earlier gates answered all that the baseline did not."""
        has_paid = any(len(each.paid) > len(each.carried) for each in self._askers.values())
        has_left = any(each.has_left for each in self._carrying[:1])
        return bool(self._taken_from_kept()) and not (has_paid or has_left)

    def _taken_from_kept(self) -> list[Exchange]:
        asked = (each for asker in self._askers.values() for each in asker.carried)
        return [*(each for model in self._carrying for each in model.served), *asked]

    def reuse(self) -> Reuse | None:
        is_continued = any(each and each.served for each in (self._replayed, *self._carrying))
        refused = self.course.refused and is_continued
        askers = self._askers.values()
        paid = Usage.total([*self._meter.paid, *(usage for e in askers for usage in e.paid)])
        if not self.source:
            if not (self._kept and (refused or self.course.outdated)):
                return None
            return Reuse(live_from="agent", refused=refused, outdated=not refused, paid=paid)
        course, replayed = self.course, self._replayed
        miss, user = course.miss, self._askers.get("user")
        step = miss.step if miss and course.doubt != IMPATIENT else course.doubt
        if self.source.cut and step == NEW_REQUEST:
            step = "the end of a recording that was too large to keep whole"
        by_judge_alone = course.left_by == "judge" and course.doubt
        return Reuse(
            before=self.source.status,
            replies=len(replayed.served) if replayed else 0,
            user_replies=len(user.saved) if user else 0,
            live_from="agent" if by_judge_alone or (course.doubt and not miss) else course.left_by,
            step=course.doubt if by_judge_alone else step,
            difference=miss.text if miss and not by_judge_alone else None,
            edits=list(miss.edits) if miss and not by_judge_alone and step == miss.step else [],
            refused=refused,
            number=self.source.trial,
            moved=self.renaming.names.dates.is_later,
            outdated=course.outdated,
            paid=paid,
            saved=Usage.total([*self._meter.saved, *(usage for e in askers for usage in e.saved)]),
        )

    def recording(self, trial: Trial, secrets: Sequence[str]) -> Recording:
        source, exchanges = self.source, self.exchanges
        if source and trial.reused and not trial.graded:
            # A mishap of ours is no reason to pay for the rest of it again.
            return source.model_copy(update={"trial": trial.trial, "status": trial.status})
        spoken, judged = (
            e.exchanges if (e := self._askers.get(s)) else [] for s in ("user", "judge")
        )
        if trial.error and trial.error.kind is ErrorKind.USER:
            spoken = spoken[:-USER_ATTEMPTS]
        clean = {id(each.request) for each in self.renaming.recorded}
        clean.update(id(e.request) for asker in self._askers.values() for e in asker.carried)

        def kept(exchange: Exchange) -> Exchange:
            if id(exchange.request) in clean:
                return exchange
            has_own_values = exchange.api in (HTTP, *get_args(Speaker)) and not exchange.setup
            exchange = self.renaming.as_recorded(exchange) if has_own_values else exchange
            return scrub_exchange(exchange, secrets)

        is_learned = source and source.volatile is not None and trial.reused
        return Recording(
            task=trial.task,
            trial=trial.trial,
            status=trial.status,
            exchanges=list(map(kept, exchanges)),
            spoken=list(map(kept, spoken)),
            judged=list(map(kept, judged)),
            volatile=sorted(self.renaming.names.volatile) if is_learned else None,
            faithful=bool(is_learned and source and source.faithful),
            dated=source and source.dated,
        )

    def can_go_on(self, trial: Trial) -> bool:
        is_outage = bool(trial.error and trial.error.kind is ErrorKind.PROVIDER)
        return is_outage and not (trial.graded or self.is_set_aside)

    def _asker(
        self, speaker: Speaker, live: "Asker | None", recorded: Sequence[Exchange], places: Places
    ) -> RecordedAsker:
        kept = [
            e for own in self._kept for e in (own.spoken if speaker == "user" else own.judged or ())
        ]
        asker = RecordedAsker(
            speaker, live, recorded, kept, places, self.course, self.renaming, self._in_flight
        )
        return self._askers.setdefault(speaker, asker)


def as_setup(exchanges: Sequence[Exchange]) -> list[Exchange]:
    return [each.model_copy(update={"setup": True}) for each in exchanges]
