"""Whether a model's reasoning shows what decides its answer. See docs/monitorability.md."""
