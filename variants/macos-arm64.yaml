description: Apple-silicon Macs
extends: apple
platform: macosx
cpu: apple-m1
deployment_target: "14.0"
