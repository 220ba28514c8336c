"""Pictures to moments: activity, regions and their embeddings."""
