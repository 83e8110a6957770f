description: The iOS simulator on Apple silicon
extends: ios
platform: iphonesimulator
# As for the device, so that the simulator runs the same code, and can reuse the device's objects.
cpu: apple-a10
