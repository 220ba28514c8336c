"""Action recognition: classifying a clip, by fusing linear streams and those of a TSN."""
