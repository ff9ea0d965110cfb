"""An agent on Google's Gen AI SDK, which runs the tool itself."""

import sys

import shop
from google import genai
from google.genai import types


def find_order(order: str) -> str:
    """Look up an order by its number."""
    return shop.find_order({"order": order})


client = genai.Client()
config = types.GenerateContentConfig(system_instruction=shop.SYSTEM, tools=[find_order])
request = {"model": "your-model", "contents": sys.stdin.read(), "config": config}
if "--stream" in sys.argv:
    print("".join(chunk.text or "" for chunk in client.models.generate_content_stream(**request)))
else:
    print(client.models.generate_content(**request).text)
