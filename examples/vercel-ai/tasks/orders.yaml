rows: tasks/orders.csv
template:
  id: order-{{order}}
  prompt: Where is my order {{order}}?
  outcome:
    - {type: contains, value: "{{status}}"}
  behavior:
    - {type: tool_called, name: findOrder, args: {order: "{{order}}"}}
  script:
    - calls: [{name: findOrder, args: {order: "{{order}}"}}]
    - text: Your order is {{status}}.
