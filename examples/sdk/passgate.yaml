# Agents written with the official SDKs, with no passgate code in them.
# With `openai` and `anthropic` installed, and no key:
#   passgate run --config examples/sdk/passgate.yaml --variant anthropic --out run.jsonl
name: sdk
agent:
  type: command
  command: [python, "{root}/openai_chat.py"]
model:
  api: openai-chat
variants:
  chat-streamed:
    agent: {command: [python, "{root}/openai_chat.py", --stream]}
  responses:
    agent: {command: [python, "{root}/openai_responses.py"]}
    model: {api: openai-responses}
  responses-streamed:
    agent: {command: [python, "{root}/openai_responses.py", --stream]}
    model: {api: openai-responses}
  anthropic:
    agent: {command: [python, "{root}/anthropic_messages.py"]}
    model: {api: anthropic}
  anthropic-streamed:
    agent: {command: [python, "{root}/anthropic_messages.py", --stream]}
    model: {api: anthropic}
