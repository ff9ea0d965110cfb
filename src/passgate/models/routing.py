"""Tell from a request's address and key which upstream it is for, and what kind it is."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from urllib.parse import unquote

from passgate.blame.refusals import Cause, Refusal
from passgate.models.formats import FORMATS, gemini
from passgate.models.requests import (
    KEY_MARK,
    NOT_FORWARDED,
    READING_METHODS,
    Request,
    ServiceRequest,
    Target,
    swapped,
)
from passgate.models.wire import MISSHAPEN, WireFormat, parse, path_end
from passgate.suite.model_config import KEY_HEADERS, sdk_of

PROVIDERS_PATH = "/providers/"
_GEMINI = re.compile(r"/models/[^/]+:(generateContent|streamGenerateContent)$")
_PLAIN_PREFIX = re.compile(r"(/v1\w*)*|/openai(/v1|/deployments/[^/]+)?")

_MAKES_NO_CALLS = re.compile(
    r"/(moderations|files|uploads?|vector_stores|fileSearchStores|cachedContents|containers|skills"
    r"|conversations|images|audio|videos|rerank|(de)?tokenize|compact|cancel"
    r"|traces|event_logging|api/show)([/:]|$)"
    r"|:(predict|predictLongRunning|computeTokens|asyncBatchEmbedContent)$"
)
"""Paths at a model's provider. Any that is not known counts as one that can make calls."""
_TOOLS, _PROMPTS = {"tools", "toolConfig"}, {"messages", "input", "inputs", "contents"}


@dataclass(frozen=True)
class Routes:
    providers: Collection[str] = ()
    ignored: Collection[str] = ()
    """Globs of paths."""

    def target(self, method: str, address: str, headers: Mapping[str, str], key: str) -> Target:
        """`address` is the path and the query, as they were sent."""
        path, _, query = _marked(address, key).partition("?")
        name, slash, below = path.removeprefix(PROVIDERS_PATH).partition("/")
        known = path.startswith(PROVIDERS_PATH) and name in self.providers
        kept = {
            header.lower(): _marked(value, key)
            for header, value in headers.items()
            if header.lower() not in NOT_FORWARDED
        }
        return Target(
            name if known else None, method, slash + below if known else path, query, kept
        )

    def ignores(self, target: Target) -> bool:
        paths = [target.path]
        if target.provider:
            paths.append(f"{PROVIDERS_PATH}{target.provider}{target.path}")
        named = any(
            fnmatchcase(path, glob) or path.startswith(glob.rstrip("/") + "/")
            for glob in self.ignored
            for path in paths
        )
        return named and _format(target) is None


def _marked(text: str, key: str) -> str:
    # Only who knows the trial's key may have the real one put in.
    return swapped(swapped(text, KEY_MARK, ""), key, KEY_MARK)


def _is_service(target: Target) -> bool:
    """Whether its upstream is none of the known providers of models."""
    return target.provider is not None and sdk_of(target.provider) is None


def calls_service(request: ServiceRequest) -> bool:
    """Embeddings are a model's work, whoever serves them."""
    return _is_service(request.target) and not request.embeds


def is_probe(target: Target) -> bool:
    return target.method in READING_METHODS and not _is_service(target)


def require_servable(target: Target) -> None:
    """Raises Refusal. A service is sent whatever key the agent gave, and judges that itself."""
    if ".." in re.split(r"[/\\]", unquote(target.path)) or not (target.path + "/").startswith("/"):
        raise Refusal(Cause.UNSERVED, f"{target} leaves its provider's address", 404)
    given = [target.query, *(target.headers.get(name, "") for name in KEY_HEADERS)]
    if not _is_service(target) and not any(KEY_MARK in each for each in given):
        message = (
            f"{target} lacks the trial's key, so the gateway answered 401; the agent must take it "
            "from its client's usual variable, such as OPENAI_API_KEY"
        )
        raise Refusal(Cause.UNSERVED, message, 401)
    if target.path.endswith(":streamGenerateContent") and "alt=sse" not in target.query:
        raise Refusal(Cause.UNSERVED, f"{target} is served only with ?alt=sse", 400)


def read_request(target: Target, content: bytes, key: str) -> Request | ServiceRequest:
    """Raises Refusal for a model call that is malformed."""
    if wire := _format(target):
        try:
            request = Request(wire, parse(content), target)
            list(wire.history(request.body))
            if request.model or not _is_service(target):
                return request
        except MISSHAPEN:
            # Elsewhere, a path such as /threads/7/messages only looks like a model call.
            prefix = target.path.removesuffix(path_end(wire))
            if not _is_service(target) and (wire is gemini or _PLAIN_PREFIX.fullmatch(prefix)):
                message = f"the request is not JSON in the {wire.API} format"
                raise Refusal(Cause.AGENT, message, 400) from None
    marked = content.replace(KEY_MARK.encode(), b"").replace(key.encode(), KEY_MARK.encode())
    other = ServiceRequest(target, marked, is_probe(target))
    return replace(other, generates=True) if _may_generate(other) else other


def _may_generate(request: ServiceRequest) -> bool:
    if request.target.method != "POST" or request.only_reads:
        return False
    if not _is_service(request.target):
        return not _MAKES_NO_CALLS.search(request.target.path)
    # A service can be a model too, and then shows it by being offered tools.
    keys = request.body.keys() if isinstance(request.body, dict) else set[str]()
    return bool(keys & _TOOLS and keys & _PROMPTS)


def _format(target: Target) -> WireFormat | None:
    if target.method != "POST":
        return None
    if _GEMINI.search(target.path):
        return gemini
    return next((each for each in FORMATS.values() if target.path.endswith(path_end(each))), None)
