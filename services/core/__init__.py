"""What all services share. It holds no state of its own and imports no service."""
