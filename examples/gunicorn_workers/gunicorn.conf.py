import os
import tempfile

# It must be set before prometheus_client is imported, and be empty at each start. A reload keeps it.
if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
    os.environ["PROMETHEUS_MULTIPROC_DIR"] = tempfile.mkdtemp(prefix="metrics-")

wsgi_app = "app:app"
workers = 2
max_requests = 10_000  # a recycled worker's totals stay in the directory
timeout = 900  # thinking takes longer than the default of 30 seconds
