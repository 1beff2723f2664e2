"""A saved model's README.md, which the Hugging Face hub shows as its model card."""

from pathlib import Path
from typing import Any

from huggingface_hub import ModelCardData

from etre_core.support.markdown import as_markdown

TEMPLATE = """---
{metadata}
---

# Event temporal relations, learnt from {data}

This model finds the events in an English text, and says how each pair stands in time: {labels}.
It was trained with etre's method {method}, from {encoder}.

| split | precision | recall | F1 |
| --- | --- | --- | --- |
{scores}

The scores are in percent, from one run, with the corpus's own events and pairs. The scoring rule is {rule}.
`model.json` has all the settings.

## Use

It needs the package etre. Put this repository's name, or the model's folder, in place of `owner/name`.

```python
from etre_core.prediction import load_model

model = load_model("owner/name"{trust})
print(model.timeline("The ferry sailed after the storm passed."))
```
{warning}"""
RUNS_CODE = "\nLoading it runs `code.py`, so read that file first.\n"


def readme_of(card: dict[str, Any]) -> str:
    encoder = card["settings"]["encoder"]
    is_on_hub = not Path(encoder).is_dir()
    metadata = ModelCardData(
        language="en",
        library_name="etre",
        tags=["temporal-relation-extraction"],
        base_model=encoder if is_on_hub else None,
    )
    line = "| {} | {precision:.1f} | {recall:.1f} | {f1:.1f} |"
    return TEMPLATE.format(
        metadata=metadata.to_yaml(),
        data=as_markdown(card["data"]),
        labels=as_markdown(", ".join(card["labels"])),
        method=as_markdown(card["settings"]["method"]),
        encoder=as_markdown(encoder) if is_on_hub else "an encoder in a local folder",
        scores="\n".join(line.format(split, **scores) for split, scores in card["scores"].items()),
        rule=card["rule"],
        trust=", trust_code=True" if "classes" in card else "",
        warning=RUNS_CODE if "classes" in card else "",
    )
