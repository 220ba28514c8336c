"""What can be learnt from labels: each task has its networks, data, training and metrics."""
