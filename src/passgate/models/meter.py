"""Count one trial's requests and tokens for each model, and note what passgate replaced."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from passgate.models.requests import Request, ServiceRequest, digest
from passgate.models.wire import Json, Said, dump
from passgate.records import ModelUse, Role, Usage
from passgate.suite.config import Config
from passgate.suite.endpoints import configured_headers
from passgate.suite.model_config import KEY_HEADERS

MOST_FIXED_VALUES = 3
"""A parameter with more values than this is taken to be computed."""
_MOST_PROMPTS = _MOST_NAMES = 4
_LONGEST_TEXT = 200


@dataclass
class Account:
    """What one model has been asked so far."""

    requests: int = 0
    unread: int = 0
    answered: list[str] = field(default_factory=list)
    usages: list[Usage | None] = field(default_factory=list)
    replaced: dict[str, str] = field(default_factory=dict)
    own: dict[str, list[str]] = field(default_factory=dict)
    prompts: list[str] = field(default_factory=list)

    def answered_as(self, reply: Json) -> None:
        name = reply.get("model") or reply.get("modelVersion")
        if isinstance(name, str) and len(self.answered) < _MOST_NAMES:
            self.answered[:] = dict.fromkeys([*self.answered, name[:_LONGEST_TEXT]])


class Meter:
    def __init__(self, config: Config | None = None) -> None:
        self._name = config.model.name if config and config.model else None
        self._params = config.params() if config else {}
        self._headers = configured_headers(config) if config else {}
        self._accounts: dict[tuple[str | None, str | None, str | None], Account] = {}
        self.paid: list[Usage | None] = []
        self.saved: list[Usage | None] = []

    def charge(self, account: Account, usage: Usage | None, *, reused: bool) -> None:
        account.usages.append(usage)
        (self.saved if reused else self.paid).append(usage)

    def count(self, request: Request | ServiceRequest) -> Account:
        """The reply's usage is charged to the returned account."""
        provider, asked = request.target.provider, request.model
        asked = asked and asked[:_LONGEST_TEXT]
        is_replaced = isinstance(request, Request) and request.sent_to(self._name) == self._name
        name = (is_replaced and provider is None and self._name) or asked
        account = self._accounts.setdefault(
            (provider, name, None if asked == name else asked), Account()
        )
        account.requests += 1
        account.unread += isinstance(request, ServiceRequest) and request.generates
        if isinstance(request, Request) and request.target.path:
            for key, text, differs in self._own_values(request):
                if differs and account.replaced.get(key, "null") == "null":
                    account.replaced[key] = text
                values = account.own.setdefault(key, [])
                if text not in values and len(values) <= MOST_FIXED_VALUES:
                    values.append(text)
            if (
                len(account.prompts) < _MOST_PROMPTS
                and (prompt := _prompt(request)) not in account.prompts
            ):
                account.prompts.append(prompt)
        return account

    def _own_values(self, request: Request) -> Iterator[tuple[str, str, bool]]:
        """For all that the config sets, what the agent sent, and whether that differs."""
        target = request.target
        for key, value in self._params.get(target.provider, {}).items():
            own = request.body.get(key)
            yield key, dump(own)[:_LONGEST_TEXT], own != value
        for name, value in self._headers.get(target.provider, {}).items():
            if name not in KEY_HEADERS:
                sent = target.headers.get(name)
                text = "null" if sent is None else f"#{digest(sent)}"
                yield f"header {name}", text, sent not in (None, value)

    def uses(self, *, paid: bool) -> list[ModelUse]:
        return [
            ModelUse(
                provider=provider,
                name=name,
                asked=asked,
                answered=account.answered,
                replaced=account.replaced,
                own=account.own,
                requests=account.requests,
                unread=account.unread,
                usage=Usage.total(account.usages) if paid else Usage(),
                prompts=account.prompts,
            )
            for (provider, name, asked), account in self._accounts.items()
        ]


def _prompt(request: Request) -> str:
    said = (each for each in request.format.history(request.body) if isinstance(each, Said))
    system = next((each.text for each in said if each.role is Role.SYSTEM), "")
    return digest(dump([system, request.tools]))
