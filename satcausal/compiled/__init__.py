"""What compiled loops share: the decorators, and primitives such as random numbers and bit sets."""

from satcausal.compiled.decorators import (
    address_of,
    inline,
    jit,
    lean,
    lean_helper,
    lean_inline,
    lean_inline_helper,
    plain,
)
from satcausal.compiled.intrinsics import (
    STOWED_WORDS,
    fetcher,
    intrinsic,
    lowest_bit,
    popcount,
    stopped,
    stow,
)

__all__ = [
    "STOWED_WORDS",
    "address_of",
    "fetcher",
    "inline",
    "intrinsic",
    "jit",
    "lean",
    "lean_helper",
    "lean_inline",
    "lean_inline_helper",
    "lowest_bit",
    "plain",
    "popcount",
    "stopped",
    "stow",
]
