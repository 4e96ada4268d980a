"""What was said in earlier conversations: keeping it, finding it and forgetting it. See docs/recall.md."""
