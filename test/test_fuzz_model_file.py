"""A damaged model file ends in a format error or a finite model, in bounded memory, and spares the earlier model."""

import struct
import tracemalloc
from collections import Counter

import numpy as np
import pytest
from random_models import feature_set, random_evaluation, random_model

from mola_lo_py.uncertainty import model_file
from mola_lo_py.uncertainty.learned import LearnedCovariance
from mola_lo_py.uncertainty.model import ModelError

FEATURES = feature_set(3)
MODEL = random_model(np.random.default_rng(0), FEATURES, [[3], [2, 2]])
INTACT = model_file.to_bytes(MODEL)
RESULT = random_evaluation(np.random.default_rng(0), FEATURES)
AWKWARD = [
    *(struct.pack("<I", count) for count in (0, 1, 22, 1000, 2**16, 2**30, 2**31, 2**32 - 1)),
    *(struct.pack(size, value) for size in ("<f", "<d") for value in (np.nan, np.inf, -1.0, 3e38, 1e-45)),
    b"\xff" * 8,
    bytes(8),
]


@pytest.fixture
def outcome_of(tmp_path):
    """Loads bytes over a good model, checks what must hold either way, and says what happened."""
    good, path = tmp_path / "good.bin", tmp_path / "damaged.bin"
    good.write_bytes(INTACT)
    learned = LearnedCovariance()
    learned.load(good, FEATURES)
    before = learned.predict(RESULT)

    def outcome_of(data):
        path.write_bytes(data)
        try:
            learned.load(path, FEATURES)
        except ModelError as error:
            assert str(path) in str(error) and "\n" not in str(error)
            assert (learned.note, learned.num_members) == (MODEL.note, 2)
            assert np.array_equal(learned.predict(RESULT).covariance, before.covariance)
            return str(error)
        try:
            covariance, probability = learned.predict(RESULT)
            assert np.isfinite(covariance).all() and 0 <= probability <= 1
            return "finite"
        except FloatingPointError:
            return "overflows"
        finally:
            learned.load(good, FEATURES)

    return outcome_of


def corrupted(rng):
    data = bytearray(INTACT)
    for _ in range(rng.integers(1, 4)):
        at, length = int(rng.integers(len(data))), int(rng.integers(1, 9))
        awkward = AWKWARD[rng.integers(len(AWKWARD))]
        edits = [(1, bytes([data[at] ^ 1 << length - 1])), (len(awkward), awkward), (length, b""), (0, awkward)]
        removed, inserted = edits[rng.choice(4, p=[0.45, 0.45, 0.05, 0.05])]
        data[at : at + removed] = inserted
    return bytes(data)


def test_every_truncation_is_a_format_error(outcome_of):
    for size in range(len(INTACT)):
        assert ("cut short" if size >= 8 else "does not start with") in outcome_of(INTACT[:size])


@pytest.mark.filterwarnings("error")
def test_corruptions_end_in_a_format_error_or_a_finite_model(outcome_of):
    rng = np.random.default_rng(0)
    outcomes = Counter(outcome_of(corrupted(rng)) for _ in range(1500))
    assert 300 < outcomes["finite"] < 1200


def test_no_count_claims_more_memory_than_the_file_warrants(tmp_path):
    tracemalloc.start()
    try:
        for at in range(8, 450):  # The header, the names and the first layers.
            for count in (2**24, 2**32 - 1):
                (tmp_path / "model.bin").write_bytes(INTACT[:at] + struct.pack("<I", count) + INTACT[at + 4 :])
                try:
                    assert len(model_file.read_model(tmp_path / "model.bin").members) == 2
                except ModelError:
                    continue
        assert tracemalloc.get_traced_memory()[1] < 2**20
    finally:
        tracemalloc.stop()


def replaced(old, new):
    assert old in INTACT
    return INTACT.replace(old, new, 1)


FIRST_LAYER = struct.pack("<BII", 0, 3, MODEL.inputs.width)
MEMBERS_AT = INTACT.index(FIRST_LAYER) - 8
FAULTS = {
    "format version is 3": replaced(b"COV\2", b"COV\3"),
    "not UTF-8": replaced("ñ".encode(), b"\xff\xff"),
    "std above 0": replaced(struct.pack("<d", MODEL.inputs.std[0]), bytes(8)),
    "finite median": replaced(struct.pack("<d", MODEL.inputs.median[1]), struct.pack("<d", np.nan)),
    "clip must be": replaced(struct.pack("<d", 3.0), struct.pack("<d", -3.0)),
    "layernorm_eps must be": replaced(struct.pack("<d", 1e-5), struct.pack("<d", np.inf)),
    "unknown layer kind 2": replaced(FIRST_LAYER, b"\2" + FIRST_LAYER[1:]),
    "weight is not finite": INTACT[:-4] + struct.pack("<f", np.nan),
    "do not fit an input of width 7": replaced(b"\1\0\0\0\3\0\0\0" + "ré".encode(), bytes(4)),
    "no members": INTACT[:MEMBERS_AT] + bytes(4),
    "does not end in a linear layer": INTACT[:MEMBERS_AT] + struct.pack("<II", 1, 0),
    "more than 20000": INTACT[:MEMBERS_AT] + struct.pack("<I", 30_000) + bytes(120_000),
    "1 bytes follow": INTACT + b"\n",
}


@pytest.mark.parametrize("cause", FAULTS)
def test_the_error_names_the_fault(outcome_of, cause):
    assert cause in outcome_of(FAULTS[cause])


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge.bin").open("wb") as file:
        file.write(INTACT)
        file.truncate(2**36)  # Sparse.
    with pytest.raises(ModelError, match="larger than 64 MiB"):
        model_file.read_model(tmp_path / "huge.bin")
