"""Issue triage under attack and in ordinary use, for each defence."""
