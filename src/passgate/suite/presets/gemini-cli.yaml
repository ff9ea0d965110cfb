version: 0.72.0
install: npm install --global @google/gemini-cli@0.72.0
model: {api: gemini}
chooses_model: true
command: [gemini, --model, "{model}", --yolo]
resume: [--resume, latest]
set: {GEMINI_CLI_TRUST_WORKSPACE: "true"}
settings:
  .gemini/settings.json:
    security: {auth: {selectedType: gemini-api-key}}
    privacy: {usageStatisticsEnabled: false}
reads: ["**/GEMINI.md", .gemini, .agents]
skills: .gemini/skills
loads_skill: {name: activate_skill, args: {name: "{own_name}"}}
servers:
  settings:
    .gemini/settings.json: {mcpServers: {"{name}": {command: "{program}", args: "{args}"}}}
  failed: ['(?m)^(MCP issues detected)\. Run /mcp list']
  tools: "mcp_{name}_*"
masks:
  - '(?<=/\.gemini/tmp/)[\w-]+'
  # It lists skills as it happens to load them: in the prompt, a tool's description and its enum.
  - '(?s)(?P<unordered><skill>.*?</skill>)'
  - (?P<unordered>'[^'\n]+'(?=(?:, '[^'\n]+')*\)\. Returns the skill))
  - '(?P<unordered>\A[\w.-]+\Z)'
  - '(?<=PGID: )\d+'
failed_calls: ['\nExit Code: (?!0\n)\d+\n(?:.*\n){0,3}</untrusted_context>\Z']
