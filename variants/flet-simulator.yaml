description: The iOS simulator on Apple silicon, for Flet
extends: flet-device
platform: iphonesimulator
# As for the device, so that the simulator runs the same code, and can reuse the device's objects.
cpu: apple-a8
