"""Watches for what sets a rule off. docs/rules.md describes rules."""
