import json
from dataclasses import dataclass

import pytest

from reflexion_engine.findings import Finding, NameModel, SetSetting
from reflexion_engine.records import Doubt, Outcome
from reflexion_engine.store.codec import decode, encode


@dataclass(frozen=True)
class Sample:
    text: str = ""
    pair: tuple[str, int] | None = None


def stored(record):
    return decode(type(record), json.loads(json.dumps(encode(record))))


@pytest.mark.parametrize("value", [True, 1, "ab", ("a", "b")])
def test_a_finding_keeps_its_remedies(value):
    finding = Finding.of("It needs more.", SetSetting("/p", "pass_env", value), NameModel())
    outcome = stored(Outcome("gave_up", finding, doubts=(Doubt("other", finding), "plain")))
    for text in (outcome.reason, outcome.doubts[0], stored(Sample(finding)).text):
        assert text == finding and repr(text.remedies) == repr(finding.remedies)
    assert outcome.doubts[1].kind == "other"


def test_a_tuple_may_hold_several_types():
    assert stored(Sample(pair=("a", 1))) == Sample(pair=("a", 1))


@pytest.mark.parametrize("damaged", [{"text": None}, {"text": 1}, {"text": {}}, {"pair": 1}, 7])
def test_a_value_of_the_wrong_shape_is_not_coerced(damaged):
    with pytest.raises(ValueError):
        decode(Sample, damaged)
