"""Where to listen: one module per SDK, knowing only where that SDK sends HTTP, and one shared tap."""

from thinkmeter.clients.switches import instrument, uninstrument, unwrap, wrap

__all__ = ["instrument", "uninstrument", "unwrap", "wrap"]
