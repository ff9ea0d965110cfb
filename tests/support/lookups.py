"""Look requests up in a recording, as a trial does."""

import re

from passgate.recordings.lookup import Lookup
from passgate.recordings.renaming import Renaming
from passgate.renaming.names import Names


def lookup_in(exchanges, masks=()):
    return Lookup(exchanges, list(map(re.compile, masks)), Renaming(Names()))
