"""Stacks with known truth."""
