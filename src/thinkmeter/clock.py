"""Where the meter reads the time. The demo and the tests put their own functions here."""

import time

monotonic = time.perf_counter
time_ns = time.time_ns
