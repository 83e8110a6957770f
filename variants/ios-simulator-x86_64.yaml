description: The iOS simulator on Intel Macs
extends: ios
platform: iphonesimulator
arch: x86_64
