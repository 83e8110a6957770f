description: iPhone and iPad, for Flet
extends: ios-device
# Flet asks pip for wheels of this version, whatever its app's own minimum is.
deployment_target: "13.0"
# The iPad mini 4 is the oldest device that runs iOS 13.
cpu: apple-a8
