agent:
  type: function
  function: support.py:reply
model: {api: openai-responses}  # with no name, the agent's two models go through
