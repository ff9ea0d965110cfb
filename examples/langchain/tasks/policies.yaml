rows: tasks/policies.csv
template:
  id: "{{topic}}"
  prompt: "{{question}}"
  outcome:
    - {type: contains, value: "{{answer}}"}
  behavior:
    - {type: tool_called, name: search_policies}
  script:
    - calls: [{name: search_policies, args: {query: "{{question}}"}}]
    - calls: [{name: Answer, args: {text: "{{answer}}"}}]
