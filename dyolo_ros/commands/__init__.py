"""The `dyolo` command line, with one module per subcommand."""
