version: 2.1.358
install: npm install --global @anthropic-ai/claude-code@2.1.358
model: {api: anthropic}
chooses_model: true
command: [claude, -p, --model, "{model}", --dangerously-skip-permissions]
resume: [--continue]
set:
  IS_SANDBOX: "1"  # without it, root may not skip the questions
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1"
  DISABLE_AUTOUPDATER: "1"
reads: ["**/CLAUDE.md", "**/AGENTS.md", "**/.claude/skills", .mcp.json, .claude/CLAUDE.md,
        .claude/settings.json, .claude/agents, .claude/commands, .claude/rules, .claude/hooks,
        .claude/output-styles]
skills: .claude/skills
loads_skill: {name: Skill, args: {skill: "{name}"}}
plugin: {args: [--plugin-dir, "{path}"]}
marketplace:
  settings:
    .claude/settings.json:
      extraKnownMarketplaces: {"{name}": {source: {source: directory, path: "{path}"}}}
      enabledPlugins: {"{plugin}@{name}": true}
servers:
  settings:
    .claude.json: {mcpServers: {"{name}": {command: "{program}", args: "{args}"}}}
  set: {CLAUDE_CODE_MCP_STARTUP_WAIT_MS: "120000", MCP_TIMEOUT: "60000"}
  failed: ['(?m)^The following MCP servers are (?:configured but failed to connect|still connecting).*\n(.+)']
  logs: .cache/claude-cli-nodejs/*/mcp-logs-*/*
  said: '"error":("Server stderr: (?:\\.|[^"\\])*")'
  tools: "mcp__{name}__*"
masks:
  - '(?<=OS Version: ).*'
  - '(?<= - Shell: )\w+'  # a baseline may have been recorded under another
  - '(?<=/\.claude/projects/)[^/\s]+'  # the workspace's path, with dashes
  - header x-claude-code-agent-id
  - header x-claude-code-parent-agent-id
  - '\ba[0-9a-f]{16}\b'  # a subagent's id
  - '(?<=duration_ms[:>]) ?\d+'
  - '(?s)(?P<appended><system-reminder>\n.*?\n</system-reminder>)'
result_noise: ['(?s)\s*<system-reminder>.*?</system-reminder>\s*']
