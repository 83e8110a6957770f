description: The iOS simulator on Intel Macs, for Flet
extends: flet-simulator
arch: x86_64
