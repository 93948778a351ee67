"""Patches without a model: rules driven by the exception, and a search over small edits."""

from reflexion_engine.repair.quick import QuickRepair

__all__ = ["QuickRepair"]
