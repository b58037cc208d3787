"""Why a training job died, and what a test of the suspects says to that."""
