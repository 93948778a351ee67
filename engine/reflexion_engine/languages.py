"""All the words that the engine has in a language other than English.

A model writes its notes in any language. The notes and doubts that no model writes are here.
"""

from dataclasses import dataclass

from reflexion_engine.records import Fault

_CHINESE = ("zh", "chinese", "中文", "汉语", "简体", "simplified chinese")


@dataclass(frozen=True)
class Phrase:
    """A format string in the built-in languages. Any other language gets the English."""

    english: str
    chinese: str

    def say(self, language: str, /, **values: object) -> str:
        chinese = language.strip().lower().startswith(_CHINESE)
        return (self.chinese if chinese else self.english).format(**values)


# Notes on a model's attempts. A pair is what happened, and what to do next.
FAULTS: dict[Fault, tuple[Phrase, Phrase]] = {
    "no_edit": (
        Phrase("The reply changed nothing.", "回复没有做任何修改。"),
        Phrase("Change at least one line of the faulty code.", "至少修改一行有问题的代码。"),
    ),
    "bad_edit": (
        Phrase("The edit could not be applied: {reason}", "无法应用修改：{reason}"),
        Phrase(
            "Copy the old lines exactly, and keep the edit small.", "原样复制旧代码，并缩小修改。"
        ),
    ),
    "syntax": (
        Phrase("The patch has a syntax error: {reason}", "补丁有语法错误：{reason}"),
        Phrase("Check brackets, colons and indentation.", "检查括号、冒号和缩进。"),
    ),
    "refused": (
        Phrase("The patch was refused: {reason}", "补丁被拒绝：{reason}"),
        Phrase("Reach the goal in a way that is allowed.", "请用允许的方式达到目标。"),
    ),
    "repeated": (
        Phrase("{reason}", "这次尝试与之前的重复。"),
        Phrase("Change a different line, or in a different way.", "换一行代码或换一种改法。"),
    ),
    "review": (
        Phrase(
            "The patch passes, but may hide the fault. {reason}",
            "补丁通过了测试，但可能只是掩盖问题。{reason}",
        ),
        Phrase("Fix the cause, not the symptom.", "请修复原因，而不是症状。"),
    ),
    "still_failing": (
        Phrase(
            "With this change the test still fails: {failure}.", "修改之后测试仍然失败：{failure}。"
        ),
        Phrase("Trace the wrong value back to where it is made.", "追查错误的值是在哪里产生的。"),
    ),
    "regression": (
        Phrase("This change breaks {test}: {failure}.", "这个修改破坏了 {test}：{failure}。"),
        Phrase("Keep the behaviour that this test relies on.", "保留该测试依赖的行为。"),
    ),
}
UNDEFINED = (
    Phrase("The patch uses `{name}`, which is not defined there.", "补丁使用了未定义的 `{name}`。"),
    Phrase(
        "Import or define `{name}`, or use a name in scope.",
        "导入或定义 `{name}`，或改用已有的名字。",
    ),
)
SURRENDER = Phrase("The model gave up: {reason}", "模型放弃了：{reason}")

# Notes of rules and search.
RETURNED = Phrase(
    "`{call}` returned {seen}, but {test} expects {wanted}.",
    "`{call}` 返回了 {seen}，但 {test} 期望 {wanted}。",
)
EXPECTED = Phrase(
    "{test} expected {wanted} but got {seen}.", "{test} 期望 {wanted}，实际得到 {seen}。"
)
COMPARED = Phrase("{test} needs `{claim}`, which is false.", "{test} 要求 `{claim}`，但不成立。")
HUNG = Phrase("{test} never finished.", "{test} 一直没有结束。")
FAILED_AT = Phrase("{test} failed at {place} with {error}.", "{test} 在 {place} 失败：{error}。")
REPLACED = Phrase("line {line} as `{new}`", "第 {line} 行改为 `{new}`")
ADDED = Phrase("line {line}: added `{new}`", "第 {line} 行新增 `{new}`")
REMOVED = Phrase("line {line}: removed `{old}`", "第 {line} 行删除 `{old}`")
INDENTED = Phrase("line {line}: the indentation of `{old}`", "第 {line} 行 `{old}` 的缩进")
AND = Phrase(" and ", "；")
SPACE = Phrase(" ", "")
TOP_SUSPECT = Phrase("This line of {function} is the top suspect.", "{function} 的这一行最可疑。")
RULED_OUT = Phrase(
    "Small edits tried: {count}. None made it pass.", "尝试了 {count} 个小修改，均未能让它通过。"
)
SOME_PASSED = Phrase(
    "Small edits tried: {count}. {passed} made it pass, but none is shown to be right.",
    "尝试了 {count} 个小修改，其中 {passed} 个能让它通过，但都不能确认是正确的。",
)
NOTHING_TRIED = Phrase("No rule or small edit was tried here.", "此处没有尝试任何规则或小修改。")
NAME_A_MODEL = Phrase("To go further, name a model.", "如需继续，请指定模型。")

# Doubts about a patch from rules or search.
UNDOES = Phrase(
    "This undoes part of a change made since the last commit. If that change was meant, it is "
    "the test that is out of date.",
    "此补丁撤销了上次提交之后的部分改动。如果那是有意的改动，那么过时的可能是测试。",
)
DISAGREES = Phrase(
    "`{call}` gives {ours} with this patch, and {theirs} with another that passes too ({other}). "
    "To tell them apart, add a test for that call.",
    "`{call}` 在此补丁下得到 {ours}，在另一个同样能通过的补丁（{other}）下得到 {theirs}。"
    "请为这个调用补充测试，以区分二者。",
)
RIVALLED = Phrase(
    "Another patch passes too ({other}), and it is not known whether the two give the same "
    "results. Add a test that tells them apart.",
    "另一个补丁同样能通过（{other}），且无法确定二者的结果是否相同。请补充测试，以区分二者。",
)
DROPPABLE = Phrase(
    "The tests also pass if code is dropped instead ({other}), so this patch may only cancel that "
    "code. Add a test that needs it.",
    "改为删除代码（{other}）也能通过测试，因此此补丁可能只是抵消了这段代码。请补充一个需要它的测试。",
)
CONTRADICTS = Phrase(
    "With this patch a docstring example does not hold: `{example}`.",
    "应用此补丁后，文档字符串中的示例不成立：`{example}`。",
)
LEAVES = Phrase(
    "{test} runs the same code, and still fails.", "{test} 运行同一段代码，且仍然失败。"
)
REMOVES = Phrase(
    "This patch drops code, and no test shows what that code was for.",
    "此补丁删除了代码，而没有测试能说明这些代码的用途。",
)
FITS = Phrase(
    "This patch makes up a value that merely fits the test. The code may need another change.",
    "此补丁只是凑出了一个符合测试的值。代码需要的可能是别的修改。",
)
IGNORES = Phrase(
    "The failing test sets `{flag}`, which the code never reads. It may need a new rule for that, "
    "and not this patch.",
    "失败的测试设置了 `{flag}`，而代码从未读取它。需要的可能是针对它的新规则，而不是此补丁。",
)
REVERTS = Phrase(
    "This patch takes back your change, of which only a small part may be wrong.",
    "此补丁撤销了你的改动，而其中也许只有一小部分是错的。",
)
CUT_SHORT = Phrase(
    "Time ran out before other patches could be ruled out.", "时间已到，未能排除其他可能的补丁。"
)

# What a model's reply in Chinese may say: the labels of a note's parts, then patterns.
CHINESE_LABELS = {
    "位置": "where",
    "直接原因": "direct_cause",
    "根本原因": "root_cause",
    "原因": "root_cause",
    "教训": "lesson",
    "下一步": "next_step",
}
CHINESE_CHANGES_TEST = "(修改|更改|跳过|删除|更新)(这个|该)?(测试|断言)"
CHINESE_PROPOSES = "缺少|应|需要|没有"
CHINESE_NEGATES = "不要|不能|不是"
CHINESE_OBJECTS = "症状|掩盖"
CHINESE_LEAVES_OUT = ".*(?:其余|其他|其它).*(?:不变|省略).*|省略.*"
