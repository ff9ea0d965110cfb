version: 1.19.5
install: npm install --global opencode-ai@1.19.5
model: {api: openai-chat, base_url: "https://api.openai.com/v1"}
command: [opencode, run, --title, trial, --model, "passgate/{model}"]
resume: [--continue]
set:
  OPENCODE_CONFIG: "{home}/passgate.json"
  OPENCODE_DISABLE_MODELS_FETCH: "1"
  OPENCODE_DISABLE_AUTOUPDATE: "1"
settings:
  passgate.json:
    provider:
      passgate:
        npm: "@ai-sdk/openai-compatible"
        options: {baseURL: "{base_url}", apiKey: "{env:OPENAI_API_KEY}"}
        models: {"{model}": {}}
reads: ["**/AGENTS.md", "**/CLAUDE.md", opencode.json, .opencode, .agents, .claude/skills]
skills: .opencode/skills
loads_skill: {name: skill, args: {name: "{own_name}"}}
packages: [ripgrep]  # to load a skill
servers:
  settings:
    passgate.json: {mcp: {"{name}": {type: local, command: "{command}", timeout: 60000}}}
  failed: ['message="server unavailable" key=(.+)']
  logs: .local/share/opencode/log/*
  tools: "{name}_*"
masks:
  - 'ses_\w{26}'
# It does not tell the model the exit code of a command.
failed_calls: ['\A(File not found: |File \S+ not found|Could not find oldString|Found multiple matches|Skill "[^"]*" not found|ripgrep execution failed)']
