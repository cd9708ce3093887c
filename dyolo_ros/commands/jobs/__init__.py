"""The implementation of the subcommands."""
