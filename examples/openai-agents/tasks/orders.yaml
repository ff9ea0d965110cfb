rows: tasks/orders.csv
template:
  id: order-{{order}}
  prompt: Where is my order {{order}}?
  outcome:
    - {type: contains, value: "{{status}}"}
  behavior:
    - {type: tool_called, name: find_order, args: {order: "{{order}}"}}
  script:
    # The guardrail runs beside the main agent, so its step says which request it answers.
    - {when: {model: gpt-6-luna}, text: '{"is_about_orders": true}'}
    - calls: [{name: transfer_to_orders}]
    - calls: [{name: find_order, args: {order: "{{order}}"}}]
    - text: Your order is {{status}}.
