"""The PyTorch side of perception. A warm scan on a CPU imports none of it."""
