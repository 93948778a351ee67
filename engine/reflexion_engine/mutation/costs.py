"""How unlikely a repair is. Every rule and template grades its edits on this one scale.

One point more means about a third as likely. The grades are coarse on purpose: finer ones would
only fit the programs that they were tried on.
"""

# Repairs that the exception points to.
SURE = 0.3  # the message all but spells it out: a missing colon, `self` or import
LIKELY = 0.6  # one of a few readings of the message: call parentheses, a name from the library
POSSIBLE = 1.2  # it fits the message, but nothing in the code suggests it
INVENTED = 2.8  # it makes up a value, so it needs as much support as an edit found by search

# Slips that the search tries.
EVERYDAY = 1.0  # an operator for its twin: `<` and `<=`, `+` and `-`, `and` and `or`
COMMON = 1.5  # one token that people often get wrong: `not`, `+ 1` in a bound, `min` and `max`
FAMILIAR = 2.1  # a choice among a few: another variable, another operator, the order of two things
OCCASIONAL = 2.8  # a choice among many, or a small part too many or too few
UNUSUAL = 3.4  # a part that nothing nearby suggests: a conversion, an option, a moved statement
RARE = 4.2  # a whole term or statement
FAR_FETCHED = 5.0  # new code from few clues, which only many checks can bear out

# What counts against an edit of any grade.
NEXT_IN_LINE = 0.05  # only breaks ties, in a list that has the likeliest first
A_LITTLE = 0.3  # a less usual form of the same slip
CLEARLY = 1.0  # the place is wrong for it, such as a running total outside any loop
STRONGLY = 2.0  # the code as written looks deliberate, or the result looks odd
