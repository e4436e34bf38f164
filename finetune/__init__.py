"""Fine-tunes Gemma 3n and Gemma 4, and writes checkpoints that Plexus serves."""


class InputError(Exception):
    """A fault in what the user gave, with a message that says it all."""
