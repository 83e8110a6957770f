description: This Linux machine, to run and test the sources that the Apple variants ship
platform: linux
arch: host
