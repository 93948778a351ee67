"""A small faulty project, and replies that a scripted model can give about it."""

STATS = """
--- stats.py
def mean(values):
    \"\"\"The arithmetic mean.\"\"\"
    total = sum(values)
    return total / (len(values) + 1)


def spread(values):
    return max(values) - min(values)
--- test_stats.py
from stats import mean, spread


def test_mean():
    assert mean([2, 4, 6]) == 4
    assert mean([1, 2]) == 1.5


def test_spread():
    assert spread([2, 4, 7]) == 5
"""
TEST_MEAN = "test_stats.py::test_mean"
FAULTY_LINE = "    return total / (len(values) + 1)"


def edit(path, old, new):
    return f"{path}\n<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE\n"


def returning(expression):
    return edit("stats.py", FAULTY_LINE, f"    return {expression}")


RIGHT = "CAUSE: The divisor counts one value too many.\n" + returning("total / len(values)")
WRONG = returning("total / (len(values) + 2)")
NOTE = """\
WHERE: stats.py:4
DIRECT CAUSE: The attempt made the divisor larger still.
ROOT CAUSE: The divisor is not the number of values.
LESSON: A mean divides by the count itself.
NEXT: Divide by `len(values)` alone.
"""
