import json

from hypothesis import given
from hypothesis import strategies as st

from thinkmeter.wire.tokens import tokens_in_request, weigh


@given(st.text(), st.integers(0, 500))
def test_weights_add_up_however_long_the_text(text, times):
    assert weigh(text * times) == times * sum(map(weigh, text))


def test_a_request_weighs_the_same_however_its_json_is_spelt():
    request = {"contents": [{"text": "思考にはいくらかかるのか。" * 20}]}
    escaped, compact = json.dumps(request), json.dumps(request, ensure_ascii=False, separators=(",", ":"))
    assert tokens_in_request(escaped.encode()) == tokens_in_request(compact.encode()) > 200
