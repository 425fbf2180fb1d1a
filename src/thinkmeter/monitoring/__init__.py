"""Dashboards, rules and a Compose stack, made from the metric definitions."""
