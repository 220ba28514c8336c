"""Recordings to timed pictures. The only package that uses PyAV."""
