"""The processors that can be emulated. emulator/libSystem/device.c has what each one reports."""

from __future__ import annotations

from typing import NamedTuple

from torchkiln.support.errors import KilnError, suggest


class Device(NamedTuple):
    """An iPhone or iPad, by its processor."""

    name: str
    kind: str
    model: str
    cores: int
    qemu_cpu: str


DEVICES = {
    device.name: device
    for device in (
        # Plain ARMv8.0 with the cryptography and CRC instructions. Anything newer traps.
        Device("a10", "iPad", "iPad7,5", 2, "cortex-a72"),
        # Apple has no SVE, and arm64 apps run with pointer authentication off.
        Device("a17", "iPhone", "iPhone16,1", 6, "neoverse-n2,sve=off,pauth=off"),
    )
}
OLDEST = DEVICES["a10"]


def device_named(name: str) -> Device:
    if name.lower() not in DEVICES:
        raise KilnError(f"device={name}", "there is no such device", suggest(name, DEVICES))
    return DEVICES[name.lower()]


def devices_for(platform: str, name: str = "") -> list[Device]:
    """The one that is named, or else those that suit the platform, oldest first.

    The simulator needs an M1 or later, so other people's wheels for it use what the A10 lacks.
    """
    if name:
        return [device_named(name)]
    return [each for each in DEVICES.values() if each != OLDEST or platform != "iphonesimulator"]
