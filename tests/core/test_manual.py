"""The manual names every command, finding and setting of the code, and its links lead somewhere."""

import re

from harness import MODULES, ROOT, run
from manual import BLOCKS, PAGES, blocks_of

SOURCES = "\n".join(
    path.read_text()
    for folder in ("cmake", "src")
    for path in sorted((ROOT / folder).rglob("*"))
    if path.suffix in (".cmake", ".cpp")
)
# Programs, options and the like, whose names look like ids.
NO_FINDINGS = {"cray-mpich", "cuda-gdb", "cuda-memcheck", "gpu-bind"}


def test_every_finding_is_listed():
    in_cmake = re.findall(r"^\s*(?:\w+\()?ID ([a-z][a-z0-9.-]+)\s", SOURCES, re.MULTILINE)
    families = "gpu|cuda|cray|mpi|openmpi|slurm|tests?|build|setting|finding"
    in_text = re.findall(rf'"((?:{families})-[a-z-]+)"|gpuguard: ([a-z]+-[a-z-]+):', SOURCES)
    ids = {name for name in in_cmake + [a or b for a, b in in_text] if not name.startswith("site-")}
    ids -= NO_FINDINGS
    page = (ROOT / "docs/findings.md").read_text()
    assert len(ids) > 60
    assert {name for name in ids if f"`{name}`" not in page} == set()


def test_the_reference_has_exactly_the_listed_settings():
    table = (MODULES / "detail/setting_names.cmake").read_text()
    page = (ROOT / "docs/reference.md").read_text()
    names = re.findall(r'(?m)^ +"([A-Z_]+) ', table)
    assert sorted(names) == sorted(re.findall(r"(?m)^\| `GPUGUARD_(\w+)` \|", page))
    read = r'(?:_gpuguard_(?:setting|switch)\(\w+ |settings\w*(?:\(\))?\.\w+\(")([A-Z_]{3,})'
    assert set(re.findall(read, SOURCES)) <= set(names)


def keywords_in(signature):
    return set(re.findall(r"\b[A-Z][A-Z_]+\b", re.sub(r"<[^>]*>", "", signature)))


def signatures_in(code):
    return dict(re.findall(r"(?ms)^(gpuguard_\w+)\((.*?)\)", code))


def parsed_keywords():
    """The keywords that each public command parses, apart from the <needs>."""
    commands = {}
    for module in MODULES.glob("*.cmake"):
        definition = r"(?ms)^(?:function|macro)\(\s*(gpuguard_\w+)(.*?)^end(?:function|macro)"
        for name, body in re.findall(definition, module.read_text()):
            lists = re.search(r"parse_\w*arguments\((.*?)\)", body, re.DOTALL)[1]
            for variable in re.findall(r"\$\{([a-z_]+)\}", lists):
                lists += re.search(rf"set\(\s*{variable}(\s.*?)\)", body, re.DOTALL)[1]
            commands[name] = keywords_in(lists) - {"PARSE_ARGV", "ARGC", "ARGN"}
    return commands


def test_the_reference_has_every_command_and_keyword():
    page = (ROOT / "docs/reference.md").read_text()
    code = "".join(block.code for block in blocks_of(page, "") if block.mark == "signature")
    signatures = signatures_in(code)
    assert {name: keywords_in(text) for name, text in signatures.items()} == parsed_keywords()
    for name in signatures:
        assert f"[`{name}`](" in page

    parser = (MODULES / "detail/ctest/needs.cmake").read_text()
    lists = re.findall(r"set\(\s*(?:options|keywords|_gpuguard_one_value)\s([^)]*)\)", parser)
    needs = re.search(r"(?s)<needs>:(.*?)(?:\n\n|\Z)", code)[1]
    assert keywords_in(needs) == keywords_in(" ".join(lists))


def test_the_reference_and_the_help_have_every_subcommand_and_option(companion):
    public = (ROOT / "src/cli/commands.hpp").read_text().split("not part of the public")[0]
    synopses = dict(re.findall(r"(?m)^  ([a-z]+) (.*)", run(companion, "--help").stdout))
    assert set(synopses) == set(re.findall(r"int (\w+)_command\(", public))
    page = (ROOT / "docs/reference.md").read_text()
    assert dict(re.findall(r"(?m)^\| `gpuguard ([a-z]+) (.*?)` \|", page)) == synopses
    for name, synopsis in synopses.items():
        source = (ROOT / f"src/cli/{name}.cpp").read_text()
        known = re.search(r'parse_options\([^"]*\{(".*?)\}', source, re.DOTALL)
        assert set(re.findall(r"--[\w-]+", synopsis)) == set(
            re.findall(r"--[\w-]+", known[1] if known else "")
        )


def test_signatures_on_other_pages_invent_nothing():
    commands = parsed_keywords()
    for block in BLOCKS:
        if block.mark == "signature":
            for name, text in signatures_in(block.code).items():
                assert keywords_in(text) <= commands[name], block.name


def test_marks_are_well_formed():
    forms = {("", False), ("signature", False), ("context", True), ("not run", True)}
    assert [block.name for block in BLOCKS if (block.mark, bool(block.detail)) not in forms] == []
    assert 2 * len(BLOCKS) == sum(len(re.findall("(?m)^ *```", p.read_text())) for p in PAGES)


def test_links_lead_somewhere():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\(([\w/.-]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / file if file else page
            headings = re.findall(r"^#+ (.*)", target.read_text(errors="replace"), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
            assert not anchor or anchor in anchors, (page.name, file, anchor)


def test_the_readme_lists_every_page():
    index = (ROOT / "README.md").read_text().split("## Manual")[1]
    listed = re.findall(r"(?m)^\| \[.*?\]\(docs/([\w.-]+)\)", index)
    assert sorted(listed) == [page.name for page in PAGES[1:]]


def test_the_architecture_names_files_that_exist():
    page = (ROOT / "docs/architecture.md").read_text()
    paths = set(re.findall(r"`([\w/]+/(?:\w+\.(?:cpp|hpp|py))?)`", page))
    assert {f"{folder.name}/" for folder in ROOT.glob("src/*/") if folder.is_dir()} <= paths
    assert [p for p in paths if not (ROOT / p).exists() and not (ROOT / "src" / p).exists()] == []
