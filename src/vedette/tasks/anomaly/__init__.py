"""Video anomaly detection, with a file for each method. `training.METHODS` lists them."""
