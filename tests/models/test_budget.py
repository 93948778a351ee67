import random

import pytest

from reflexion_engine.errors import LimitReached
from reflexion_engine.models.base import Price
from reflexion_engine.models.budget import Budget
from reflexion_engine.records import Usage
from reflexion_engine.settings import Settings


def budget_with(**limits):
    warnings = []
    return Budget(Settings(**limits), lambda event: warnings.append(event.text)), warnings


def test_the_last_trial_is_announced_and_no_other_follows():
    budget, warnings = budget_with(max_trials=2)
    budget.start_trial()
    assert warnings == []
    budget.start_trial()
    assert warnings == ["Trial 2 of 2 is the last (max_trials)."]
    with pytest.raises(LimitReached, match=r"limit of 2 trials.*--max-trials"):
        budget.start_trial()


def test_no_trial_starts_once_time_is_up():
    budget, _ = budget_with(timeout=0)
    assert budget.seconds_left() == 0
    with pytest.raises(LimitReached, match="--timeout"):
        budget.start_trial()


def test_each_limit_warns_once_as_it_nears():
    budget, warnings = budget_with(max_calls=10, max_tokens=1000, max_cost=10)
    for _ in range(9):
        budget.spend(Usage(1, 90, 10, 1.0))
    assert warnings == [
        "Nearing a limit: 8 of 10 model calls used (max_calls).",
        "Nearing a limit: 800 of 1,000 tokens used (max_tokens).",
        "Nearing a limit: $8.0000 of $10 used (max_cost).",
    ]


def test_priced_calls_count_beside_unpriced_ones():
    budget, _ = budget_with(max_cost=1)
    budget.spend(Usage(1, 10, 10, None))
    budget.spend(Usage(1, 10, 10, 1.0))
    assert budget.usage.cost is None
    with pytest.raises(LimitReached, match="--max-cost"):
        budget.allow_call(10, 100, Price(1e-6, 1e-6))


def test_a_free_model_runs_with_no_money():
    budget, _ = budget_with(max_cost=0)
    assert budget.allow_call(1000, 500, Price(0, 0)) == 500


@pytest.mark.parametrize("seed", range(30))
def test_a_model_that_uses_all_it_is_allowed_passes_no_limit(seed):
    pick = random.Random(seed)
    calls, tokens, cost = pick.randint(1, 20), pick.randint(1, 40_000), pick.uniform(0, 0.3)
    budget, _ = budget_with(max_calls=calls, max_tokens=tokens, max_cost=cost)
    price = Price(3e-6, 15e-6)
    with pytest.raises(LimitReached):
        for _ in range(21):
            prompt = pick.randint(1, 5000)
            reply = budget.allow_call(prompt, 4096, price)
            budget.spend(Usage(1, prompt, reply, price.of(prompt, reply)))
    spent = budget.usage
    assert spent.calls <= calls and spent.tokens <= tokens and (spent.cost or 0) <= cost + 1e-12
