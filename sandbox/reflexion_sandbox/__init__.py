"""Runs a project's tests in an isolated copy. Start at `reflexion_sandbox.sandbox.Sandbox`."""
