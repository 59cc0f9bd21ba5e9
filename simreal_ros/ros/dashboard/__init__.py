"""The live page: the status of a run, who may command it, and the server."""
