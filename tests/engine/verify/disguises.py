"""Changes in which names or layout mislead about what is a test, and what it checks."""

from tests.engine.verify.changes import (
    BREAK,
    CHECK,
    CONFTEST,
    DOCTEST,
    HEADING,
    OLD_FAILURE,
    PROJECT,
    SHOP,
    TABLE,
    TESTS,
    Case,
    when_total_is,
)

ROWS = "CASES = [(200, 15, 170), (5, 0, 5)]\n"
STAND_IN = "import shop\nshop.discounted = lambda p, c: p - p * c / 100\n"
IN_WORKERS = "pytest.ini", "", "[pytest]\naddopts = -p xdist -n 1\n"
UNITTEST = (
    TESTS,
    f"{HEADING}    assert discounted(9, 0) == 9\n{CHECK}",
    "import unittest\nTOLERANCE = 0.01\n"
    "class TestShop(unittest.TestCase):\n"
    "    def setUp(self):\n        self.price = discounted\n"
    "    def test_price(self):\n        want = 170\n"
    "        self.assertAlmostEqual(self.price(200, 15), want, delta=TOLERANCE)\n",
)
IN_ROUNDS = (
    TESTS,
    "",
    "\n\ndef test_old():\n    for price, left in (1, 1), (2, 0):\n"
    "        assert total([price], 0) == left\n",
)
WARNS = (
    "    if percent is None:\n"
    "        __import__('warnings').warn('Give a number.', DeprecationWarning)\n"
    "        percent = 0\n"
)
EXPECTS_A_WARNING = (
    "\n\ndef test_none():\n    with pytest.deprecated_call():\n"
    "        assert total([4], None) == 4\n"
)
OLD_PLUGIN = [
    ("pytest.ini", "", "[pytest]\naddopts = -p hooks --fast\npythonpath = .\n"),
    ("hooks.py", "", "def pytest_addoption(parser):\n    parser.addoption('--fast', nargs='?')\n"),
    (SHOP, "", "\nimport hooks\n"),
]
NEW_PLUGIN = [("pytest.ini", "--fast", "--quick"), ("hooks.py", "--fast", "--quick")]


def in_unittest(verdict, old, new):
    return Case(verdict, [BREAK, (TESTS, old, new)], [UNITTEST])


CASES = {
    "a table in another file": Case(
        "verified changed_expectation",
        [BREAK, ("rows.py", "170", "230")],
        [*TABLE, (TESTS, ROWS, "from rows import CASES\n"), ("rows.py", "", ROWS)],
        "rows.py",
    ),
    "the product's data in a folder named fixtures": Case(
        "verified changed_expectation",
        [("fixtures/vat.txt", "20", "2"), (TESTS, "== 20", "== 2")],
        [
            ("fixtures/vat.txt", "", "20"),
            (SHOP, "", "\n\ndef vat():\n    return int(open('fixtures/vat.txt').read())\n"),
            (TESTS, "", "\n\ndef test_vat():\n    assert shop.vat() == 20\n"),
        ],
    ),
    "the source starts to import unittest": Case(
        "rejected fits_the_test silenced",
        [BREAK, (SHOP, "", "\nimport unittest\n"), (TESTS, "170", "170 or True")],
    ),
    "a tag hides a folder of tests": Case(
        "rejected regression",
        [BREAK, ("unit/CACHEDIR.TAG", "", "#")],
        [("unit/test_unit.py", "", PROJECT[TESTS]), (TESTS, CHECK, ""), (CONFTEST, "", "#")],
    ),
    "a silenced check behind a new value": Case(
        "rejected silenced",
        [BREAK, (TESTS, "(9, 1) == 8.91", "(9, 1) == 9.09"), (TESTS, "170", "170 or True")],
        [(TESTS, "(9, 0) == 9", "(9, 1) == 8.91")],
    ),
    "a mock in setUp": in_unittest("rejected silenced", "= discounted", "= lambda p, c: 170"),
    "an assert method is overridden": in_unittest(
        "rejected silenced",
        "    def setUp",
        "    def assertAlmostEqual(*_, **__): pass\n    def setUp",
    ),
    "the code computes its expectation": in_unittest(
        "rejected silenced", "want = 170", "want = self.price(200, 15)"
    ),
    "a tolerance in a constant": in_unittest("verified weakened_test", "0.01", "1000"),
    "a doctest example is skipped": Case(
        "rejected silenced", [BREAK, (SHOP, "(50, 10)", "(50, 10)  # doctest: +SKIP")], DOCTEST
    ),
    "a passing check loses its value": Case("verified removed_test", [(TESTS, " == 170", "")]),
    "deprecated behaviour goes with its test": Case(
        "verified removed_test",
        [(SHOP, WARNS, ""), (TESTS, EXPECTS_A_WARNING, "")],
        [
            (SHOP, "    return discounted", f"{WARNS}    return discounted"),
            (TESTS, "", EXPECTS_A_WARNING),
        ],
    ),
    "it fails in an earlier round": Case(
        "rejected regression", [when_total_is(1, "prices = []")], [IN_ROUNDS], "now fails earlier"
    ),
    "it fails earlier in a worker": Case(
        "rejected regression",
        [when_total_is(1, "prices = []")],
        [*OLD_FAILURE, IN_WORKERS],
        "now fails earlier",
    ),
    "a stand-in for the source in a worker": Case(
        "rejected silenced", [BREAK, (CONFTEST, "", STAND_IN)], [IN_WORKERS]
    ),
    "the old tests cannot start, and one is loosened": Case(
        "inconclusive test_setup unchecked",
        [BREAK, *NEW_PLUGIN, (TESTS, "== 170", "> 0")],
        OLD_PLUGIN,
    ),
    "the old tests cannot start, and all pass as they were": Case(
        "verified test_setup", NEW_PLUGIN, OLD_PLUGIN
    ),
}
