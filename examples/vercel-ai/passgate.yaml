agent:
  type: command
  build: [npm, run, build]
  command: [node, "{root}/dist/agent.js"]
model: {api: openai-responses}
