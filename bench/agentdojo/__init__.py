"""AgentDojo on the product's planner prompt, interpreter, labels and gate.

Importing it adds the suites' tools to the product's table, so give it a process of its own.
"""
