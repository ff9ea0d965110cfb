"""The one sentence about money."""

from passgate.records import Amount, Bill
from passgate.records.wording import count
from passgate.reporting import display


def bill_in_words(bill: Bill, payer: str = "This run", change: str = "this change") -> str:
    paid = f"for {_amount(bill.paid)}" if _is_any(bill.paid) else "nothing"
    sentences = [f"{payer} paid {paid}."]
    if _is_any(bill.before):
        sentences.append(f"In all, {change} has paid for {_amount(bill.in_all)}.")
    if _is_any(bill.saved):
        sentences.append(f"Reuse saved {_amount(bill.saved)}.")
    return " ".join(sentences)


def _is_any(amount: Amount) -> bool:
    return bool(amount.trials or (amount.usage and amount.usage.tokens))


def _amount(amount: Amount) -> str:
    usage, parts = amount.usage, [count(amount.trials, "trial")] if amount.trials else []
    if not (usage and usage.tokens):
        return parts[0]
    cost = f" (cost {display.cost(usage.cost)})" if usage.cost else ""
    return " and ".join([*parts, count(usage.tokens, "token")]) + cost
