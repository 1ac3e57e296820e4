"""What a spec has in scope. The names, with their capitals, are Android's."""
