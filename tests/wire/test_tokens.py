from hypothesis import given
from hypothesis import strategies as st

from thinkmeter.wire.tokens import weigh


@given(st.text(), st.integers(0, 500))
def test_weights_add_up_however_long_the_text(text, times):
    assert weigh(text * times) == times * sum(map(weigh, text))
