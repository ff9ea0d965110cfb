version: 0.86.2
install: pip install aider-chat==0.86.2
model: {api: openai-chat, base_url: "https://api.openai.com/v1"}
command:
  - aider
  - --model=openai/{model}
  - --yes-always
  - --no-git
  - --no-check-update
  - --no-analytics
  - --no-show-model-warnings
  - --no-detect-urls
  - --chat-history-file=/dev/null
  - --input-history-file=/dev/null
  - --message
  - "{prompt}"
set: {LITELLM_LOCAL_MODEL_COST_MAP: "True"}
reads: [CONVENTIONS.md, .aider.conf.yml]
answer: last-reply
