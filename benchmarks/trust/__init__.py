"""How far a prediction can be trusted: flags, coverage, and the server under load."""
