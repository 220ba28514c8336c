"""From moments and tracks to incidents: kinds, scorers, verifiers, rules and policy."""
