"""Checks a set-up, and says how to mend what is wrong. Nothing here moves an arm."""
