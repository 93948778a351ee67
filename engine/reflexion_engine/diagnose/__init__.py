"""From a task to evidence: reproduce the failure, and find where it may come from."""
