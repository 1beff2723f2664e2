import random

import pytest
import torch
from conftest import make_tokenizer, pair_in
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoConfig, AutoModel

from etre_core.data.batches import deal
from etre_core.data.contexts import Row, context, encode
from etre_core.errors import InputError
from etre_core.inference import predict
from etre_core.models import RelationModel

TEXT = "\nAda  rested and\nsailed.\n\nBen cooked. Cleo played. Dev hunted and laughed.\n"


@pytest.mark.parametrize(
    ("source", "target", "mode", "expected"),
    [
        ("rested", "sailed", "exact", "Ada rested and sailed."),
        ("rested", "sailed", "wide", "Ada rested and sailed. Ben cooked."),
        ("hunted", "laughed", "wide", "Cleo played. Dev hunted and laughed."),
        ("cooked", "played", "wide", "Ben cooked. Cleo played."),
        ("laughed", "sailed", "exact", "Ada rested and sailed. Dev hunted and laughed."),
    ],
)
def test_a_context_is_the_pairs_sentences_with_its_events_in_place(source, target, mode, expected):
    text, *spans = context(pair_in(TEXT, source, target), mode)
    assert text == expected
    assert [text[start:end] for start, end in spans] == [source, target]


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        ("rested", "sailed", "Ada rested and sailed. Ben cooked. Cleo played."),
        ("cooked", "played", "Ada rested and sailed. Ben cooked. Cleo played."),
        ("sailed", "played", "Ada rested and sailed. Ben cooked. Cleo played."),
        ("played", "hunted", "Cleo played. Dev hunted and laughed."),
        ("hunted", "laughed", "Cleo played. Dev hunted and laughed."),
        ("cooked", "hunted", "Ben cooked. Dev hunted and laughed."),
    ],
)
def test_longer_windows_overlap_by_one_sentence(source, target, expected):
    text, *spans = context(pair_in(TEXT, source, target), "wide", 3)
    assert text == expected and [text[start:end] for start, end in spans] == [source, target]


@given(before=st.integers(0, 40), between=st.integers(0, 40), after=st.integers(0, 40), limit=st.integers(16, 60))
def test_a_long_context_keeps_both_events_its_specials_and_its_suffix(before, between, after, limit):
    tokenizer = make_tokenizer()
    pair = pair_in(f"{'and ' * before}sailed {'as ' * between}cooked{' just' * after}", "sailed", "cooked")
    [row] = encode([pair], tokenizer, "exact", limit, ["the event is vague"])
    words = tokenizer.convert_ids_to_tokens(row.tokens)
    assert len(words) <= limit
    assert [words[start:end] for start, end in row.spans[0]] == [["sail", "##ed"], ["cook", "##ed"]]
    assert words[0] == "[CLS]" and words[-5:] == ["the", "event", "is", "vague", "[SEP]"]


def test_a_suffix_that_cannot_fit_is_refused_and_not_cut():
    with pytest.raises(InputError, match="document 'd'.*max_tokens"):
        encode([pair_in(TEXT, "rested", "sailed")], make_tokenizer(), "exact", 16, ["the " * 20])


@pytest.mark.parametrize("head", ["mean", "bilstm"])
def test_pair_and_exact_contexts_give_the_same_logits(settings, task, head):
    models = [RelationModel(settings.replace(head=head, contexts=mode), task.labels) for mode in ("pair", "exact")]
    assert len(models[0].rows(task.dev)) == len(task.dev) > 3 * len(models[1].rows(task.dev))
    by_pair, shared = (predict(model, task.dev).log() for model in models)
    torch.testing.assert_close(by_pair, shared)
    assert len(shared.unique(dim=0)) == len(task.dev)


@pytest.mark.parametrize("head", ["mean", "bilstm"])
@pytest.mark.parametrize("mode", ["exact", "wide"])
def test_a_pairs_logits_do_not_depend_on_its_batch(settings, task, head, mode):
    model = RelationModel(settings.replace(head=head, contexts=mode), task.labels)
    assert len({len(row.tokens) for row in model.rows(task.dev)}) > 2  # so the batch has padding
    alone = torch.cat([predict(model, [pair]) for pair in task.dev])
    torch.testing.assert_close(predict(model, task.dev).log(), alone.log())


@given(
    sizes=st.lists(st.integers(1, 30), min_size=1, max_size=40), batch_size=st.integers(1, 64), steps=st.integers(1, 50)
)
def test_an_epoch_deals_every_row_once_or_exactly_the_steps_asked_for(sizes, batch_size, steps):
    rows = [Row((number,) * size, [number] * size) for number, size in enumerate(sizes)]
    dealt = deal(rows, batch_size, random.Random(0))
    assert sorted(row.index[0] for batch in dealt for row in batch) == list(range(len(rows)))
    assert len(dealt) == len(deal(rows, batch_size, random.Random(1)))
    fixed = deal(rows, batch_size, random.Random(0), steps)
    assert len(fixed) == steps and all(fixed)


@pytest.mark.parametrize("kind", ["roberta", "distilbert", "deberta-v2", "modernbert"])
def test_other_architectures_load_freeze_and_ignore_their_padding(settings, task, tmp_path, kind):
    tokenizer = make_tokenizer()
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
    AutoModel.from_config(
        AutoConfig.for_model(kind, vocab_size=len(tokenizer), pad_token_id=0, **sizes)
    ).save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    model = RelationModel(settings.replace(encoder=str(tmp_path), frozen_layers=1, reuse_frozen=True), task.labels)
    assert {weight.requires_grad for weight in model.encoder.parameters()} == {True, False}
    assert len(model.states(model.batch(model.rows(task.dev)))) == 3
    torch.testing.assert_close(predict(model, task.dev)[:3], predict(model, task.dev[:3]))
