"""One module for each subcommand, named after it.

The first line of a module's docstring is its help. It defines `add_arguments(parser)` and
`run(args) -> int`, and imports anything heavy inside `run`, so that `adp --help` stays quick.
"""
