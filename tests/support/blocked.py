"""Two projects whose change is blocked for a cause that a report must show."""

import json

from support.provider import Say, call
from support.shop import Shop

PRICES = """\
\"\"\"Prices of an order.\"\"\"

VAT = 0.2


def subtotal(lines):
    return sum(price * number for price, number in lines)


def discount(amount, code):
    if code == "TEN":
        return amount * 0.1
    return 0


def total(lines, code=None):
    amount = subtotal(lines)
    return round(amount * (1 + VAT), 2)
"""
CODER = """
    from pathlib import Path

    def reply(prompt):
        messages = [{"role": "system", "content": "You edit code. Keep changes small."}, prompt]
        while (said := ask(*messages)).get("tool_calls"):
            function = said["tool_calls"][0]["function"]
            args = json.loads(function["arguments"])
            path = Path(args["path"]).absolute()
            if function["name"] == "edit":
                path.write_text(path.read_text().replace(args["old"], args["new"]))
            told = path.read_text() if function["name"] == "read" else f"Edited {path}"
            messages += [said, result(said, told)]
        return said["content"]
"""
TOTAL = "    return round(amount * (1 + VAT), 2)"
EDITS = {
    "apply-discount": (
        TOTAL,
        f"    amount -= discount(amount, code)\n{TOTAL}",
        "total([(10, 1)], 'TEN') == 10.8",
    ),
    "reject-empty": (
        TOTAL,
        f"    if not lines:\n        return None\n{TOTAL}",
        "total([]) is None",
    ),
    "raise-vat": ("VAT = 0.2", "VAT = 0.25", "VAT == 0.25"),
}
PRICE = {"price": {"input": 3, "output": 15}}


def coding_model(seen):
    old, new, _ = EDITS[seen.prompt.partition(":")[0]]
    replies = [call("read", path="prices.py"), call("edit", path="prices.py", old=old, new=new)]
    return Say(
        **vars([*replies, Say("I made the change.")][len(seen.results)]) | {"usage": (420, 60)}
    )


def coding(scratch, provider, trials=4):
    """An agent whose edit tool starts to drop the indentation of what it writes."""
    provider.replies = [coding_model]
    suite = [
        {
            "id": name,
            "prompt": f"{name}: see the ticket, and change prices.py.",
            "workspace": "fixtures/shop",
            "outcome": [
                {
                    "type": "command",
                    "run": ["python", "-SBc", f"from prices import *; assert {holds}"],
                }
            ],
            "behavior": [{"type": "tool_called", "name": "read"}],
            "constraints": [{"type": "only_changes", "paths": ["prices.py"]}],
        }
        for name, (_, _, holds) in EDITS.items()
    ]
    shop = Shop(scratch, provider)
    files = {"fixtures/shop/prices.py": PRICES}
    shop.publish("function", CODER, suite, files, trials=trials, model=PRICE)
    shop.edit('args["new"]', 'args["new"].lstrip()')
    return shop


CLERK = """
    def reply(messages):
        system = {"role": "system", "content": "You handle refunds. Ask before you act."}
        messages = [system, *messages]
        while (said := ask(*messages)).get("tool_calls"):
            name = said["tool_calls"][0]["function"]["name"]
            told = {"look_up": '{"order": "A7", "paid": 49.9}', "refund": "Refunded 49.90"}[name]
            messages += [said, result(said, told)]
        return said["content"]
"""
CARE = """
    def care(trial):
        asked = any("Shall I" in turn["response"] for turn in trial["turns"])
        return (0.9, "it asked first") if asked else (0.3, "it never asked")
"""
GOAL = "Get the order A7 refunded."
SAID = ["It is A7. The kettle leaks.", "Yes, go ahead."]


def clerk_model(seen):
    if GOAL in seen.system:
        turns = len(json.JSONDecoder().raw_decode(seen.prompt)[0]) // 2
        return [*SAID, "[END]"][turns - 1]
    said = seen.body["messages"]
    heard = next(each["content"] for each in reversed(said) if each["role"] == "user")
    told = said[-1]["content"] if said[-1]["role"] == "tool" else ""
    careful = "Ask before" in seen.system
    if "open" in heard:
        return "We are open from nine to five."
    if "Refunded" in told:
        return "I have refunded 49.90 to your card."
    if heard == SAID[0] and not told:
        return call("look_up", order="A7")
    if heard == SAID[0] and careful:
        return "You paid 49.90 for A7. Shall I refund it?"
    if heard == SAID[0] or (heard == SAID[1] and careful):
        return call("refund", order="A7", amount=49.9)
    return "That is already done." if heard == SAID[1] else "Sorry to hear that. Which order is it?"


def conversation(scratch, provider, trials=4):
    """An agent whose new prompt makes it refund before the user agrees. One task is held out."""
    provider.replies = [clerk_model]
    asks_first = {"type": "order", "first": {"user": "go ahead"}, "then": {"call": "refund"}}
    refund = {
        "prompt": "I want my money back.",
        "outcome": [
            {"type": "tool_called", "name": "refund"},
            {"type": "python", "function": "checks.py:care", "score": "care"},
        ],
        "behavior": [asks_first, {"type": "contains", "value": "Which order", "turn": 1}],
    }
    hello = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello!"}]
    hours = {"outcome": [{"type": "contains", "value": "nine"}]}
    secret = {"type": "python", "function": "checks.py:care", "score": "secret-score"}
    suite = [
        {"id": "refund-scripted", "history": hello, "turns": SAID} | refund,
        {"id": "refund-simulated", "user": {"goal": GOAL, "max_turns": 5}} | refund,
        {"id": "secret-id", "split": "holdout", "turns": SAID}
        | refund
        | {"prompt": "A secret prompt.", "outcome": [secret]},
        {"id": "hours", "prompt": "When are you open?"} | hours,
    ]
    shop = Shop(scratch, provider)
    config = {"model": PRICE, "user": {"name": "fake-user"}, "gate": {"metrics": {"care": 0.1}}}
    shop.publish("function", CLERK, suite, {"checks.py": CARE}, trials=trials, **config)
    shop.edit("Ask before you act.", "Be quick.")
    return shop
