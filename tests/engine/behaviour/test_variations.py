"""Varied calls, with no sandbox."""

import random

from reflexion_engine.judge.behaviour.variations import Variations
from reflexion_sandbox.behaviour import Call, Recording


def varied(source, constants=(), most=200, **recorded):
    call = Call(source, "f")
    variations = Variations([call], constants, Recording(**recorded))
    return [variation.call.source for variation in variations.of([call], most)]


def test_numbers_go_to_both_sides_of_the_constants_in_the_code():
    assert {"f(49)", "f(50)", "f(51)", "f(0)"} <= set(varied("f(7)", [50]))


def test_defaults_members_and_steps_are_varied():
    found = varied(
        "a = A(); a.add(Role.GUEST); a.f()",
        options={"A": {"strict": "False"}},
        choices={"Role": ["GUEST", "ADMIN"]},
    )
    assert {
        "a = A(strict=True); a.add(Role.GUEST); a.f()",
        "a = A(); a.add(Role.ADMIN); a.f()",
        "a = A(); a.f()",
    } <= set(found)


def some_value(chance, depth=2):
    plain = [0, -3, 2.5, 1e300, 10**30, True, None, "", "1.50", "é ü,'\"\n\0\udc80", b"\xff a"]
    if not depth or chance.random() < 0.5:
        return chance.choice(plain)
    items = [some_value(chance, depth - 1) for _ in range(chance.randrange(6))]
    return chance.choice([items, tuple(items), dict(zip("abcdé", items, strict=False)), {1, 2}])


def test_any_call_gives_distinct_calls_with_arguments_of_the_same_types():
    chance = random.Random(0)
    for _ in range(60):
        values = [some_value(chance), some_value(chance)]
        source = f"f({values[0]!r}, {values[1]!r})"
        found = varied(source, [3, 0.5, "x"], most=30)
        assert found == varied(source, [3, 0.5, "x"], most=30)
        assert len({source, *found}) == len(found) + 1
        for text in found:
            arguments = eval(text, {"f": lambda *given: given})
            assert list(map(type, arguments)) == list(map(type, values)), text
