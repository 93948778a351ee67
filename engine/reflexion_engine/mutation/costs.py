"""The order in which edits are tried: the lower the cost, the sooner.

A cost is no evidence. Whether an edit is a fix is for the tests to decide, in `repair/trust.py`.
"""

# Repairs that the exception points to.
SURE = 0.3  # the message all but spells it out: a missing colon, `self` or import
LIKELY = 0.6  # one of a few readings of the message: call parentheses, a name from the library
POSSIBLE = 1.2  # it fits the message, but nothing in the code suggests it
INVENTED = 2.8  # it makes up a value, so it is only ever a lead

# Slips that the search tries.
EVERYDAY = 1.0  # an operator for its twin: `<` and `<=`, `+` and `-`, `and` and `or`
COMMON = 1.5  # one token that people often get wrong: `not`, `+ 1` in a bound, `min` and `max`
FAMILIAR = 2.1  # a choice among a few: another variable, another operator, the order of two things
OCCASIONAL = 2.8  # a choice among many, or a small part too many or too few
UNUSUAL = 3.4  # a part that nothing nearby suggests: a conversion, or a nearby expression
RARE = 4.2  # a whole term or statement

# What counts against an edit of any grade.
NEXT_IN_LINE = 0.05  # only breaks ties, in a list that has the likeliest first
A_LITTLE = 0.3  # a less usual form of the same slip
CLEARLY = 1.0  # the place is wrong for it, such as a running total outside any loop
STRONGLY = 2.0  # the code as written looks deliberate, or the result looks odd
