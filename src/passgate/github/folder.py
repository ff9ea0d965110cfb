"""The results folder, which the action uploads. Its runs and reports omit holdout details."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Self

from passgate.errors import RunnerError
from passgate.github.job import ActionJob
from passgate.recordings.file import read_recordings, recordings_path, write_recordings
from passgate.records import Comparison, RunSummary, TaskInfo
from passgate.reporting import Format, render
from passgate.reporting.holdout import own_header, public_header, public_recordings, public_trial
from passgate.storage.runfile import Output, stream_run, write_run
from passgate.workflows.viewing import with_trials_of

HANDOFF = "check.json"
KEPT = "kept"
"""The folder of the trials that the pull request has paid for."""


@dataclass(frozen=True)
class ResultsFolder:
    path: Path
    run_name: str

    @classmethod
    def create(cls, job: ActionJob, suite: str) -> Self:
        shard = job.inputs.shard
        name = artifact_name(suite) + (f"-shard-{shard.number}-of-{shard.of}" if shard else "")
        path = Path(job.environ.get("RUNNER_TEMP") or ".").absolute() / "passgate-results" / name
        folder = cls(path, f"{name}.jsonl" if shard else "run.jsonl")
        try:
            shutil.rmtree(path, ignore_errors=True)
            path.mkdir(parents=True)
            folder.page.unlink(missing_ok=True)
        except OSError as error:
            raise RunnerError(f"cannot create {path}: {error.strerror}") from error
        return folder

    @property
    def artifact(self) -> str:
        return self.path.name

    @property
    def run_file(self) -> Path:
        return self.path / self.run_name

    @property
    def page(self) -> Path:
        """A copy of the page, uploaded alone so that a browser opens it.

        Its name is that of its artifact, which workflows that download `passgate-*` must not match.
        """
        return self.path.with_name(f"report-{self.artifact.removeprefix('passgate-')}.html")

    def add_run(self, private: Path) -> None:
        """Also of a run that broke off, since its trials were paid for."""
        if private.exists():
            _publish(private, self.run_file)
        if (base := Output(private).for_base().path).exists():
            _publish(base, self.path / "base.jsonl")

    def add_recordings(self, private: Path) -> None:
        """For whoever stores the run."""
        recordings = read_recordings(recordings_path(private))
        write_recordings(self.run_file, public_recordings(stream_run(private)[0], recordings))

    def add_reports(self, report: Comparison | RunSummary, now: datetime) -> None:
        whole = with_trials_of(report, self.run_file, self.path / "base.jsonl")
        page = render(whole, Format.HTML, now=now, public=True)
        self.write("report.html", page)
        _write(self.page, page)
        self.write("report.json", render(report, Format.JSON, now=now, public=True))

    def write(self, name: str, text: str) -> None:
        _write(self.path / name, text)


def artifact_name(suite: str) -> str:
    return f"passgate-{suite}"


def shard_files(artifacts: Path, suite: str) -> list[Path]:
    """The run files that this suite's shards left among the downloaded artifacts."""
    return sorted(artifacts.rglob(f"{artifact_name(suite)}-shard-[0-9]*-of-[0-9]*.jsonl"))


def private_copy(public: Path, infos: Mapping[str, TaskInfo], folder: Path) -> Path:
    """Of a shard's run file, with what its header withholds of the checkout's holdout tasks."""
    header, trials = stream_run(public)
    folder.mkdir(parents=True)
    write_run(folder / public.name, own_header(header, infos), trials)
    write_recordings(folder / public.name, read_recordings(recordings_path(public)))
    return folder / public.name


def _write(path: Path, text: str) -> None:
    try:
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise RunnerError(f"cannot write {path}: {error.strerror}") from error


def _publish(private: Path, to: Path) -> None:
    header, trials = stream_run(private)
    shown = (public_trial(header, trial) for trial in trials)
    write_run(to, public_header(header), shown, overwrite=True)
