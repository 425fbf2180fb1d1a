"""A WSGI service whose workers' metrics add up, whichever of them answers the scrape.

cd examples/gunicorn_workers && gunicorn
curl -d 'I cannot log in' 127.0.0.1:8000/triage
curl 127.0.0.1:8000/metrics
"""

from openai import OpenAI
from prometheus_client import make_wsgi_app

import thinkmeter

client = thinkmeter.wrap(OpenAI())
metrics = make_wsgi_app()


def app(environ, start_response):
    if environ["PATH_INFO"] == "/metrics":
        return metrics(environ, start_response)
    ticket = environ["wsgi.input"].read().decode()
    with thinkmeter.task("triage"):
        answer = client.responses.create(model="gpt-5", input=f"Name the team for this ticket: {ticket}")
    start_response("200 OK", [("Content-Type", "text/plain; charset=utf-8")])
    return [answer.output_text.encode()]
