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
