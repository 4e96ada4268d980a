"""The only way to a model. Holds the Anthropic key; meters calls and caps their cost.

It hears the orchestrator and the workers on a socket each, and reports spend on a third, which only the
backchannel and the CLI can see. It prompts no model and keeps nothing that a model was sent.
"""
