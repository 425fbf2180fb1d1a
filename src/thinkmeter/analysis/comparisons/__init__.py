"""`compare`: what drifted between two logs."""
