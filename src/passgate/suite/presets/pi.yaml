version: 1.10.0
install: npm install --global @earendil-works/pi-coding-agent@1.10.0
model: {api: openai-chat, base_url: "https://api.openai.com/v1"}
# Without --approve, it passes by the workspace's skills and settings.
command: [pi, -p, --approve, --provider, passgate, --model, "{model}"]
resume: [--continue]
set: {PI_OFFLINE: "1"}
settings:
  .pi/agent/models.json:
    providers:
      passgate:
        baseUrl: "{base_url}"
        api: openai-completions
        apiKey: $OPENAI_API_KEY
        models: [{id: "{model}"}]
reads: [AGENTS.md, CLAUDE.md, .pi, .agents]
skills: .pi/skills
loads_skill: {name: read, args: {path: "{folder}/SKILL.md"}}
failed_calls: ['Command (exited with code|timed out after) \d+[\w ]*\Z', '\A(Could not (find|edit)|Validation failed) ']
