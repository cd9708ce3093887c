"""The `dyolo-train` command. Heavy modules are imported only when a subcommand runs."""
