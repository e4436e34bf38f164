"""Times Plexus beside llama.cpp on random weights of the real size."""
