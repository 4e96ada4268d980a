"""Speed and memory of a real `pratique up`, against the local stand-ins and a scripted model."""
