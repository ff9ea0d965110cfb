"""An agent on OpenAI's Chat Completions. It reads a question, and prints the answer."""

import json
import sys

import shop
from openai import AzureOpenAI, OpenAI

client = AzureOpenAI(api_version="2024-10-21") if "--azure" in sys.argv else OpenAI()
TOOLS = [{"type": "function", "function": shop.TOOL | {"parameters": shop.PARAMETERS}}]


def ask(messages):
    request = {"model": "your-model", "messages": messages, "tools": TOOLS}
    if "--stream" not in sys.argv:
        return client.chat.completions.create(**request).choices[0].message
    with client.chat.completions.stream(**request) as stream:
        return stream.get_final_completion().choices[0].message


def answer(question):
    messages = [{"role": "system", "content": shop.SYSTEM}, {"role": "user", "content": question}]
    for _ in range(shop.MAX_TURNS):
        message = ask(messages)
        if not message.tool_calls:
            return message.content or ""
        messages.append(message.model_dump(exclude_none=True))
        for call in message.tool_calls:
            result = shop.find_order(json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    sys.exit("out of turns")


if __name__ == "__main__":
    print(answer(sys.stdin.read()))
