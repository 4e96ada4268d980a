"""What each rule's card has said, and the gate's part in holding the rule to that."""
