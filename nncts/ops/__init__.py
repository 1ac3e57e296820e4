"""One declaration for each operation: code, argument forms, type rules and reference kernel."""
