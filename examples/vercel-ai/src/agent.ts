// A support agent on the Vercel AI SDK. It reads a question, and streams the answer.
import { text } from "node:stream/consumers";
import { openai } from "@ai-sdk/openai";
import { stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const ORDERS: Record<string, string> = {
  A7: "shipped",
  B2: "cancelled",
  C9: "delayed",
  D4: "returned",
};

const result = streamText({
  model: openai("gpt-6.1-sol"),
  system: "Look the order up, and tell the customer its status.",
  prompt: await text(process.stdin),
  stopWhen: stepCountIs(5),
  tools: {
    findOrder: tool({
      description: "Look up an order by its number.",
      inputSchema: z.object({ order: z.string() }),
      execute: async ({ order }) => ({ order, status: ORDERS[order] }),
    }),
  },
});

for await (const piece of result.textStream) {
  process.stdout.write(piece);
}
