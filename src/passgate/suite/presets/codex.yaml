version: 0.177.3
install: npm install --global @openai/codex@0.177.3
model: {api: openai-responses}  # its own model would hide its calls inside code
command:
  - codex
  - exec
  - --skip-git-repo-check
  - --dangerously-bypass-approvals-and-sandbox
  - --model={model}
  - --config=model_provider=passgate
  - --config=model_providers.passgate={name="passgate",base_url="{base_url}",env_key="OPENAI_API_KEY"}
resume: [resume, --last]
last: ["-"]
reads: ["**/AGENTS.md", "**/AGENTS.override.md", .agents, .codex]
skills: .agents/skills
masks:
  - '(?<=Chunk ID: )\w+'
  - 'Wall time:? [\d.]+'
  - '"(chunk_id|wall_time_seconds)":[^,]+'
failed_calls: ['\A(?:.*\n){0,3}Process exited with code (?!0\n)']
code_tools: [exec, js_repl]
