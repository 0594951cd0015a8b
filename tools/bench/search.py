"""Find the settings at which a peer is fastest. Its defaults can be several times slower."""

from collections.abc import Callable, Sequence
from math import inf
from typing import TypeVar

Settings = TypeVar("Settings")

FINALISTS = 3
# A search times few calls, so settings this much slower than its best may still be the best.
NOISE = 1.25


def search(
    starts: Sequence[Settings],
    changes: Sequence[Callable[[Settings], Settings]],
    time_ms: Callable[[Settings], float],
    hopeless_ms: float = inf,
) -> list[Settings]:
    """The fastest settings, best first. `time_ms` is infinite for those that do not work.

    Tries each start, then applies each change in turn to the best so far, unless the best start
    is slower than `hopeless_ms`. A change that does not apply returns its argument.
    """
    times = {settings: time_ms(settings) for settings in starts}
    plain = min(times, key=times.__getitem__)
    if times[plain] == inf:
        return []
    for change in changes if times[plain] <= hopeless_ms else ():
        if (changed := change(min(times, key=times.__getitem__))) not in times:
            times[changed] = time_ms(changed)
    ranked = sorted(times, key=times.__getitem__)
    close = [settings for settings in ranked if times[settings] <= NOISE * times[ranked[0]]]
    # A close start always goes on, in case noise led the changes astray.
    if plain in close[FINALISTS:]:
        close[FINALISTS - 1] = plain
    return close[:FINALISTS]
