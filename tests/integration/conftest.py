from tests.integration.real_ollama import ollama_url  # noqa: F401
