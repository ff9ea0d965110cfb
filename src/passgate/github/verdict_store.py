"""Earlier verdicts, kept twice: in commit statuses and in the comment. Either alone is enough."""

from collections.abc import Callable
from functools import cache, reduce

from passgate.github import statuses
from passgate.github.comment import CommentDraft
from passgate.github.events import PullRequest
from passgate.github.job import ActionJob
from passgate.github.marker import Marker, ReportPlace, StickyComment, with_entry
from passgate.github.repository import GitHubRepository
from passgate.github.verdicts import CommitState, open_regression
from passgate.records import Amount

LOOK_BACK = 10
"""How many ancestors' statuses are read. Each run carries a regression forward to its own commit,
so this only has to bridge commits that had no run."""


def find_stickies(
    repository: GitHubRepository, number: int, suite: str | None, config: str
) -> list[StickyComment]:
    """Oldest first. There are several only if two runs raced to create the first."""
    stickies = filter(None, map(StickyComment.read, repository.own_comments(number)))
    return [sticky for sticky in stickies if sticky.marker.is_for(suite, config)]


def write_sticky(repository: GitHubRepository, number: int, text: str, marker: Marker) -> None:
    def find() -> int | None:
        stickies = find_stickies(repository, number, marker.suite, marker.config)
        return stickies[0].id if stickies else None

    repository.write_comment(number, marker.appended_to(text), find)


class VerdictStore:
    """Of one suite, for one change. Every method raises GitHubError in an outage."""

    def __init__(self, repository: GitHubRepository, job: ActionJob, suite: str | None) -> None:
        self._repository = repository
        self._job = job
        self._change = job.change()
        self._config = job.inputs.config.as_posix()
        self._stickies: list[StickyComment] = []
        self.suite = suite

    @property
    def sticky(self) -> StickyComment | None:
        """The comment, as it was when last read."""
        return self._stickies[0] if self._stickies else None

    def unread_warnings(self) -> list[str]:
        """A warning for each place in which the token was not allowed to look."""
        return [
            f"A regression may go unseen: earlier verdicts were not read from the {place}: {error}"
            for place, error in self._repository.unreadable.items()
        ]

    def recall(self) -> CommitState:
        """What is known of the head, with the regression that it inherits."""
        self._read_comments()
        if self.suite is None and self.sticky:
            self.suite = self.sticky.marker.suite
        entry_of = cache(self._entry)
        entry = entry_of(self._change.head)
        if entry.was_measured or entry.held_by:
            return entry
        return entry.but(held_by=self._inherited(entry_of))

    def recall_head(self) -> CommitState:
        self._read_comments()
        return self._entry(self._change.head)

    def measured_before(self, measured: Callable[[], str | None]) -> tuple[str, CommitState] | None:
        """An earlier commit of the pull request whose verdict is of today's agent and suite."""
        change = self._change
        marked = [commit for each in self._stickies for commit in reversed(each.marker.entries)]
        entries = {commit: self._marked(commit) for commit in marked}
        if change.number and change.before:
            entries[change.before] = self._entry(change.before)
        ours = (None, self._job.identity)
        settled = [(c, e) for c, e in entries.items() if e.settled and e.of and e.job in ours]
        now = measured() if settled else None
        same = (each for each in settled if each[1].of == now)
        return max(same, key=lambda each: each[1].regressed, default=None)

    def current(self) -> PullRequest | None:
        """The pull request as it is now; a re-run's event shows it as it was."""
        number = self._change.number
        return self._repository.pull_request(number) if number else None

    def queued(self, number: int) -> tuple[str, CommitState] | None:
        """The head of a merge group's pull request, and what is known of it."""
        if not (pull := self._repository.pull_request(number)):
            return None
        self._stickies = find_stickies(self._repository, number, self.suite, self._config)
        entry, carried = self._entry(pull.head.sha), pull.has(self._job.inputs.labels.accept)
        return pull.head.sha, entry.but(accepted=carried and entry.clearable and entry.accepted)

    def write_statuses(self, entry: CommitState) -> None:
        head = self._change.head
        written = self._repository.own_statuses(head)
        entry = _updated(statuses.read_entry(self._name, written), entry)
        link = {"target_url": self._job.run_url} if self._job.run_url else {}
        for fields in statuses.updates(self._name, entry, written):
            self._repository.set_status(head, fields | link)

    def write_comment(
        self, draft: CommentDraft, entry: CommitState, paid: Amount, *, is_news: bool
    ) -> None:
        """`is_news`: the draft holds trials that no other run has reported."""
        number, head = self._change.number, self._change.head
        if number is None:
            return
        current = self.current()
        self._read_comments()
        if self._is_late(current, is_news):
            return
        entry = _updated(self._marked(head), entry)
        marker = Marker(
            suite=self.suite,
            config=self._config,
            commit=head,
            run=max([self._job.run_id, *(each.marker.run for each in self._stickies)]),
            entries=with_entry(self.sticky.marker.entries if self.sticky else {}, head, entry),
            report=draft.report and ReportPlace.of(draft.report, draft.text),
            paid=paid,
        )
        write_sticky(self._repository, number, draft.text, marker)

    def write_marker(self, entry: CommitState) -> None:
        """Add a late run's verdict to a newer commit's comment, and leave its text as it is."""
        number, head, sticky = self._change.number, self._change.head, self.sticky
        if number and sticky and sticky.marker.commit != head:
            entries = with_entry(sticky.marker.entries, head, _updated(self._marked(head), entry))
            marker = sticky.marker.model_copy(update={"entries": entries})
            write_sticky(self._repository, number, sticky.text, marker)

    @property
    def _name(self) -> str:
        return self.suite or "default"

    def _read_comments(self) -> None:
        if number := self._change.number:
            self._stickies = find_stickies(self._repository, number, self.suite, self._config)

    def _marked(self, commit: str) -> CommitState:
        entries = (each.marker.entries.get(commit, CommitState()) for each in self._stickies)
        return reduce(CommitState.merged, entries, CommitState())

    def _entry(self, commit: str) -> CommitState:
        posted = statuses.read_entry(self._name, self._repository.own_statuses(commit))
        return posted.merged(self._marked(commit))

    def _inherited(self, entry_of: Callable[[str], CommitState]) -> str | None:
        change = self._change
        if change.number is None:
            return None
        lineage = self._repository.lineage(change.number, change.head)
        heads = [*filter(None, [change.before]), *(each.marker.commit for each in self._stickies)]
        nearby = lineage[: 1 + LOOK_BACK] + heads
        return open_regression(
            lineage,
            [commit for commit in heads if commit not in lineage],
            lambda commit: entry_of(commit) if commit in nearby else self._marked(commit),
        )

    def _is_late(self, current: PullRequest | None, is_news: bool) -> bool:
        head, run = self._change.head, self._job.run_id
        marker = self.sticky and self.sticky.marker
        if current is None:
            return bool(marker and marker.commit != head and marker.run > run)
        if current.head.sha == head:
            return False
        if marker and marker.commit != head:
            return not is_news or marker.commit == current.head.sha or marker.run >= run
        return not is_news


def _updated(stored: CommitState, entry: CommitState) -> CommitState:
    """Another run may have stored a final verdict since this one looked, and that must stay."""
    return stored.merged(entry).but(accepted=entry.accepted, broken=entry.broken)
