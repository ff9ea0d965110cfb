"""OpenAI's model finds the answer, and Anthropic's words it for the customer."""

import sys

from anthropic import Anthropic
from openai_chat import answer

draft = {"role": "user", "content": f"Say this kindly: {answer(sys.stdin.read())}"}
request = {"model": "your-writer", "max_tokens": 1000, "messages": [draft]}
if "--stream" in sys.argv:
    with Anthropic().messages.stream(**request) as stream:
        print("".join(stream.text_stream))
else:
    print(Anthropic().messages.create(**request).content[0].text)
