# The agent of `make demo`, which also plays its model.
name: demo
agent:
  system: You answer questions about orders. Be brief.
  tools: ["tools.py:order_status", "tools.py:delivery_day", "tools.py:refund_amount"]
model:
  price: {input: 1, output: 5}
run:
  concurrency: 1  # so that the made-up model's dice fall the same way every time
