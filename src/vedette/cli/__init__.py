"""The `vedette` command: arguments in, text or JSON out, and no logic of its own."""
