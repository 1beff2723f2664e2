"""Tell whether a text looks like English, the only language that the dates' patterns and `news` know."""

import re

# Common words and endings of English that its neighbours lack.
ENGLISH = re.compile(
    r"the|and|of|to|with|that|were|had|has|have|for|at|by|she|it|they|from|this|his|not|been|you|are|when|after|which"
    r"|our|their|my|would|shall|last|next|then|there|but|into|out|up|[a-z]{2,}(?:ed|ing|ly|day)"
)
LEAST_SHARE, LEAST_LETTERS = 0.08, 30
NOTICE = "This text does not look like English, so its events, dates and order cannot be trusted."


def notice_on(text: str) -> str:
    """Empty for English, and for a text that is too short to tell."""
    words = re.findall(r"[^\W\d_]+", text.lower())
    is_foreign = sum(bool(ENGLISH.fullmatch(word)) for word in words) < LEAST_SHARE * len(words)
    return NOTICE if is_foreign and sum(map(len, words)) >= LEAST_LETTERS else ""
