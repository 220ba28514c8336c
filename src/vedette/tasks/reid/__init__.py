"""Re-identifying people."""
