# Agents that reach their models through `providers`, each of which has its own key.
# With `openai`, `anthropic` and `google-genai` installed, and no key:
#   passgate doctor --config examples/sdk/providers.yaml --variant gemini
name: providers
agent:
  type: command
  command: [python, "{root}/two_providers.py"]
providers:
  openai: {api_key_env: EVAL_OPENAI_KEY}
  anthropic: {api_key_env: EVAL_ANTHROPIC_KEY}
  gemini: {api_key_env: EVAL_GEMINI_KEY}
  azure: {api_key_env: EVAL_AZURE_KEY, base_url: "https://your-resource.openai.azure.com"}
variants:
  two-streamed:
    agent: {command: [python, "{root}/two_providers.py", --stream]}
  gemini:
    agent: {command: [python, "{root}/gemini_content.py"]}
  gemini-streamed:
    agent: {command: [python, "{root}/gemini_content.py", --stream]}
  azure:
    agent: {command: [python, "{root}/openai_chat.py", --azure]}
  azure-streamed:
    agent: {command: [python, "{root}/openai_chat.py", --azure, --stream]}
