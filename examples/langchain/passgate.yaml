agent:
  type: http
  start: [python, -m, uvicorn, "app:app", --port, "{port}"]
  url: "http://127.0.0.1:{port}/chat"
  body: {message: "{prompt}", session: "{session}"}
  answer: reply.text
model: {api: openai-responses}
run: {concurrency: 4}
