"""`passgate doctor`: one trial, and what passgate made of it."""
