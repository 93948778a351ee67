"""What a run executes and touches: lines, calls, files, variables and addresses."""
