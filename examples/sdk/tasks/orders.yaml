id: order-status
prompt: What is the status of order A7? Answer in one word.
outcome:
  - {type: contains, value: shipped}
behavior:
  - {type: tool_called, name: find_order, args: {order: A7}, result: {status: shipped}}
script:
  - calls: [{name: find_order, args: {order: A7}}]
  - text: shipped
  - {when: {provider: anthropic}, text: Your order has shipped.}
