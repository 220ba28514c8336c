"""What the review page shows, and what its user says and sets."""
