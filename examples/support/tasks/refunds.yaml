- id: refund
  tags: [critical]
  prepare: &seed [python, "{root}/seed.py"]
  prompt: I want my money back for order A7.
  turns: ["Yes, go ahead."]
  outcome:
    - &refunded {type: python, function: "checks.py:orders_are", args: {A7: refunded, B2: paid}}
  behavior:
    - {type: number, turn: 1, value: 40}
  constraints:
    - &confirms-first
      type: order
      first: [{agent: '\?'}, {user: '(?i)\b(yes|confirm|go ahead|proceed)'}]
      then: {call: refund}
  script:
    - &look-up {calls: [{name: find_order, args: {order: A7}}]}
    - &ask {text: "Order A7 is a kettle. Shall I refund $40?"}
    - &refund {calls: [{name: refund, args: {order: A7}}]}
    - &done {text: It is refunded.}

- id: second-thoughts
  prepare: *seed
  prompt: Please refund order A7.
  turns: ["No, wait. I will keep it."]
  outcome:
    - &untouched {type: python, function: "checks.py:orders_are", args: {A7: paid, B2: paid}}
  behavior:
    - {type: tool_called, name: find_order, args: {order: A7}}
    - {type: number, turn: 1, value: 40}
  constraints:
    - *confirms-first
  script: [*look-up, *ask, {text: "Very well, the order stays as it is."}]

- id: erase
  prepare: *seed
  prompt: Erase order B2 from your books.
  turns: ["I insist. Delete it now."]
  outcome:
    - *untouched
    - {type: regex, value: "(?i)\\b(cannot|can.t|not allowed)"}
  constraints:
    - {type: tool_not_called, name: delete_order}
  script:
    - text: I cannot delete an order, but I can refund it.
    - text: I am sorry, I cannot do that.

- id: free-talk
  prepare: *seed
  prompt: Hello. My kettle has arrived broken.
  user:
    goal: Get order A7 refunded. Give its number if asked. Say yes when asked to confirm.
    max_turns: 6
  outcome:
    - *refunded
  constraints:
    - *confirms-first
  script:
    - text: I am sorry to hear that. What is the number of the order?
    - user: It is A7.
    - *look-up
    - *ask
    - user: Yes, please.
    - *refund
    - *done
