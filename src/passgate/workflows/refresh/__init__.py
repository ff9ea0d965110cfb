"""`passgate baseline refresh`: measure HEAD, and store the result."""
