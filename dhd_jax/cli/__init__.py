"""The `dhd` command. Each module imports what is slow to load only once it runs."""
