"""Getting built binaries to their users: wheels, embedding in an app, and the simulator."""
