"""`passgate check`: what can be found out offline."""
