"""From stored moments to ranked incidents."""
