"""The repair engine. Its entry point is `reflexion_engine.run.fix`."""
