rows: tasks/orders.csv
template:
  id: "{{id}}"
  prompt: "{{question}}"
  outcome:
    - {type: contains, value: "{{answer}}"}
