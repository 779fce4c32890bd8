"""What the model says about each option, besides its name and default."""

from dataclasses import dataclass, field, fields
from enum import Enum, IntEnum, auto
from typing import Any

from crawler.config.values import ValueType


class Group(Enum):
    """The panels of --help, in order. A command takes whole groups, or single options."""

    JOB = "Job"
    AUDIT = "Audit"
    CRAWLED = "What is crawled"
    LISTED = "What is listed"
    SPEED = "Speed"
    CONNECTION = "Connection"
    CREDENTIALS = "Credentials (never stored)"
    OUTPUT = "Output"
    GUARD = "Guard"
    MESSAGES = "Messages"


class Effect(IntEnum):
    """What it takes to apply a changed option to a stored crawl. Each includes those before it."""

    NONE = auto()
    REWALK = auto()  # follow the stored links again, with no request for a page that is already checked
    REFETCH = auto()  # fetch every page in full, as its stored facts may no longer hold


class Kept(Enum):
    """Where an option may last beyond one command."""

    IN_STATE_AND_CONFIG = auto()
    IN_CONFIG = auto()
    NOWHERE = auto()


@dataclass(frozen=True)
class Option:
    name: str
    default: Any
    type: ValueType
    group: Group
    help: str
    short: str | None = None
    on_change: Effect = Effect.NONE
    kept: Kept = Kept.IN_STATE_AND_CONFIG

    @property
    def flag(self) -> str:
        return flag_of(self.name)

    @property
    def opposite(self) -> str:
        """The name that turns a switch off."""
        return self.name.removeprefix("no_") if self.name.startswith("no_") else f"no_{self.name}"


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def option(
    default: Any,
    type: ValueType,
    group: Group,
    help: str,
    *,
    short: str | None = None,
    on_change: Effect = Effect.NONE,
    kept: Kept = Kept.IN_STATE_AND_CONFIG,
) -> Any:
    """A field of the model."""
    metadata = {"type": type, "group": group, "help": help, "short": short, "on_change": on_change, "kept": kept}
    return field(default=default, repr=not type.may_be_secret, metadata=metadata)


def options_in(model: Any) -> dict[str, Option]:
    return {declared.name: Option(declared.name, declared.default, **declared.metadata) for declared in fields(model)}
