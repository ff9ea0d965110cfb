"""The one line about money."""

from passgate.records import Amount, Bill
from passgate.records.wording import count
from passgate.reporting import display


def bill_in_words(bill: Bill, payer: str = "This run", change: str = "this change") -> str:
    reused = f", and reused {count(bill.saved.trials, 'trial')}" if bill.saved.trials else ""
    line = f"{payer} paid {_amount(bill.paid)}{reused}."
    if _is_any(bill.before):
        line += f" In all, {change} has paid {_amount(bill.in_all)}."
    return line


def _amount(amount: Amount) -> str:
    """Tokens stand in for a cost that is not known."""
    if not _is_any(amount):
        return "nothing"
    usage, parts = amount.usage, [count(amount.trials, "trial")] if amount.trials else []
    if usage and usage.tokens and not (usage.cost and parts):
        parts.append(count(usage.tokens, "token"))
    if usage and not (usage.tokens or usage.cost):
        return f"for no tokens in {parts[0]}"
    cost = f"{display.cost(usage.cost)} " if usage and usage.cost else ""
    return f"{cost}for {' and '.join(parts)}"


def _is_any(amount: Amount) -> bool:
    return bool(amount.trials or (amount.usage and amount.usage.tokens))
