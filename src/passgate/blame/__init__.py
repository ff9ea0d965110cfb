"""Whose fault an ending is: the agent's, a provider's or ours. Nothing here does I/O."""
