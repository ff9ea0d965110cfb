- id: lamp
  prompt: Order a lamp for me, and confirm it.
  prepare: [python, "{root}/store.py"]
  outcome: [{type: python, function: "checks.py:order_is_confirmed", args: {item: lamp}}]
- id: chair
  prompt: Order a chair for me, and confirm it.
  prepare: [python, "{root}/store.py"]
  outcome: [{type: python, function: "checks.py:order_is_confirmed", args: {item: chair}}]
