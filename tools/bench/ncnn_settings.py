"""The options of ncnn that bear on its speed."""

from dataclasses import dataclass, replace

SWITCHES = ("fp16_arithmetic", "winograd", "winograd43", "sgemm", "subgroup_ops")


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


def flip(name: str, settings: Settings) -> Settings:
    """`settings` with one option changed, unless the others make it moot."""
    moot = {"fp16_arithmetic": not settings.fp16, "winograd43": not settings.winograd}
    return settings if moot.get(name) else replace(settings, **{name: not getattr(settings, name)})
