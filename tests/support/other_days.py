"""Run passgate, its agents and other programs on other days."""

import datetime
import subprocess
import sys
import time

_SOURCE = """
#define _GNU_SOURCE
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *now) {
    int failed = syscall(SYS_clock_gettime, clock, now);
    if (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE) now->tv_sec -= 24 * 3600;
    return failed;
}

int gettimeofday(struct timeval *now, void *zone) {
    int failed = syscall(SYS_gettimeofday, now, zone);
    now->tv_sec -= 24 * 3600;
    return failed;
}

time_t time(time_t *place) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return place ? (*place = now.tv_sec) : now.tv_sec;
}
"""


def yesterday(folder):
    """The variables for any program. They name a library, which is built in `folder`.

    libfaketime would do, but Python 3.11 cannot sleep under it.
    """
    library = folder / "yesterday.so"
    build = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", library]
    subprocess.run(build, input=_SOURCE, text=True, check=True)
    return {"LD_PRELOAD": str(library)}


NOW = """
import datetime, pathlib

def now():
    days = float(pathlib.Path(DAYS).read_text())
    return datetime.datetime.now(datetime.timezone.utc) + datetime.timedelta(days)
"""


class Calendar:
    """For passgate in the tests' own process, and for scripts that begin with `code`."""

    def __init__(self, scratch, monkeypatch):
        self._file, self._days = scratch.root.with_name("days"), 0
        self.code = NOW.replace("DAYS", repr(str(self._file)))
        real = time.time

        class Shifted(datetime.datetime):
            @classmethod
            def now(cls, tz=None):
                return datetime.datetime.fromtimestamp(time.time(), tz)

        monkeypatch.setattr(time, "time", lambda: real() + self._days * 86400)
        for name, module in list(sys.modules.items()):
            is_clocked = name.startswith(("passgate.gating", "passgate.workflows", "passgate.runn"))
            if is_clocked and getattr(module, "datetime", None) is datetime.datetime:
                monkeypatch.setattr(module, "datetime", Shifted)
        # Noon, so that no test meets midnight.
        self.later(0.5 - real() / 86400 % 1)

    def later(self, days=1):
        self._days += days
        self._file.write_text(str(self._days))
