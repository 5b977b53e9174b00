"""Typed settings for the monitorability probe."""

from evaluation.settings import Settings


class ProbeSettings(Settings):
    problems: int

    def identity(self) -> dict[str, object]:
        return self.model_dump(mode="json")
