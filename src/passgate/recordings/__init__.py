"""A trial's recording: writing it, matching requests with it, serving from it and keeping it."""
