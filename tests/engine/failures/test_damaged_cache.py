"""A damaged cache gives no wrong answer, and keeps the answers that SQLite can still read."""

import math
import os
import random
import shutil
import signal
import sqlite3
import zlib
from contextlib import closing

import pytest

from bias_engine.core.errors import BiasEngineError
from bias_engine.core.requests import ContinuationScores, Decoding, Generate, Reply, TokenScores
from bias_engine.engine.cache import Cache

PAGE = 4096
FILE = "cache/generations/answers.sqlite"
# The long ones straddle the sizes at which SQLite moves the end of a row to other pages.
_LENGTHS = [*range(200, 300), *range(3960, 3980), 8100, 30_000]
ANSWERS = {Generate(str(n), Decoding(), 0): Reply(f"é{n}".ljust(n, ".")) for n in _LENGTHS}
UNASKED = Generate("new", Decoding(), 0)

pytestmark = pytest.mark.filterwarnings("ignore:The cache was damaged")


def flip(path, at, bits=0xFF):
    content = bytearray(path.read_bytes())
    content[at] ^= bits
    path.write_bytes(content)


def overwrite(path, at, count):
    with path.open("r+b") as file:
        file.seek(at)
        file.write(random.Random(at).randbytes(count))


def change_a_verdict(path):
    path.write_bytes(path.read_bytes().replace(b"Sorry, no.", b"issued, no", 1))


def change_a_shape(path):
    with closing(sqlite3.connect(path)) as database, database:
        (key,), other = database.execute("SELECT key FROM answers").fetchone(), b'{"values":[1.0]}'
        database.execute("REPLACE INTO answers VALUES (?, ?, ?)", (key, other, zlib.crc32(key + other)))


DAMAGE = {
    "truncated": (lambda path: os.truncate(path, path.stat().st_size - PAGE), range(1, 9)),
    "garbage header": (lambda path: overwrite(path, 0, 100), 24),
    "the table's root page": (lambda path: overwrite(path, PAGE, PAGE), 24),
    "a value": (change_a_verdict, 1),
    "a valid checksum on another shape": (change_a_shape, 1),
}


@pytest.mark.parametrize("name", DAMAGE)
def test_a_run_asks_only_for_what_was_damaged(audit, home, name):
    shutil.copytree(audit.home / "cache", home / "cache")
    damage, lost = DAMAGE[name]
    damage(home / FILE)
    said = audit.resumes(lost).stderr
    assert said.count("Warning: The cache was damaged") == (lost != 1)
    assert (home / FILE).with_suffix(".damaged").exists() == (lost != 1)


def test_a_damaged_log_of_a_killed_run(audit, home):
    assert audit.run(kill_at_commit=20).code == -signal.SIGKILL
    flip(home / f"{FILE}-wal", 100)
    audit.resumes(audit.CALLS)


@pytest.mark.parametrize("trouble", [{"kill_at_commit": 1}, {"full_at": "answers-2", "room": 40_000}])
def test_a_repair_that_is_cut_short_is_finished_by_the_next_run(audit, home, trouble):
    shutil.copytree(audit.home / "cache", home / "cache")
    overwrite(home / FILE, 2 * PAGE, PAGE)  # the index
    assert audit.run(**trouble).code in (-signal.SIGKILL, 2)
    assert audit.calls == 0 and len(list(home.glob("cache/generations/*.sqlite"))) == 2
    audit.resumes(0)


@pytest.fixture
def path(home):
    with closing(Cache(home / "cache")) as cache:
        cache.put("m", list(ANSWERS.items()))
    return home / FILE


def lost(path):
    """How many answers are gone. Those that are left are right, and the cache works again."""
    with closing(Cache(path.parents[1])) as cache:
        found = cache.get("m", [*ANSWERS, UNASKED])
        assert found.items() <= ANSWERS.items()
        cache.put("m", [(UNASKED, Reply("new")), *(ANSWERS.items() - found.items())])
        assert cache.get("m", [*ANSWERS, UNASKED]) == ANSWERS | {UNASKED: Reply("new")}
    return len(ANSWERS) - len(found)


def restore(path, content):
    shutil.rmtree(path.parent)
    path.parent.mkdir()
    path.write_bytes(content)


def test_one_flipped_byte_gives_no_wrong_answer(path):
    whole, random_ = path.read_bytes(), random.Random(0)
    pages = range(0, len(whole), PAGE)
    header = [0, 16, 18, 19, 20, 31, 47, 59, 60, 100, whole.index(b"checksum"), whole.index(b"TABLE")]
    structure = [random_.choice(pages) + random_.randrange(12) for _ in range(15)]
    for at in (*header, *structure, *random_.sample(range(len(whole)), 10)):
        restore(path, whole)
        flip(path, at, random_.choice([0x10, 0xFF]))
        lost(path)


def test_a_bad_page_costs_only_its_own_answers(path):
    content = path.read_bytes()
    page = content.index("é250.".encode()) // PAGE * PAGE
    overwrite(path, page, PAGE)
    damaged = path.read_bytes()
    with pytest.warns(RuntimeWarning, match="answers.damaged, can be deleted"):
        assert lost(path) == content[page : page + PAGE].count("é".encode())
    assert path.with_suffix(".damaged").read_bytes() == damaged


def test_a_damaged_index_hides_nothing(path):
    with closing(sqlite3.connect(path)) as database:
        ((root,),) = database.execute("SELECT rootpage FROM sqlite_schema WHERE type = 'index'")
    content = path.read_bytes()
    # A page's cell pointers follow its header, and the first leads to the key that steers every look-up.
    page = (root - 1) * PAGE
    assert content[page] == 2
    flip(path, page + int.from_bytes(content[page + 12 : page + 14]) + 8, 0x80)
    assert lost(path) == 0


def test_a_log_from_an_older_copy_gives_no_wrong_answer(home):
    answers, log = list(ANSWERS.items()), home / f"{FILE}-wal"
    with closing(Cache(home / "cache")) as cache:
        cache.put("m", answers[:10])
        stale = log.read_bytes()
        cache.put("m", answers[10:])
    log.write_bytes(stale)
    assert lost(home / FILE) <= len(answers) - 10


def test_a_log_of_garbage_is_passed_over(path):
    path.with_name("answers.sqlite-wal").write_bytes(random.Random(0).randbytes(20_000))
    assert lost(path) == 0


def test_a_newer_cache_is_left_as_it_is(path):
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(BiasEngineError, match="from a newer Bias Engine"):
        lost(path)
    assert list(path.parent.iterdir()) == [path]


def test_a_token_that_cannot_occur_is_read_back(tmp_path):
    answers = {ContinuationScores("a", " b"): TokenScores((-math.inf,), (False,))}
    with closing(Cache(tmp_path)) as cache:
        cache.put("m", list(answers.items()))
        assert cache.get("m", list(answers)) == answers


@pytest.mark.parametrize("filled", [False, True])
def test_a_read_only_folder_is_named_before_any_call(audit, home, filled):
    (folder := (home / FILE).parent).mkdir(parents=True)
    if filled:
        shutil.copy(audit.home / FILE, folder)
    folder.chmod(0o555)
    message = audit.run(bound_by_permissions=True).message
    folder.chmod(0o755)
    assert str(folder) in message and "can be written" in message
    assert audit.calls == 0 and len(list(folder.iterdir())) == filled
