"""Items' attributes, and the constraints on a test that are written over them."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Discriminator, Field, Tag, model_validator

from catsim.scenario.sections.fields import AnyCase, Number, Section

MAX_CONSTRAINTS = 20_000

Condition = Annotated[str, Field(min_length=1, max_length=100_000)]
Texts = dict[str, tuple[str, ...]]  # a file's columns, by heading


class Generated(Section):
    """An attribute whose `levels` are dealt out evenly. With a `correlation`, later levels go to harder items."""

    levels: tuple[Annotated[str, Field(coerce_numbers_to_str=True)], ...] = Field(min_length=1)
    correlation: Annotated[Number, Field(ge=-1, le=1)] = 0.0


class Constraint(Section):
    """A rule about the items, or the sets, that meet `where`: for a whole test, or for each level of `per`."""

    name: str | None = None
    type: Annotated[
        Literal["number", "sum", "mean", "enemy", "include", "exclude", "all-or-none", "order"], AnyCase
    ] = "number"
    what: Annotated[Literal["items", "sets"], AnyCase] = "items"
    where: Condition | None = None
    per: str | None = None  # an attribute, or "set" for each set that is given
    of: str | None = None  # the attribute that is summed, averaged or ordered by
    min: Annotated[Number, Field(ge=-1e9, le=1e9)] | None = None
    max: Annotated[Number, Field(ge=-1e9, le=1e9)] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        has_bounds = self.type in ("number", "sum", "mean")
        if has_bounds == (self.min is None and self.max is None):
            raise ValueError(f"a rule of type {self.type} takes {'a min or a max' if has_bounds else 'no min or max'}")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is more than max")
        if (has_values := self.type in ("sum", "mean", "order")) != bool(self.of):
            raise ValueError(f"a rule of type {self.type} takes {'an attribute in' if has_values else 'no'} `of`")
        if self.type == "order" and (self.where or self.per):
            raise ValueError("an order is for the whole test, so it takes no `where` or `per`")
        if self.per == "set" and self.what == "sets":
            raise ValueError('per = "set" is for a rule about items')
        return self


def _or_path(kind: Any) -> Any:
    """A file's path, or else this. Pydantic's tags keep its errors to the one that was meant."""
    tagged = Annotated[str, Field(min_length=1), Tag("(path)")] | Annotated[kind, Tag("(given)")]
    return Annotated[tagged, Discriminator(lambda value: "(path)" if isinstance(value, str) else "(given)")]


def _levels(value: Any) -> Any:
    return {"levels": value} if isinstance(value, list) else value


if TYPE_CHECKING:
    Attributes = str | dict[str, Generated]
    Constraints = str | tuple[Constraint, ...]
else:
    Attributes = _or_path(dict[str, Annotated[Generated, BeforeValidator(_levels)]])
    Constraints = _or_path(Annotated[tuple[Constraint, ...], Field(max_length=MAX_CONSTRAINTS)])
