"""A support agent on the OpenAI Agents SDK: a handoff, a tool, and a guardrail on a small model."""

from pydantic import BaseModel

from agents import (
    Agent,
    GuardrailFunctionOutput,
    InputGuardrailTripwireTriggered,
    Runner,
    function_tool,
    input_guardrail,
)

ORDERS = {"A7": "shipped", "B2": "cancelled", "C9": "delayed", "D4": "returned"}


class Topic(BaseModel):
    is_about_orders: bool


topic_checker = Agent(
    name="Topic checker",
    instructions="Say whether the customer asks about an order.",
    model="gpt-6-luna",
    output_type=Topic,
)


@input_guardrail
async def only_orders(context, agent, message):
    topic = (await Runner.run(topic_checker, message, context=context.context)).final_output
    return GuardrailFunctionOutput(output_info=topic, tripwire_triggered=not topic.is_about_orders)


@function_tool
def find_order(order: str) -> dict:
    """Look up an order by its number."""
    return {"order": order, "status": ORDERS[order]}


orders = Agent(
    name="Orders",
    handoff_description="Knows the status of every order.",
    instructions="Look the order up, and tell the customer its status.",
    model="gpt-6.1-sol",
    tools=[find_order],
)
reception = Agent(
    name="Reception",
    instructions="Hand the customer over to the right colleague.",
    model="gpt-6.1-sol",
    handoffs=[orders],
    input_guardrails=[only_orders],
)


async def reply(prompt: str) -> str:
    try:
        return (await Runner.run(reception, prompt)).final_output
    except InputGuardrailTripwireTriggered:
        return "I can only help with orders."
