# With `openai` installed, and no key:
#   passgate check --config examples/support/passgate.yaml
name: support
agent:
  type: function
  function: agent.py:reply
model:
  api: openai-chat
user: {}  # plays the customer; give it a `name` if neither `model` nor EVAL_MODEL has one
gate:
  metrics: {tokens: 25%}
  slices: {critical: {rounds: 10}}
