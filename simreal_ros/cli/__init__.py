"""The ``simreal`` command: arguments and printing only."""
