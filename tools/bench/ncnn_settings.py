"""Find the settings at which ncnn is fastest. Its defaults can be several times slower."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product
from math import inf

SWITCHES = ("fp16_arithmetic", "winograd", "winograd43", "sgemm", "subgroup_ops")
FINALISTS = 3
# A search times few calls, so settings this much slower than its best may still be the best.
NOISE = 1.5


@dataclass(frozen=True)
class Settings:
    fp16: bool
    cooperative_matrix: bool
    fp16_arithmetic: bool = True
    winograd: bool = True
    winograd43: bool = True
    sgemm: bool = True
    subgroup_ops: bool = True
    flip_local_memory: bool = False  # from what ncnn chooses for the device

    def __str__(self) -> str:
        words = ["fp16" if self.fp16 else "fp32"]
        words.append(f"cooperative matrices {'on' if self.cooperative_matrix else 'off'}")
        words += [f"no {name.replace('_', ' ')}" for name in SWITCHES if not getattr(self, name)]
        return ", ".join(words + ["local memory flipped"] * self.flip_local_memory)


def search(time_ms: Callable[[Settings], float]) -> list[Settings]:
    """The fastest settings, best first. `time_ms` is infinite for those that do not work.

    Tries both precisions with cooperative matrices on and off, then changes each other option
    in turn, starting from the best so far.
    """
    grid = [Settings(*choice) for choice in product((False, True), repeat=2)]
    times = {settings: time_ms(settings) for settings in grid}
    # The rest builds on this choice, so one noisy spell must not decide it.
    times = {settings: min(ms, time_ms(settings)) for settings, ms in times.items() if ms < inf}
    if not times:
        return []
    plain = min(times, key=times.__getitem__)
    for name in (*SWITCHES, "flip_local_memory"):
        best = min(times, key=times.__getitem__)
        moot = {"fp16_arithmetic": not best.fp16, "winograd43": not best.winograd}
        if not moot.get(name):
            changed = replace(best, **{name: not getattr(best, name)})
            times[changed] = time_ms(changed)
    ranked = sorted(times, key=times.__getitem__)
    close = [settings for settings in ranked if times[settings] <= NOISE * times[ranked[0]]]
    # The grid's winner always goes on, in case noise led the later steps astray.
    return close[:FINALISTS] if plain in close[:FINALISTS] else [*close[: FINALISTS - 1], plain]
