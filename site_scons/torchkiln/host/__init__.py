"""Run the linux-host build: its interpreter, its launchers, iOS's rules and the checks."""
