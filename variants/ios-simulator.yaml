description: The iOS simulator on Apple silicon
extends: ios
platform: iphonesimulator
cpu: apple-m1
