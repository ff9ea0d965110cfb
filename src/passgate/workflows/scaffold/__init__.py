"""`passgate init`: a first config, tasks and workflow."""
