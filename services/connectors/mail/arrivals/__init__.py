"""Sets rules off on new mail. docs/connectors/new-mail.md describes how."""
