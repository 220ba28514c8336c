"""The anomaly task: its data sets, and how each method is trained and run."""
