"""The wire formats. Each is a module that provides what `WireFormat` describes."""

from collections.abc import Mapping

from passgate.models.formats import anthropic, chat, gemini, responses
from passgate.models.wire import WireFormat
from passgate.suite.model_config import Api

_LISTED: tuple[WireFormat, ...] = (chat, responses, anthropic, gemini)
FORMATS: Mapping[Api, WireFormat] = {each.API: each for each in _LISTED}
