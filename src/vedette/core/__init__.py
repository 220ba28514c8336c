"""Small parts that every other package uses: boxes, spans, errors and settings files."""
