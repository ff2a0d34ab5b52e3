"""How the field on a map moves: optical flow through gaps, with the wind where it is known."""
