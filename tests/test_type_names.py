"""No two files define one type. The linker would silently give both the same inline functions."""

import re
from collections import defaultdict

from tests.support.paths import product_sources

OPENS = re.compile(r"namespace ([\w:]*) ?\{(?:  //.*)?$")
DEFINES = re.compile(
    r"(?:struct|class|enum class|enum) (?:alignas\(\w+\) )?(\w+)(?: final)? (?:: .*|\{.*)"
)


def types_in(text):
    """Their full names, but for those in an unnamed namespace. Each starts a line."""
    namespaces = []
    for line in text.splitlines():
        if opened := OPENS.match(line):
            namespaces.append(opened[1])
        elif line.startswith("}  // namespace"):
            namespaces.pop()
        elif (defined := DEFINES.match(line)) and all(namespaces):
            yield "::".join([*namespaces, defined[1]])


def test_types_are_found():
    text = "namespace a {\nnamespace {\nclass B {};\n}  // namespace\nstruct C : D {\nclass E;\n"
    assert list(types_in(text)) == ["a::C"]


def test_each_type_is_defined_once():
    places = defaultdict(set)
    for path, text in product_sources().items():
        for name in types_in(text):
            places[name].add(path)
    assert {name: paths for name, paths in places.items() if len(paths) > 1} == {}
