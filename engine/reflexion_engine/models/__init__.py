"""Asking a model. `metered` is the way in, and only `worker` knows litellm."""
