"""The calls that made and changed the tests' objects, from which a short program is cut."""

from __future__ import annotations

import builtins
import keyword
import re
from collections import deque
from itertools import count, islice
from types import CodeType, FunctionType
from typing import Any, Callable, Container, Iterator, Optional

from .shapes import SCALARS, digest, fields, is_object

# Until it has a name, a variable is its number between two marks that no repr holds.
_VARIABLE = re.compile("\0(\\d+)\0")
_MOST_STEPS = 16
_RECENT = 6
_MOST_VISITED = 300

Assignable = Callable[[Any, str], Optional[str]]


class Step:
    def __init__(self, number: int, text: str) -> None:
        self.number = number
        self.text = text
        self.reads = [int(found) for found in _VARIABLE.findall(text)]
        self.defines: int | None = None
        self.reached: set[tuple[str, int]] = set()
        """The changed functions that ran in the step, each by its file and first line."""


class _Variable:
    def __init__(self, number: int, value: Any, first: Step) -> None:
        self.number = number
        self.value = value
        self.steps = [first]
        self.state = _state(value)

    def __str__(self) -> str:
        return f"\0{self.number}\0"


class History:
    def __init__(self) -> None:
        self._numbers = count()
        self._variables: dict[int, _Variable] = {}
        self._by_id: dict[int, _Variable] = {}

    def step(self, text: str) -> Step:
        return Step(next(self._numbers), text)

    def finish(self, step: Step, result: Any, only_looks: bool) -> None:
        """Add a finished step to the history of each object that it changed or made."""
        for variable in map(self._variables.__getitem__, step.reads):
            state = _state(variable.value)
            has_changed = state != variable.state or type(variable.value) is FunctionType
            if has_changed and not only_looks and step not in variable.steps:
                variable.steps.append(step)
            variable.state = state
            if len(variable.steps) > _MOST_STEPS:
                self.forget(variable.value)
        if id(result) not in self._by_id and _holds_objects(result):
            self._define(result, step)

    def forget(self, value: Any) -> None:
        self._by_id.pop(id(value), None)

    def adopt(self, value: Any, text: str, assignable: Assignable) -> str | None:
        """Start the history of an object that `text` makes with no fields."""
        self._define(value, self.step(text)).state = {}
        return self.recall(value, assignable)

    def recall(self, value: Any, assignable: Assignable) -> str | None:
        """The object's variable, if it has one.

        Fields that the test has set directly become steps.
        """
        variable = self._by_id.get(id(value))
        if variable is None:
            return None
        before, variable.state = variable.state, _state(value)
        for name, part in fields(value).items():
            has_changed = before.get(name) != variable.state[name]
            if has_changed and (text := assignable(part, name)):
                variable.steps.append(self.step(f"{variable}.{name} = {text}"))
        return str(variable)

    def find(self, value: Any) -> str | None:
        """An expression for the value from a recent variable, as in `parsed[0].tokens[2]`."""
        for variable in islice(reversed(self._by_id.values()), _RECENT):
            waiting = deque([(str(variable), variable.value)])
            for _ in range(_MOST_VISITED):
                if not waiting:
                    break
                path, holder = waiting.popleft()
                for suffix, part in islice(_parts(holder), _MOST_VISITED):
                    if part is value:
                        return path + suffix
                    if type(part) not in SCALARS:
                        waiting.append((path + suffix, part))
        return None

    def function_with(self, code: CodeType) -> tuple[str, FunctionType] | None:
        """The latest closure that a call has returned and that has this code."""
        for variable in reversed(self._by_id.values()):
            if type(variable.value) is FunctionType and variable.value.__code__ is code:
                return str(variable), variable.value
        return None

    def leading_to(self, last: Step) -> list[Step]:
        needed, waiting = {last.number: last}, [last]
        while waiting and len(needed) <= 2 * _MOST_STEPS:
            for number in waiting.pop().reads:
                for step in self._variables[number].steps:
                    if step.number < last.number and step.number not in needed:
                        needed[step.number] = step
                        waiting.append(step)
        return [needed[number] for number in sorted(needed)]

    def program(self, steps: list[Step], taken: Container[str]) -> str:
        """The steps as one line of source. An object that is used once gets no variable."""
        lines: list[str] = []
        texts: dict[int, str] = {}
        names: set[str] = set()
        uses = [number for step in steps for number in step.reads]
        for step, following in zip(steps, [*steps[1:], steps[-1]]):
            line = _VARIABLE.sub(lambda found: texts.get(int(found[1]), "lost"), step.text)
            made = step.defines
            if made is None or made not in uses:
                lines.append(line)
            elif uses.count(made) == 1 and (not step.reads or made in following.reads):
                texts[made] = f"({line})" if line.startswith("await ") else line
            else:
                texts[made] = _name_for(self._variables[made].value, names, taken)
                lines.append(f"{texts[made]} = {line}")
        return "; ".join(lines)

    def _define(self, value: Any, step: Step) -> _Variable:
        step.defines = step.number
        variable = _Variable(step.number, value, step)
        self._variables[step.number] = self._by_id[id(value)] = variable
        return variable


def _state(value: Any) -> dict[str, int]:
    state = {name: digest(part, value) for name, part in fields(value).items()}
    if issubclass(type(value), (list, dict, set, deque)):
        state[""] = digest(value)
    return state


def _holds_objects(value: Any) -> bool:
    if type(value) in (list, tuple, dict):
        return any(is_object(part) for _, part in islice(_parts(value), 5))
    return is_object(value) or type(value) is FunctionType


def _parts(holder: Any) -> Iterator[tuple[str, Any]]:
    if type(holder) in (list, tuple):
        yield from ((f"[{index}]", item) for index, item in enumerate(holder))
    elif type(holder) is dict:
        yield from ((f"[{k!r}]", item) for k, item in holder.items() if type(k) in (str, int))
    elif is_object(holder):
        yield from ((f".{name}", item) for name, item in fields(holder).items())


def _name_for(value: Any, names: set[str], taken: Container[str]) -> str:
    """A free variable name, from the last word of the class's name: `cart` for `ShoppingCart`."""
    words = re.findall(r"[A-Z]?[a-z]+", type(value).__name__) if is_object(value) else []
    wishes = ["_".join(words[-count:]).lower() for count in (1, 2) if words] or ["result"]
    wishes = [w for w in wishes if not keyword.iskeyword(w) and not hasattr(builtins, w)] or ["it"]
    numbered = (f"{wishes[0]}{number if number > 1 else ''}" for number in count(1))
    name = next(name for name in numbered if name not in names and name not in taken)
    names.add(name)
    return name
