"""`sweep`: which effort each kind of work needs, and how two sweeps differ."""
