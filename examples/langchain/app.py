"""A help desk on LangChain, behind FastAPI: retrieval through embeddings, and structured output."""

from fastapi import FastAPI
from langchain.agents import create_agent
from langchain.agents.structured_output import ToolStrategy
from langchain.tools import tool
from langchain_core.vectorstores import InMemoryVectorStore
from langchain_openai import ChatOpenAI, OpenAIEmbeddings
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import BaseModel

POLICIES = [
    "Returns are accepted for 30 days.",
    "Shipping takes 4 days.",
    "The warranty lasts 24 months.",
    "Gift cards expire after 3 years.",
]

# The check of the length would download a tokenizer.
embeddings = OpenAIEmbeddings(model="text-embedding-3-small", check_embedding_ctx_length=False)
store = InMemoryVectorStore.from_texts(POLICIES, embeddings)


@tool
def search_policies(query: str) -> str:
    """Find the shop's policy on a question."""
    return "\n".join(each.page_content for each in store.similarity_search(query, k=1))


class Answer(BaseModel):
    """The reply to the customer."""

    text: str


agent = create_agent(
    ChatOpenAI(model="gpt-6.1-sol", use_responses_api=True),
    tools=[search_policies],
    system_prompt="Answer from the shop's policies alone.",
    response_format=ToolStrategy(Answer),
    checkpointer=InMemorySaver(),
)


class Question(BaseModel):
    message: str
    session: str


app = FastAPI()


@app.post("/chat")
async def chat(question: Question) -> dict:
    state = await agent.ainvoke(
        {"messages": [{"role": "user", "content": question.message}]},
        {"configurable": {"thread_id": question.session}},
    )
    return {"reply": state["structured_response"]}
