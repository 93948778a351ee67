"""The statement at which an old test fails on the new code, and what the change made of it."""

import ast
from dataclasses import dataclass
from functools import cached_property

from reflexion_engine.code.assertions import Assertion
from reflexion_engine.code.python_file import statement_at
from reflexion_engine.code.syntax import last_name
from reflexion_engine.judge.change.planting import Spot
from reflexion_engine.judge.change.sides import Sides
from reflexion_engine.judge.reading.function import TestText, heading_of
from reflexion_engine.judge.reading.lineage import Test


@dataclass(frozen=True)
class FailingStep:
    statement: ast.stmt
    old: TestText
    new: TestText
    """The function that holds it, before and after: the test, or a helper."""

    @classmethod
    def of(cls, test: Test, successor: Test, sides: Sides) -> "FailingStep | None":
        failure, old, new = test.failures[0].failure, test.project, sides.new.project
        frames = failure.frames if failure and not test.is_uncollected else ()
        for frame in reversed([frame for frame in frames if frame.in_project]):
            symbol = old.function_at(frame.path, frame.line)
            statement = statement_at(old.view(frame.path), frame.line)
            if symbol is None or statement is None:
                continue
            if test.text.node is symbol.node:
                return cls(statement, test.text, successor.text)
            namesake = next(
                (each for each in new.symbols(frame.path) if each.name == symbol.name), None
            )
            if namesake and sides.belongs_to_tests(frame.path):
                return cls(
                    statement,
                    TestText(old, frame.path, symbol),
                    TestText(new, frame.path, namesake),
                )
        return None

    @cached_property
    def kept(self) -> list[ast.stmt]:
        """Its copies in the new form."""
        return [s for s in self.new.statements if heading_of(s) == heading_of(self.statement)]

    @cached_property
    def claims(self) -> list[Assertion]:
        return [
            claim for claim in self.old.claims if self.old.statement_of(claim) is self.statement
        ]

    @property
    def called(self) -> frozenset[str]:
        calls = (node for node in ast.walk(self.statement) if isinstance(node, ast.Call))
        return frozenset(last_name(call.func) for call in calls) & self.old.called

    def stand_ins(self, test: TestText, successor: TestText) -> list[Spot]:
        """The statements that could fail in its place: its copies, and any new check."""
        spots = [(self.new.path, statement) for statement in self.kept]
        for old, new in {(test, successor), (self.old, self.new)}:
            spots += [(new.path, statement) for statement in _new_checks(old, new)]
        return spots

    @property
    def is_of_the_same_kind(self) -> bool:
        """Whether it stands as it was, or a new check compares as it did."""
        kinds, added = {claim.kind for claim in self.claims}, _new_checks(self.old, self.new)
        rewritten = (claim for claim in self.new.checks if self.new.statement_of(claim) in added)
        return bool(self.kept) or any(claim.kind in kinds for claim in rewritten)

    @property
    def may_be_delegated(self) -> bool:
        """Whether the function has gained a statement that may check in a way we cannot read."""
        old, new = self.old, self.new
        known = set(map(heading_of, (*old.statements, *map(new.statement_of, new.claims))))
        gained = [statement for statement in new.statements if heading_of(statement) not in known]
        kinds = (
            ast.Raise | ast.Expr | ast.With if new.called - old.called - {"print"} else ast.Raise
        )
        return any(isinstance(statement, kinds) for statement in gained)

    @property
    def has_only_other_terms(self) -> bool:
        """The function does all that it did, to the same subject. Only its check has changed, or
        a constant that the check names."""
        old, new = self.old, self.new
        if _work_of(old) != _work_of(new) or not self.claims:
            return False
        if self.kept:
            return _constants(old, self.statement) != _constants(new, self.kept[0])
        made = {ast.dump(node) for statement in new.statements for node in ast.walk(statement)}
        operands = (operand for claim in self.claims for operand in claim.operands)
        return all(ast.dump(operand) in made for operand in operands if old.file.work(operand))


def _new_checks(old: TestText, new: TestText) -> list[ast.stmt]:
    """Those that the old form lacks, or that the new one has once more."""
    statements = list(dict.fromkeys(map(new.statement_of, new.checks)))
    was = [heading_of(s) for s in dict.fromkeys(map(old.statement_of, old.claims))]
    now = list(map(heading_of, statements))
    return [s for s, text in zip(statements, now, strict=True) if now.count(text) > was.count(text)]


def _work_of(text: TestText) -> list[str]:
    checking = set(map(text.statement_of, text.claims))
    return [heading_of(statement) for statement in text.statements if statement not in checking]


def _constants(text: TestText, statement: ast.stmt) -> list[str]:
    names = (node for node in ast.walk(statement) if isinstance(node, ast.Name | ast.Attribute))
    values = map(text.file.resolved, names)
    return [ast.dump(value) for value in values if isinstance(value, ast.Constant)]
