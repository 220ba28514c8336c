"""Find people and vehicles, follow them, and describe how each looks."""
