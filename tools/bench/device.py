"""The Vulkan device that vkpack uses, on which every peer must run too."""

import json
import re
from dataclasses import dataclass

from tools.bench.engine import call


@dataclass(frozen=True)
class Device:
    name: str
    is_cpu: bool = False
    vendor_id: int = 0
    device_id: int = 0


def chosen_device() -> Device:
    [offered] = json.loads(call("vkpack", "devices", "--json"))["capabilities"].values()
    own = offered["properties"]["VkPhysicalDeviceProperties"]
    is_cpu = own["deviceType"] == "VK_PHYSICAL_DEVICE_TYPE_CPU"
    return Device(own["deviceName"], is_cpu, own["vendorID"], own["deviceID"])


def describe_driver(device: Device) -> str:
    described = re.search(rf"{re.escape(device.name)}.*\n\s*(.*)", call("vkpack", "devices"))
    return described[1] if described else "unknown"
