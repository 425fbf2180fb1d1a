from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader

import thinkmeter
from thinkmeter.demo.vendor import Reply, Vendor
from thinkmeter.sinks.metrics import START_TIME


def test_opentelemetry_gets_the_names_labels_buckets_and_values_that_prometheus_does(registry):
    reader = InMemoryMetricReader()
    thinkmeter.configure(meter_provider=MeterProvider([reader], shutdown_on_exit=False), max_label_sets=2)
    client = thinkmeter.wrap(Vendor(Reply("Yes", reasoning_tokens=900)).openai())
    for model in ("gpt-5", "new-9", "gpt-5-mini", "gpt-5"):
        with thinkmeter.task("triage") as task:
            list(client.chat.completions.create(model=model, messages=[], stream=True))
            task.outcome(accepted=True)
        thinkmeter.configure(labels=[])  # a new sink must keep to the same cap

    pushed = {}
    for metric in reader.get_metrics_data().resource_metrics[0].scope_metrics[0].metrics:
        for point in metric.data.data_points:
            labels = frozenset(point.attributes.items())
            if not hasattr(point, "bucket_counts"):
                pushed[metric.name, labels] = point.value
                continue
            pushed[f"{metric.name}_sum", labels], pushed[f"{metric.name}_count", labels] = point.sum, point.count
            for index, bound in enumerate([*map(float, point.explicit_bounds), "+Inf"]):
                pushed[f"{metric.name}_bucket", labels | {("le", str(bound))}] = sum(point.bucket_counts[: index + 1])

    samples = [sample for family in registry.collect() for sample in family.samples]
    scraped = {(sample.name, frozenset(sample.labels.items())): sample.value for sample in samples}
    assert abs(pushed.pop((START_TIME, frozenset())) - scraped.pop((START_TIME, frozenset()))) < 60
    assert pushed == scraped
    assert {dict(labels).get("model") for _, labels in pushed} == {"gpt-5", "new-9", "other", None}
