"""Hands the plan to SCons, schedules it, and reports on it. Only this layer imports SCons."""
