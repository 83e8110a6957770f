# What the device and the simulator share.
abstract: on
extends: apple
deployment_target: "17.0"
