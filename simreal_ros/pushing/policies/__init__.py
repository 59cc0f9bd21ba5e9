"""Policies for the box task: each is a sim-to-real method that turns a target into a strike.

``base`` is their interface, ``catalog`` finds, trains and saves them by name, and ``executor`` runs
one in a live run. ``training_worlds`` simulates the pushes that they train on. Each other module
holds one family of methods.
"""
