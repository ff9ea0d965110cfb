"""Trials that a refresh paid for and could not store. The next one of that commit uses them."""

import logging
import shutil
import tempfile
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from passgate.errors import InputError
from passgate.recordings.file import read_recordings, recordings_path, write_recordings
from passgate.recordings.in_flight import clear_in_flight, in_flight_folder
from passgate.records import RunHeader, Trial
from passgate.storage.runfile import Output, has_content, read_run, stream_run, write_run
from passgate.suite.suite import Project
from passgate.workflows.identity import digest_of

log = logging.getLogger(__name__)

_KEPT_FOR = timedelta(days=30)


class Unstored:
    """A link in the user's cache folder leads to the run file, wherever that is.

    It is made before the first trial, so that it also outlives a kill.
    """

    def __init__(self, project: Project) -> None:
        git, config = project.git, project.config
        url = git.ask("remote", "get-url", config.baseline.remote) or str(git.top())
        store = url.rpartition("://")[2].rpartition("@")[2].removesuffix(".git")
        name = digest_of(store, config.name, git.commit())
        self._project = project
        self.private_file = _folder(project) / f"{name}.jsonl"
        """A place for the run file, for a caller that has no lasting one of its own."""

    def take_over(self, output: Output, header: RunHeader) -> Output:
        """Start `output` with the trials that are of use to the run that `header` plans."""
        link = self._link(header)
        earlier = link.resolve()
        is_free = output.overwrite or not has_content(output.path)
        may_write = (is_free or earlier == output.path.resolve()) and not output.resume
        with suppress(InputError):
            if may_write and has_content(earlier) and self._copied(earlier, output.path, header):
                output = Output(output.path, resume=True)
        if is_free or output.resume:
            link.unlink(missing_ok=True)
            link.symlink_to(output.path.absolute())
        return output

    def forget(self, header: RunHeader) -> None:
        self._link(header).unlink(missing_ok=True)

    def _link(self, header: RunHeader) -> Path:
        """One for each agent, so that a refresh that is set up wrongly loses nothing."""
        return self.private_file.with_suffix(f".{_agent_key(header)}.link")

    def _copied(self, earlier: Path, to: Path, header: RunHeader) -> bool:
        found = read_run(earlier)
        old = found.header
        oldest = datetime.now(UTC) - timedelta(days=self._project.config.baseline.max_age_days)
        if _agent_key(old) != _agent_key(header) or not old.created or old.created < oldest:
            return False
        if not self._project.config.baseline.trials:
            plan = header.plan.grown_to({task: old.plan.count(task) for task in old.plan.tasks})
            header = header.model_copy(update={"plan": plan})
        slots = set(header.plan.slots())
        tasks = {
            task for task, _ in old.fingerprints.tasks.items() & header.fingerprints.tasks.items()
        }

        def useful(trial: Trial) -> bool:
            if trial.reuse and old.reused_from != header.reused_from:
                return False
            return trial.graded and trial.task in tasks and (trial.task, trial.trial) in slots

        # An agent that only ever gave out was not set up yet.
        if (done := list(filter(useful, found.trials))) and all(each.gave_out for each in done):
            return False
        recordings = [
            each for each in read_recordings(recordings_path(earlier)) if each.task in tasks
        ]
        header = header.model_copy(
            update={"created": old.created, "unreusable": old.unreusable | header.unreusable}
        )
        write_run(to, header, filter(useful, stream_run(earlier)[1]), overwrite=True)
        write_recordings(to, recordings)
        if earlier != to.resolve():
            clear_in_flight(to)
            with suppress(OSError):
                shutil.move(in_flight_folder(earlier), in_flight_folder(to))
        if old.reused_from != header.reused_from:
            clear_in_flight(to)
        log.info("An earlier refresh of this commit was not stored, so its trials are used.")
        return True


def _folder(project: Project) -> Path:
    """Without what has grown too old to be used. Where there is no home, nothing lasts."""
    environ = project.environ
    cache = environ.get("XDG_CACHE_HOME") or Path(environ.get("HOME") or Path.home(), ".cache")
    folder = Path(cache, "passgate", "unstored")
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError:
        return Path(tempfile.mkdtemp(prefix="passgate-"))
    for path in folder.iterdir():
        with suppress(OSError):
            if time.time() - path.lstat().st_mtime > _KEPT_FOR.total_seconds():
                shutil.rmtree(path) if path.is_dir() else path.unlink()
    return folder


def _agent_key(header: RunHeader) -> str:
    return digest_of(header.source, header.commit, header.fingerprints.agent, header.address)
