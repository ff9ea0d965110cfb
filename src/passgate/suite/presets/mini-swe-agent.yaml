version: 2.4.6
install: pip install mini-swe-agent==2.4.6
model: {api: openai-chat, base_url: "https://api.openai.com/v1"}
command: [mini, --yolo, --exit-immediately, --model, "openai/{model}", --task, "{prompt}"]
version_flag: --help
set:
  MSWEA_CONFIGURED: "1"
  MSWEA_COST_TRACKING: ignore_errors
  LITELLM_LOCAL_MODEL_COST_MAP: "True"
reads: []
answer: last-reply
failed_calls: ['\A\s*\{\s*"returncode": (?!0\b)']
finish: {name: bash, args: {command: echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT}}
