"""A FastAPI service with /metrics, and each model call's span under its request's.

pip install fastapi uvicorn opentelemetry-instrumentation-fastapi opentelemetry-exporter-otlp-proto-http
uvicorn --app-dir examples/fastapi_service app:app
curl -X POST '127.0.0.1:8000/triage?ticket=I+cannot+log+in'

Spans go to OTEL_EXPORTER_OTLP_ENDPOINT, by default a collector on this host.
"""

from fastapi import FastAPI
from openai import AsyncOpenAI
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.instrumentation.fastapi import FastAPIInstrumentor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from prometheus_client import make_asgi_app

import thinkmeter

tracing = TracerProvider()
tracing.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
trace.set_tracer_provider(tracing)

app = FastAPI()
app.mount("/metrics", make_asgi_app())
FastAPIInstrumentor.instrument_app(app, excluded_urls="/metrics")

client = thinkmeter.wrap(AsyncOpenAI())


@app.post("/triage")
async def triage(ticket: str):
    with thinkmeter.task("triage") as task:
        answer = await client.responses.create(model="gpt-5", input=f"Name the team for this ticket: {ticket}")
    return {"team": answer.output_text, "task_id": task.id}
