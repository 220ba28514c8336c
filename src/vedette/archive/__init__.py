"""What a scan stores. The only package that uses SQL."""
