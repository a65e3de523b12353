from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from runtally.drivers.models._conversation import (
    Image,
    Message,
    Prompt,
    ToolCall,
    ToolResult,
    as_plain_text,
    image_of,
    repaired,
)

PICTURE = Image(b"jpeg", 1280 * 720)
ids, texts = st.sampled_from(["a", "b", "", "x y"]), st.sampled_from(["", " ", "hello"])
blocks = st.one_of(
    texts,
    st.just(PICTURE),
    st.builds(ToolCall, ids, st.just("act"), st.just({"why": "so"})),
    st.builds(ToolResult, ids, texts, st.sampled_from([None, PICTURE]), st.booleans()),
)
messages = st.builds(
    Message, st.sampled_from(["user", "assistant"]), st.lists(blocks, max_size=4).map(tuple)
)


def of_kind(kind, message):
    return [block for block in message.blocks if isinstance(block, kind)]


@given(st.lists(messages, max_size=8))
def test_any_conversation_is_valid_once_repaired(given_messages):
    mended = repaired(given_messages)
    assert [m.role for m in mended] == ["user", "assistant"] * (len(mended) // 2) + ["user"]
    call_ids = [call.id for message in mended for call in of_kind(ToolCall, message)]
    assert len(set(call_ids)) == len(call_ids)
    for before, message in pairwise([Message("assistant", ()), *mended]):
        results = of_kind(ToolResult, message)
        assert [r.call_id for r in results] == [call.id for call in of_kind(ToolCall, before)]
        assert list(message.blocks[: len(results)]) == results
        assert all(result.text and not (result.is_error and result.image) for result in results)
        assert message.blocks and all(text.strip() for text in of_kind(str, message))


@given(st.lists(messages, max_size=8))
def test_no_picture_of_the_users_is_lost(given_messages):
    def pictures(conversation):
        return sum(bool(image_of(b)) for m in conversation if m.role == "user" for b in m.blocks)

    assert (
        pictures(repaired(given_messages))
        == pictures(as_plain_text(given_messages))
        == pictures(given_messages)
    )


def test_a_prompt_is_sized_by_its_characters_and_pixels():
    prompt = Prompt(
        "x" * 348, (Message("user", ("y" * 3150, Image(b"", 75_000))),), "act", "", {}, 1
    )
    assert prompt.input_tokens == 1000 + 100 + 1
