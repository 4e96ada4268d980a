"""Runs the rules that a mail, a page or a webhook sets off. docs/rules.md describes them."""
