"""Every public name has its parameters and a running example, and docs/api.md shows them."""

import doctest
import inspect
import typing

import make_api
import pytest

every_public_name = pytest.mark.parametrize("item", make_api.PUBLIC, ids=make_api.public_name)


def faults(item):
    sections = make_api.sections(item)
    entries = make_api.entries(sections.get("Parameters", ""))
    described = {name.lstrip("*") for names, _, text in entries if text for name in names}
    taken = {parameter.name for parameter in make_api.parameters(item)}
    return [
        *["no summary"] * (not sections[""]),
        *(f"no entry for {name}" for name in sorted(taken - described)),
        *(f"an entry for {name}, which it does not take" for name in sorted(described - taken)),
        *["no example"] * (">>> " not in sections.get("Examples", "")),
    ]


def run_examples(name, item, names):
    """Return the names that the examples leave defined."""
    text = inspect.cleandoc(item.__doc__ or "")
    examples = doctest.DocTestParser().get_doctest(text, names, name, None, 0)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    outcome = doctest.DocTestRunner(verbose=False, optionflags=flags).run(
        examples, clear_globs=False
    )
    assert not outcome.failed, f"an example of {name} failed: see the captured output"
    return examples.globs


@every_public_name
def test_the_docstring_has_every_parameter_and_an_example(item):
    named = {item.__name__: item} | make_api.members(item)
    assert [f"{name}: {fault}" for name, one in named.items() for fault in faults(one)] == []


def test_each_kind_of_omission_is_noticed():
    def bare(rows):
        pass

    def outdated(rows, seed):
        """Draw rows.

        Parameters
        ----------
        rows, size : int
            How many.
        seed : int

        Examples
        --------
        >>> outdated(1, 2)
        """

    assert faults(bare) == ["no summary", "no entry for rows", "no example"]
    assert faults(outdated) == ["no entry for seed", "an entry for size, which it does not take"]


@every_public_name
def test_the_examples_run(item, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(make_api.PREAMBLE, names)
    names = run_examples(item.__name__, item, names)
    for name, member in make_api.members(item).items():
        run_examples(name, member, names)


def test_the_classes_that_public_functions_return_are_public_too():
    functions = filter(inspect.isfunction, make_api.PUBLIC)
    returned = {typing.get_type_hints(function)["return"] for function in functions}
    ours = {kind for kind in returned if kind.__module__.startswith("tabletwin.")}
    assert ours and ours <= set(make_api.PUBLIC)


def test_the_reference_is_up_to_date():
    is_current = make_api.PAGE.read_text(encoding="utf-8") == make_api.page()
    assert is_current, f"docs/api.md is stale. Run: {make_api.COMMAND}"
