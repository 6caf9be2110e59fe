"""What a setting accepts, and what is said when it does not."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pytest

from mola_lo_py import InputError
from mola_lo_py.schema import Auto, Section, setting


@dataclass
class Wheel(Section):
    enabled: bool = setting(True, "On.")
    radius: float | Auto = setting("auto", "Metres.", least=0.1, most=2)


@dataclass
class Cart(Section):
    name: str = setting("cart", "Its name.")
    axles: int = setting(2, "How many.", least=1)
    drive: Literal["front", "rear"] = setting("front", "Which.")
    wheel: Wheel = field(default_factory=Wheel)


def test_leaves_are_listed_in_order_with_dotted_keys():
    leaves = [(leaf.key, leaf.value, leaf.description) for leaf in Cart(axles=3).settings()]
    assert leaves[1:] == [
        ("axles", 3, "How many."),
        ("drive", "front", "Which."),
        ("wheel.enabled", True, "On."),
        ("wheel.radius", "auto", "Metres."),
    ]


def test_dotted_keys_nested_mappings_and_a_section_switched_off():
    assert Cart().update({"wheel.radius": 1}) == Cart().update({"wheel": {"radius": 1}}) == Cart(wheel=Wheel(radius=1))
    assert Cart().update({"wheel": False}) == Cart(wheel=Wheel(enabled=False))


def test_numbers_take_the_declared_type():
    cart = Cart().update({"axles": np.float32(3), "wheel.radius": np.int64(2)})
    assert (repr(cart.axles), repr(cart.wheel.radius)) == ("3", "2.0")


@pytest.mark.parametrize(
    ("key", "value", "wanted"),
    [
        *[("axles", value, "a whole number from 1 up") for value in (0, 2.5, True, "2", None, np.inf, 10**400)],
        *[("wheel.radius", value, "a number from 0.1 to 2 or auto") for value in (2.1, np.nan, "Auto", [1])],
        ("wheel.enabled", 1, "true or false"),
        ("drive", "all", "front or rear"),
        ("name", 7, "text"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_wrong_value_is_refused_with_what_is_wanted(key, value, wanted):
    cart = Cart()
    with pytest.raises(InputError, match=f"setting '{key}' must be {wanted}, not "):
        cart.update({key: value})
    assert cart == Cart()


@pytest.mark.parametrize(("typed", "nearest"), [("axels", "axles"), ("radius", "wheel.radius"), ("NAME", "name")])
def test_an_unknown_key_suggests_the_nearest(typed, nearest):
    with pytest.raises(InputError, match=f"unknown setting '{typed}'; the nearest is '{nearest}'"):
        Cart().update({typed: 1})


def test_attributes_and_constructors_are_checked_too():
    with pytest.raises(InputError, match="the nearest is 'radius'"):
        Cart().wheel.raduis = 1
    with pytest.raises(InputError, match="must be a Wheel"):
        Cart().wheel = 1
    with pytest.raises(InputError, match="axles"):
        Cart(axles=-1)
