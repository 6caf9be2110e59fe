"""The `mola-lo` command: one module for each subcommand."""
