"""Networks and losses, one method a file. Nothing here reads or writes anything."""
