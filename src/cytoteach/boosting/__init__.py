"""The alternating decision tree of Freund and Mason (1999), and how boosting grows it."""

from cytoteach.boosting.growing import grow
from cytoteach.boosting.tree import Reason, Rule, Tree

__all__ = ["Reason", "Rule", "Tree", "grow"]
