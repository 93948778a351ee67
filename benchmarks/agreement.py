"""Whether two programs agree on inputs generated from those of their test.

It shares nothing with the product's own comparison of candidates, and runs in a child process
because either program may hang.
"""

import contextlib
import copy
import io
import json
import math
import random
import signal
import subprocess
import sys
import time

INPUTS = 500
LEAST_VALID = 20


def agrees(reference, candidate, entry_point, check):
    request = json.dumps([reference, candidate, entry_point, check])
    try:
        done = subprocess.run(
            [sys.executable, __file__], input=request, text=True, capture_output=True, timeout=120
        )
    except subprocess.TimeoutExpired:
        return False
    return done.stdout.strip() == "agree"


def compare(reference, candidate, entry_point, check):
    """Inputs on which the reference raises or hangs are outside its domain."""
    right, tried = {}, {}
    exec(reference, right)
    exec(candidate, tried)
    seeds = []

    def record(*arguments):
        seeds.append(copy.deepcopy(arguments))
        return right[entry_point](*arguments)

    test = dict(right)
    exec(check, test)
    test["check"](record)
    chance, valid, deadline = random.Random(1), 0, time.process_time() + 10
    for _ in range(INPUTS):
        arguments = list(chance.choice(seeds))
        for index in chance.choices(range(len(arguments)), k=chance.randint(1, 3)):
            peers = [seed[index] for seed in seeds if index < len(seed)]
            arguments[index] = mutate(arguments[index], peers, chance)
        is_valid, expected = call(right[entry_point], arguments, 0.1)
        if is_valid:
            valid += 1
            returned, result = call(tried[entry_point], arguments, 1.0)
            if not returned or not same(expected, result):
                return f"differ on {arguments!r}"
        if time.process_time() > deadline:
            break
    return "agree" if valid >= LEAST_VALID else "too few valid inputs"


def mutate(value, peers, chance):
    """Numbers stay at or above the least that the test uses, and items come from its own."""
    peers = [peer for peer in peers if type(peer) is type(value)] or [value]
    if chance.random() < 0.15 or isinstance(value, bool):
        return chance.choice(peers)
    if isinstance(value, int):
        return max(
            min(peers), chance.choice([value + chance.randint(-5, 5), chance.randint(-9, 40)])
        )
    if isinstance(value, float):
        return max(min(peers), round(value + chance.uniform(-2, 2), 2))
    if isinstance(value, dict):
        return dict(mutate(list(value.items()), [list(peer.items()) for peer in peers], chance))
    if not isinstance(value, str | list | tuple) or not any(peers):
        return value
    items, pool = list(value), [item for peer in peers for item in peer]
    at, action = chance.randint(0, len(items)), chance.randrange(4)
    if at == len(items) or action == 0:
        items.insert(at, chance.choice(pool))
    elif action == 1 and (len(items) > 1 or not all(peers)):
        del items[at]
    elif action == 2:
        items.insert(chance.randrange(len(items)), items.pop(at))
    else:
        items[at] = (
            chance.choice(pool) if isinstance(value, str) else mutate(items[at], pool, chance)
        )
    return "".join(items) if isinstance(value, str) else type(value)(items)


def call(function, arguments, seconds):
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        result = function(*copy.deepcopy(arguments))
        return True, list(result) if hasattr(result, "__next__") else result
    except Exception:
        return False, None
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def same(first, second):
    if isinstance(first, float) and isinstance(second, int | float):
        return math.isclose(first, second, rel_tol=1e-6, abs_tol=1e-6)
    if isinstance(first, list | tuple) and type(first) is type(second):
        return len(first) == len(second) and all(map(same, first, second))
    return first == second


def time_is_up(number, frame):
    raise TimeoutError


if __name__ == "__main__":
    signal.signal(signal.SIGPROF, time_is_up)
    with contextlib.redirect_stdout(io.StringIO()):
        verdict = compare(*json.load(sys.stdin))
    print(verdict)
