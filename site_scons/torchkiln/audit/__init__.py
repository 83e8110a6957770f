"""Checks that predict what an upload or dyld would refuse, without an Apple machine."""
