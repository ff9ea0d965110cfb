version: 0.177.3
install: npm install --global @openai/codex@0.177.3
model: {api: openai-responses}  # its own model would hide its calls inside code
command:
  - codex
  - exec
  - --skip-git-repo-check
  - --dangerously-bypass-approvals-and-sandbox
  - --trust  # without it, the workspace's .codex is passed by
  - --model={model}
  - --config=model_provider=passgate
  - --config=model_providers.passgate={name="passgate",base_url="{base_url}",env_key="OPENAI_API_KEY"}
resume: [resume, --last]
last: ["-"]
reads: ["**/AGENTS.md", "**/AGENTS.override.md", .agents, .codex]
skills: .agents/skills
loads_skill: {name: exec_command, args: {cmd: "cat {folder}/SKILL.md"}}
servers:
  args:
    - --config=mcp_servers.{name}={command={program},args={args},env_vars={variables},startup_timeout_sec=60}
  flags: [--config=mcp_optional_startup_grace_ms=120000]
  set: {RUST_LOG: "error,codex_mcp=warn"}
  failed: ['MCP server startup failed server_name=(.+)', 'required MCP servers failed to initialize: (.+)']
  tools: "*"  # their names say nothing of the server
masks:
  - '(?<=Chunk ID: )\w+'
  - 'Wall time:? [\d.]+'
  - '"(chunk_id|wall_time_seconds)":[^,]+'
failed_calls: ['\A(?:.*\n){0,3}Process exited with code (?!0\n)']
code_tools: [exec, js_repl]
