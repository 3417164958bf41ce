"""For the site's API reference: a docstring's last section, "Example:", is code, and would be read as Markdown."""

import textwrap
from typing import Any

import griffe


class FenceExamples(griffe.Extension):
    def on_instance(self, *, obj: griffe.Object, **kwargs: Any) -> None:
        if obj.docstring and "\nExample:\n" in obj.docstring.value:
            text, _, code = obj.docstring.value.partition("\nExample:\n")
            obj.docstring.value = f"{text}\n```python\n{textwrap.dedent(code)}\n```"
