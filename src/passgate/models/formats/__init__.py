"""The wire formats. Each is a module that provides what `WireFormat` describes."""

from collections.abc import Mapping

from passgate.models.formats import anthropic, chat, gemini, interactions, responses
from passgate.models.wire import BackgroundFormat, WireFormat
from passgate.suite.model_config import Api

_LISTED: tuple[WireFormat, ...] = (chat, responses, anthropic, gemini, interactions)
FORMATS: Mapping[Api, WireFormat] = {each.API: each for each in _LISTED}
_WITH_BACKGROUND: tuple[BackgroundFormat, ...] = (responses, interactions)
BACKGROUND: Mapping[Api, BackgroundFormat] = {each.API: each for each in _WITH_BACKGROUND}
