"""Turn a prompt into evidence, with passgate's own tool loop or the user's agent."""

from passgate.agents.contract import Agent, Assignment, Attempt
from passgate.agents.opening import open_agent

__all__ = ["Agent", "Assignment", "Attempt", "open_agent"]
