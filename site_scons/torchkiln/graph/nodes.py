"""One SCons node for each step.

The ledger decides what is stale, from content hashes and the compiler's own lists of headers.
SCons's scanners and signatures would be slower and less exact, so they are switched off, and
headers are kept out of the graph.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from SCons.Script import Action, Builder, DefaultEnvironment, Environment, SConsignFile

from torchkiln.steps.ledger import STATE
from torchkiln.steps.step import Step

# A list of needs at least this long is given a node of its own when several steps share it.
_SHARED_NEEDS = 3


class Graph:
    def __init__(self) -> None:
        DefaultEnvironment(tools=[])
        SConsignFile(f"{STATE}/sconsign")
        self._env = Environment(tools=[])
        self._env.Decider(lambda *_: False)
        self._nodes: dict[Step, Any] = {}

    def add_steps(
        self,
        steps: Sequence[Step],
        stale: Collection[Step],
        update: Callable[[Step], int],
        describe: Callable[[Step], str],
        *,
        edges: bool,
    ) -> None:
        """Without edges, each node stands as a finished file."""
        env = self._env
        self._nodes = nodes = {step: env.fs.File(step.target) for step in steps}
        if not edges:
            return
        step_of = {node: step for step, node in nodes.items()}
        callback = _Callback(lambda n: update(step_of[n]), lambda n: describe(step_of[n]))
        builder = Builder(action=callback.action)
        users = Counter(step.needs for step in steps if len(step.needs) >= _SHARED_NEEDS)
        shared: dict[tuple[Step, ...], Any] = {}
        for step, node in nodes.items():
            sources = [nodes[need] for need in step.needs]
            if users[step.needs] > 1:
                if step.needs not in shared:
                    shared[step.needs] = env.Alias(f"headers-{len(shared) + 1}", sources)
                sources = shared[step.needs]
            builder(env, [node], [*sources, *(env.fs.File(path) for path in step.origins)])
        env.Precious(list(nodes.values()))
        env.AlwaysBuild([nodes[step] for step in stale])

    def add_cleaning(self, extras: Mapping[Step, Sequence[str]]) -> None:
        for step, paths in extras.items():
            self._env.Clean(self._nodes[step], [self._env.fs.Entry(path) for path in paths])

    def add_alias(self, name: str, steps: Sequence[Step]) -> None:
        self._env.Alias(name, [self._nodes[step] for step in steps])

    def add_errand(self, name: str, steps: Sequence[Step], errand: Callable[[], int]) -> None:
        """A target that makes no file, and so runs whenever it is asked for."""
        action = _Callback(lambda _: errand(), lambda _: "").action
        self._env.AlwaysBuild(self._env.Alias(name, [self._nodes[s] for s in steps], action))

    def set_default(self, name: str) -> None:
        self._env.Default(name)


class _Callback:
    """A function as an action. SCons signs a plain function's closure, here the whole plan."""

    def __init__(self, run: Callable[[Any], int], describe: Callable[[Any], str]) -> None:
        self._run = run
        self.action = Action(self.run, lambda target, *_: describe(target[0]))

    def run(self, target: Any, source: Any, env: Any) -> int:
        return self._run(target[0])
