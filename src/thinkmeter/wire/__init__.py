"""Bytes in, usage out: one module per wire format, plus framing and estimation. No I/O, no clock and no SDK."""
