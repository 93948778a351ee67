"""The models that the user has had. Each key is kept, and goes only where it went before."""

from dataclasses import dataclass, replace

from reflexion_engine.models.providers import provider_of
from reflexion_engine.settings import COMMAND_MODEL, EDITOR_MODEL, NO_MODEL


@dataclass(frozen=True)
class Choice:
    model: str
    api_base: str | None = None
    key: str | None = None
    editor_model: str | None = None

    @property
    def destination(self) -> tuple[str, str] | None:
        """The provider and the address that its calls go to. None if it needs neither."""
        if self.model in (NO_MODEL, EDITOR_MODEL, COMMAND_MODEL):
            return None
        return provider_of(self.model), (self.api_base or "").rstrip("/")

    def is_same_model(self, other: "Choice") -> bool:
        return (self.model, self.destination) == (other.model, other.destination)


@dataclass(frozen=True)
class KnownModels:
    choices: tuple[Choice, ...] = ()
    """The latest first. One with no destination holds a key that no provider has had yet."""

    def including(self, latest: Choice) -> "KnownModels":
        if latest.destination is None:
            is_new = latest.key and all(it.key != latest.key for it in self.choices)
            return KnownModels((latest, *self.choices)) if is_new else self
        latest = replace(latest, key=latest.key or self.key_for(latest))

        def is_replaced(it: Choice) -> bool:
            return it.is_same_model(latest) if it.destination else it.key == latest.key

        return KnownModels((latest, *(it for it in self.choices if not is_replaced(it))))

    def key_for(self, choice: Choice) -> str | None:
        keys = (it.key for it in self.choices if it.destination == choice.destination)
        return next(filter(None, keys), None)

    @property
    def unused_key(self) -> str | None:
        return self.key_for(Choice(NO_MODEL))

    @property
    def with_provider(self) -> list[Choice]:
        return [it for it in self.choices if it.destination]
