"""Train, evaluate and run models on files, with no archive."""
