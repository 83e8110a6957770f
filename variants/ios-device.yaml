description: iPhone and iPad
extends: ios
platform: iphoneos
# The sixth-generation iPad is the oldest device that runs iOS 17.
cpu: apple-a10
